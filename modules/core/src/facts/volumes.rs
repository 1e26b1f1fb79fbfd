//! LVM's physical volumes, groups and logical volumes.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Gathering;
use crate::storage::lvm;

#[derive(Deserialize)]
struct Physical {
    pv_name: String,
    pv_size: String,
    pv_free: String,
    vg_name: String,
}

#[derive(Deserialize)]
struct Group {
    vg_name: String,
    vg_size: String,
    vg_free: String,
    lv_count: String,
    pv_count: String,
}

#[derive(Deserialize)]
struct Logical {
    lv_name: String,
    lv_size: String,
    vg_name: String,
}

pub(super) fn collect(gathering: &mut Gathering) {
    let facts = nix::unistd::geteuid().is_root().then(|| ask_lvm(gathering)).flatten();
    gathering.set("lvm", facts.unwrap_or("N/A".into()));
}

fn ask_lvm(gathering: &Gathering) -> Option<Value> {
    let physical = rows(gathering, "pv", "pv_name,pv_size,pv_free,vg_name")?;
    if physical.is_empty() {
        return Some(describe(&[], &[], &[]));
    }
    let groups = rows(gathering, "vg", "vg_name,vg_size,vg_free,lv_count,pv_count")?;
    let logical = rows(gathering, "lv", "lv_name,lv_size,vg_name")?;
    Some(describe(&physical, &groups, &logical))
}

fn rows<Row: DeserializeOwned>(gathering: &Gathering, kind: &str, fields: &str) -> Option<Vec<Row>> {
    lvm::parse(kind, &gathering.ask(&lvm::report(kind, fields, 'g'))?).ok()
}

fn describe(physical: &[Physical], groups: &[Group], logical: &[Logical]) -> Value {
    let mut facts = json!({ "lvs": {}, "vgs": {}, "pvs": {} });
    for volume in physical {
        facts["pvs"][&volume.pv_name] =
            json!({ "size_g": volume.pv_size, "free_g": volume.pv_free, "vg": volume.vg_name });
    }
    for volume in logical {
        facts["lvs"][&volume.lv_name] = json!({ "size_g": volume.lv_size, "vg": volume.vg_name });
    }
    for group in groups {
        // Two groups may each have a volume of one name, so only this list is whole.
        let members = logical.iter().filter(|volume| volume.vg_name == group.vg_name);
        let members: Value = members.map(|volume| (&volume.lv_name, json!({ "size_g": volume.lv_size }))).collect();
        facts["vgs"][&group.vg_name] = json!({
            "size_g": group.vg_size,
            "free_g": group.vg_free,
            "num_lvs": group.lv_count,
            "num_pvs": group.pv_count,
            "lvs": members,
        });
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_lists_its_own_volumes() {
        let group = |name: &str| Group {
            vg_name: name.into(),
            vg_size: "9.00".into(),
            vg_free: "5.00".into(),
            lv_count: "1".into(),
            pv_count: "1".into(),
        };
        let root =
            |group: &str, size: &str| Logical { lv_name: "root".into(), lv_size: size.into(), vg_name: group.into() };
        let facts = describe(&[], &["a", "b", "empty"].map(group), &[root("a", "1.00"), root("b", "2.00")]);
        assert_eq!(facts["vgs"]["a"]["lvs"], json!({ "root": { "size_g": "1.00" } }));
        assert_eq!(facts["vgs"]["b"]["lvs"], json!({ "root": { "size_g": "2.00" } }));
        assert_eq!(facts["vgs"]["empty"]["lvs"], json!({}));
        assert_eq!(facts["lvs"], json!({ "root": { "size_g": "2.00", "vg": "b" } }));
    }
}
