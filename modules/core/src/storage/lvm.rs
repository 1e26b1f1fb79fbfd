//! LVM's reports.

use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::node;
use hostwright_host::step::Step;
use serde_json::Value;

/// One object of a report.
#[derive(Debug)]
pub(crate) struct Row(Value);

impl Row {
    pub(crate) fn text(&self, field: &str) -> &str {
        self.0[field].as_str().unwrap_or_default()
    }

    /// A count, or a size in bytes.
    pub(super) fn number(&self, field: &str) -> u64 {
        self.text(field).parse().unwrap_or(0)
    }

    /// One letter of a logical volume's attributes.
    fn attribute(&self, place: usize) -> Option<char> {
        self.text("lv_attr").chars().nth(place)
    }

    pub(super) fn is_active(&self) -> bool {
        self.attribute(4).is_some_and(|state| state != '-')
    }

    /// It is left out when its group is activated, as a thin snapshot is.
    pub(super) fn skips_activation(&self) -> bool {
        self.attribute(9) == Some('k')
    }
}

/// `kind` is `pv`, `vg` or `lv`.
pub(crate) fn report(kind: &str, fields: &str, unit: char) -> Step {
    Step::new(&format!("lvm {kind}s --reportformat json --nosuffix --units {unit} --options {fields}"))
}

pub(crate) fn parse(kind: &str, printed: &str) -> Result<Vec<Row>> {
    // Some versions print notices before the report.
    let json = printed.find('{').and_then(|start| serde_json::from_str::<Value>(&printed[start..]).ok());
    match json.as_ref().and_then(|json| json["report"][0][kind].as_array()) {
        Some(rows) => Ok(rows.iter().cloned().map(Row).collect()),
        None => refuse!("cannot read the report of {kind}s"),
    }
}

/// The objects of one volume group.
pub(super) fn rows(kind: &str, fields: &str, group: &str, context: &Context) -> Result<Vec<Row>> {
    let rows = parse(kind, &report(kind, &format!("vg_name,{fields}"), 'b').check(context)?)?;
    Ok(rows.into_iter().filter(|row| row.text("vg_name") == group).collect())
}

#[derive(Debug)]
pub(super) struct PhysicalVolume {
    /// With no link in it.
    pub(super) path: String,
    /// Empty if it is in none.
    pub(super) group: String,
    pub(super) size: u64,
    /// Where on its device it ends.
    pub(super) reach: u64,
    pub(super) extent: u64,
}

pub(super) fn physical_volumes(context: &Context) -> Result<Vec<PhysicalVolume>> {
    let rows = parse("pv", &report("pv", "pv_name,vg_name,pv_size,pe_start,vg_extent_size", 'b').check(context)?)?;
    // One whose device is missing is named `[unknown]`.
    let volumes = rows.iter().filter(|row| row.text("pv_name").starts_with('/')).map(|row| PhysicalVolume {
        path: node::resolve(row.text("pv_name").as_ref()).display().to_string(),
        group: row.text("vg_name").into(),
        size: row.number("pv_size"),
        reach: row.number("pv_size").saturating_add(row.number("pe_start")),
        extent: row.number("vg_extent_size"),
    });
    Ok(volumes.collect())
}
