//! Keeps an install off a disk that was not meant for it.

use hostwright_lang::{Error, Result};
use hostwright_pyregex::fnmatch;
use serde::Deserialize;
use serde_json::Value;

use super::machine::Machine;

/// As `talosctl get disks` has it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Disk {
    dev_path: String,
    symlinks: Option<Vec<String>>,
    size: f64,
    pretty_size: String,
    readonly: bool,
    cdrom: bool,
    rotational: bool,
    transport: String,
    bus_path: String,
    model: String,
    serial: String,
    modalias: String,
    uuid: String,
    wwid: String,
}

pub(super) fn check(machine: &Machine, disks: &[Disk], allow_removable: bool) -> Result<()> {
    let (name, selector) = (machine.install()["disk"].as_str(), machine.install()["diskSelector"].as_object());
    let real = || disks.iter().filter(|disk| !disk.readonly && !disk.cdrom);
    let is_meant = |disk: &&Disk| match selector {
        Some(selector) => selector.iter().all(|(key, wanted)| disk.may_match(key, wanted)),
        None => name.is_some_and(|name| disk.is_named(name)),
    };
    let meant = Vec::from_iter(real().filter(is_meant));
    let fault = match meant.iter().find(|disk| disk.transport == "usb" && !allow_removable) {
        Some(stick) => format!("the install disk could be {}, which is removable", stick.describe()),
        None if meant.is_empty() && (selector.is_some() || name.is_some()) => {
            "the node has no such install disk".into()
        }
        None => return Ok(()),
    };
    let all = Vec::from_iter(real().map(Disk::describe)).join("; ");
    Err(Error::new(fault).hint(format!("name one by its serial in machine.install.diskSelector. It has: {all}")))
}

impl Disk {
    fn is_named(&self, name: &str) -> bool {
        self.dev_path == name || self.symlinks.iter().flatten().any(|link| link == name)
    }

    fn describe(&self) -> String {
        let facts = [&self.dev_path, &self.pretty_size, &self.transport, &self.model].map(String::as_str);
        Vec::from_iter(facts.into_iter().filter(|fact| !fact.is_empty())).join(" ")
    }

    /// A term that is not understood rules no disk out.
    fn may_match(&self, key: &str, wanted: &Value) -> bool {
        let wanted = wanted.as_str().map_or_else(|| wanted.to_string(), Into::into);
        match (key, wanted.as_str()) {
            ("model", pattern) => fnmatch(pattern, &self.model),
            ("serial", pattern) => fnmatch(pattern, &self.serial),
            ("modalias", pattern) => fnmatch(pattern, &self.modalias),
            ("uuid", pattern) => fnmatch(pattern, &self.uuid),
            ("wwid", pattern) => fnmatch(pattern, &self.wwid),
            ("busPath", pattern) => fnmatch(pattern, &self.bus_path),
            ("type", "nvme") => self.transport == "nvme",
            ("type", "sd") => self.transport == "mmc",
            ("type", "hdd") => self.rotational,
            ("type", "ssd") => !self.rotational,
            ("size", term) => has_size(self.size, term).unwrap_or(true),
            _ => true,
        }
    }
}

/// As in `>= 100GB`.
fn has_size(size: f64, term: &str) -> Option<bool> {
    let (comparison, rest) = term.split_at(term.find(|c: char| c.is_ascii_digit())?);
    let (number, unit) = rest.split_at(rest.find(char::is_alphabetic)?);
    let unit = unit.to_lowercase();
    let power = i32::try_from("bkmgt".find(unit.chars().next()?)?).ok()?;
    let limit = number.trim().parse::<f64>().ok()? * if unit.contains('i') { 1024.0_f64 } else { 1000.0 }.powi(power);
    Some(match comparison.trim() {
        ">" => size > limit,
        ">=" => size >= limit,
        "<" => size < limit,
        "<=" => size <= limit,
        _ => size == limit,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_way_of_naming_a_disk_reaches_the_stick() {
        let disks = [
            json!({"dev_path": "/dev/loop0", "size": 70e6, "readonly": true}),
            json!({"dev_path": "/dev/sda", "size": 32e9, "transport": "usb", "model": "Stick", "symlinks": ["/dev/disk/by-id/a"]}),
            json!({"dev_path": "/dev/sdb", "size": 500e9, "transport": "sata", "model": "Fast SSD", "serial": "S1"}),
        ].map(|disk| Disk::deserialize(&disk).unwrap());
        for (install, expected) in [
            ("disk: /dev/sdb", ""),
            ("disk: /dev/sda", "is removable"),
            ("disk: /dev/disk/by-id/a", "is removable"),
            ("disk: /dev/nvme0n1", "no such install disk"),
            ("disk: /dev/sda, diskSelector: {serial: S1}", ""),
            ("diskSelector: {model: 'Fast*'}", ""),
            ("diskSelector: {size: '>= 100GB'}", ""),
            ("diskSelector: {size: '> 16 GiB'}", "is removable"),
            ("diskSelector: {type: ssd}", "is removable"),
            ("diskSelector: {name: unknown}", "is removable"),
        ] {
            let machine = Machine::parse(&format!("machine: {{install: {{{install}}}}}")).unwrap();
            let said = check(&machine, &disks, false).err().map(|error| error.message().to_owned());
            assert!(
                said.as_deref().map_or(expected.is_empty(), |said| !expected.is_empty() && said.ends_with(expected)),
                "{install}: {said:?}"
            );
        }
    }
}
