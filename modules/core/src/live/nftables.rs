//! Tables of nftables, named as `inet filter, ip nat`. They are replaced in one transaction.

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_host::{program, text};
use hostwright_proto::Subject;

use super::{Kind, Move, Properties, Undoing, is_resource, name};

pub(super) struct Nftables;

impl Kind for Nftables {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &["nftables table"])
    }

    /// Each table that exists, with its listing.
    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        let mut all = Properties::new();
        // An undo may have removed the program.
        if program::find("nft", context).is_none() {
            return Ok(all);
        }
        let running = Step::new("nft list tables").check(context)?;
        for table in name(subject).split(", ") {
            if running.lines().any(|line| line.strip_prefix("table ") == Some(table)) {
                all.insert(
                    table.into(),
                    Step::new("nft --stateless list table").args(table.split(' ')).check(context)?,
                );
            }
        }
        Ok(all)
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        let [left, now] = [left, now].map(|state| state.values().flat_map(|listing| without_traffic(listing)));
        !left.eq(now)
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        let mut script = String::new();
        for change in moves {
            for table in change.name().split(", ") {
                script += &format!("table {table}; delete table {table}\n{}\n", change.wants(table));
            }
        }
        Step::new("nft --file -").program(door)?.input(text::encode(&script)).check().map(drop)
    }
}

/// A listing's lines, but for the elements of the sets that traffic fills or time empties.
fn without_traffic(listing: &str) -> Vec<&str> {
    let (mut lines, mut is_dynamic, mut is_left_out) = (Vec::new(), false, false);
    for line in listing.lines().map(str::trim) {
        let is_setting = line.starts_with("flags ") || line.starts_with("timeout ");
        is_dynamic |= is_setting && (line.contains("dynamic") || line.contains("timeout"));
        is_left_out |= is_dynamic && line.starts_with("elements = {");
        if line == "}" {
            (is_dynamic, is_left_out) = (false, false);
        }
        if !is_left_out {
            lines.push(line);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::properties;

    #[test]
    fn only_a_lasting_element_is_an_edit() {
        let table = |flags: &str, elements: &str| {
            properties(&[("inet f", &format!("table inet f {{\n\tset s {{\n\t\tflags {flags}\n{elements}\t}}\n}}\n"))])
        };
        let elements = "\t\telements = { 10.0.0.1,\n\t\t\t10.0.0.2 }\n";
        assert!(!Nftables.is_edited(&table("dynamic,timeout", ""), &table("dynamic,timeout", elements)));
        assert!(Nftables.is_edited(&table("interval", ""), &table("interval", elements)));
    }
}
