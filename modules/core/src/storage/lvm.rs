//! LVM's reports.

use std::collections::BTreeMap;

use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::node;
use hostwright_host::step::Step;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

/// Sizes are in bytes, here and below.
#[derive(Debug, Deserialize)]
pub(super) struct Group {
    vg_name: String,
    #[serde(rename = "vg_size", deserialize_with = "number")]
    pub(super) size: u64,
    #[serde(rename = "vg_free", deserialize_with = "number")]
    pub(super) free: u64,
    #[serde(rename = "vg_extent_size", deserialize_with = "number")]
    pub(super) extent: u64,
}

#[derive(Debug, Deserialize)]
pub(super) struct LogicalVolume {
    vg_name: String,
    #[serde(rename = "lv_name")]
    pub(super) name: String,
    #[serde(rename = "lv_path")]
    pub(super) path: String,
    #[serde(rename = "lv_size", deserialize_with = "number")]
    pub(super) size: u64,
    #[serde(rename = "data_stripes", deserialize_with = "number")]
    pub(super) stripes: u64,
    #[serde(rename = "lv_attr")]
    attributes: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct PhysicalVolume {
    /// With no link in it.
    #[serde(rename = "pv_name")]
    pub(super) path: String,
    /// Empty if it is in none.
    #[serde(rename = "vg_name")]
    pub(super) group: String,
    #[serde(rename = "pv_size", deserialize_with = "number")]
    pub(super) size: u64,
    #[serde(rename = "pe_start", deserialize_with = "number")]
    start: u64,
    #[serde(rename = "vg_extent_size", deserialize_with = "number")]
    pub(super) extent: u64,
}

/// LVM prints a number as text, which is empty where the field does not apply.
fn number<'de, D: Deserializer<'de>>(field: D) -> std::result::Result<u64, D::Error> {
    match String::deserialize(field)?.as_str() {
        "" => Ok(0),
        text => text.parse().map_err(|_| D::Error::custom(format!("{text:?} is not a whole number"))),
    }
}

impl LogicalVolume {
    fn attribute(&self, place: usize) -> Option<char> {
        self.attributes.chars().nth(place)
    }

    /// A snapshot that is not thin.
    pub(super) fn is_thick_snapshot(&self) -> bool {
        matches!(self.attribute(0), Some('s' | 'S'))
    }

    pub(super) fn is_active(&self) -> bool {
        self.attribute(4).is_some_and(|state| state != '-')
    }

    /// It is left out when its group is activated, as a thin snapshot is.
    pub(super) fn skips_activation(&self) -> bool {
        self.attribute(9) == Some('k')
    }
}

impl PhysicalVolume {
    /// Where on its device it ends.
    pub(super) fn reach(&self) -> u64 {
        self.size.saturating_add(self.start)
    }
}

/// `kind` is `pv`, `vg` or `lv`.
pub(crate) fn report(kind: &str, fields: &str, unit: char) -> Step {
    Step::new(&format!("lvm {kind}s --reportformat json --nosuffix --units {unit} --options {fields}"))
}

pub(crate) fn parse<Row: DeserializeOwned>(kind: &str, printed: &str) -> Result<Vec<Row>> {
    #[derive(Deserialize)]
    struct Printed {
        report: [BTreeMap<String, serde_json::Value>; 1],
    }
    let unreadable = |error| format!("cannot read the report of {kind}s: {error}");
    // Some versions print notices before the report.
    let json = &printed[printed.find('{').unwrap_or(0)..];
    let Printed { report: [sections] } = serde_json::from_str(json).map_err(unreadable)?;
    let Some(rows) = sections.get(kind) else { refuse!("LVM's report has no {kind}s") };
    Ok(Vec::deserialize(rows).map_err(unreadable)?)
}

fn rows<Row: DeserializeOwned>(kind: &str, fields: &str, context: &Context) -> Result<Vec<Row>> {
    parse(kind, &report(kind, fields, 'b').check(context)?)
}

pub(super) fn group(name: &str, context: &Context) -> Result<Option<Group>> {
    let all: Vec<Group> = rows("vg", "vg_name,vg_size,vg_free,vg_extent_size", context)?;
    Ok(all.into_iter().rfind(|group| group.vg_name == name))
}

/// Whether a group is activated at boot, if it exists. LVM before 2.03.12 fails.
pub(super) fn autoactivation(group: &str, context: &Context) -> Result<Option<bool>> {
    #[derive(Deserialize)]
    struct Row {
        vg_name: String,
        vg_autoactivation: String,
    }
    let all: Vec<Row> = rows("vg", "vg_name,vg_autoactivation", context)?;
    Ok(all.iter().find(|row| row.vg_name == group).map(|row| row.vg_autoactivation == "enabled"))
}

/// A volume of several segments is listed once for each.
pub(super) fn logical_volumes(group: &str, context: &Context) -> Result<Vec<LogicalVolume>> {
    let mut volumes: Vec<LogicalVolume> = rows("lv", "vg_name,lv_name,lv_size,lv_attr,lv_path,data_stripes", context)?;
    volumes.retain(|volume| volume.vg_name == group);
    Ok(volumes)
}

pub(super) fn physical_volumes(context: &Context) -> Result<Vec<PhysicalVolume>> {
    let mut volumes: Vec<PhysicalVolume> = rows("pv", "pv_name,vg_name,pv_size,pe_start,vg_extent_size", context)?;
    // One whose device is missing is named `[unknown]`.
    volumes.retain(|volume| volume.path.starts_with('/'));
    for volume in &mut volumes {
        volume.path = node::resolve(volume.path.as_ref()).display().to_string();
    }
    Ok(volumes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_cannot_be_read_is_not_zero() {
        for (free, expected) in [("4194304", Some(4_194_304)), ("", Some(0)), ("<4.00", None), ("4194304B", None)] {
            let row = format!(r#"{{"vg_name": "g", "vg_size": "8", "vg_extent_size": "4", "vg_free": "{free}"}}"#);
            let printed = format!("  A notice\n{{\"report\": [{{\"vg\": [{row}]}}]}}");
            assert_eq!(parse::<Group>("vg", &printed).ok().map(|groups| groups[0].free), expected, "{free}");
        }
    }
}
