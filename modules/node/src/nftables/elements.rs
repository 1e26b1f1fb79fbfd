//! The elements that a ruleset gives its named sets and maps. Rules and other programs may add more.

use std::collections::BTreeSet;

use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use serde_json::Value;

/// A line for each element that these tables have now, and that neither expires nor comes from traffic.
pub(super) fn lasting(tables: &[String], context: &Context) -> Result<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for table in tables {
        let listing = Step::new("nft --json --stateless list table").args(table.split(' ')).check(context)?;
        let listing = serde_json::from_str(&listing).map_err(|error| format!("cannot read nft's JSON: {error}"))?;
        all.extend(of(table, &listing));
    }
    Ok(all)
}

fn of(table: &str, listing: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for object in listing["nftables"].as_array().into_iter().flatten() {
        let Some(set) = object.get("set").or(object.get("map")) else { continue };
        // One flag alone is not in a list.
        let flags = set["flags"].to_string();
        if flags.contains("timeout") || flags.contains("dynamic") || set.get("timeout").is_some() {
            continue;
        }
        for element in set["elem"].as_array().into_iter().flatten() {
            let value = element.pointer("/elem/val").unwrap_or(element);
            lines.push(format!("{table} {} {value}", set["name"].as_str().unwrap_or_default()));
        }
    }
    lines
}
