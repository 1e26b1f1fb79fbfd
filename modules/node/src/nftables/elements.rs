//! The elements that a ruleset gives its named sets and maps. Rules and other programs may add more.

use std::collections::BTreeSet;

use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use serde::Deserialize;
use serde_json::Value;

/// A line for each element that these tables have now, and that neither expires nor comes from traffic.
pub(super) fn lasting(tables: &[String], context: &Context) -> Result<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for table in tables {
        let listing = Step::new("nft --json --stateless list table").args(table.split(' ')).check(context)?;
        let listing = serde_json::from_str(&listing).map_err(|error| format!("cannot read nft's JSON: {error}"))?;
        all.extend(of(table, listing));
    }
    Ok(all)
}

#[derive(Deserialize)]
struct Listing {
    nftables: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    #[serde(alias = "map")]
    set: Option<Set>,
}

#[derive(Deserialize)]
struct Set {
    name: String,
    /// A list, or one flag alone.
    #[serde(default)]
    flags: Value,
    timeout: Option<Value>,
    #[serde(default)]
    elem: Vec<Value>,
}

fn of(table: &str, listing: Listing) -> Vec<String> {
    let mut lines = Vec::new();
    for set in listing.nftables.into_iter().filter_map(|object| object.set) {
        let flags = set.flags.to_string();
        if flags.contains("timeout") || flags.contains("dynamic") || set.timeout.is_some() {
            continue;
        }
        for element in &set.elem {
            lines.push(format!("{table} {} {}", set.name, element.pointer("/elem/val").unwrap_or(element)));
        }
    }
    lines
}
