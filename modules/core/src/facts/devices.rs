//! Disks, and their partitions and links.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use hostwright_host::step::Step;
use serde_json::{Value, json};

use super::{Facts, Gathering, read};

/// For each kind of link, the links that each device has.
struct Links(BTreeMap<&'static str, BTreeMap<String, Vec<String>>>);

impl Links {
    fn read() -> Self {
        let in_folder = |folder: &str| {
            let mut links = BTreeMap::<_, Vec<_>>::new();
            for link in names(folder) {
                let device = fs::read_link(Path::new(folder).join(&link)).unwrap_or_default();
                links
                    .entry(device.file_name().unwrap_or_default().to_string_lossy().into_owned())
                    .or_default()
                    .push(link);
            }
            links
        };
        let mut masters = BTreeMap::<_, Vec<_>>::new();
        for master in names("/sys/block") {
            for member in names(format!("/sys/block/{master}/slaves")) {
                masters.entry(member).or_default().push(master.clone());
            }
        }
        let by_udev = [("ids", "id"), ("uuids", "uuid"), ("labels", "label"), ("paths", "path")];
        let by_udev = by_udev.map(|(kind, folder)| (kind, in_folder(&format!("/dev/disk/by-{folder}"))));
        Self(by_udev.into_iter().chain([("masters", masters)]).collect())
    }

    fn of(&self, device: &str) -> Value {
        self.0.iter().map(|(kind, links)| (*kind, links.get(device).cloned().unwrap_or_default())).collect()
    }
}

/// A folder's entries, sorted.
fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

pub(super) fn collect(gathering: &mut Gathering) {
    let (links, controllers) = (Links::read(), gathering.ask(&Step::new("lspci -D")).unwrap_or_default());
    let devices: Facts =
        names("/sys/block").into_iter().map(|name| (name.clone(), disk(&name, &links, &controllers))).collect();
    gathering.set("devices", devices);
    gathering.set("device_links", json!(links.0));
}

fn disk(name: &str, links: &Links, controllers: &str) -> Value {
    let folder = Path::new("/sys/block").join(name);
    let text = |file: &str| read(folder.join(file));
    let place = fs::read_link(&folder).unwrap_or_default();
    let controller = place
        .iter()
        .rev()
        .find_map(|part| controllers.lines().find_map(|line| line.strip_prefix(part.to_str()?)?.strip_prefix(' ')));
    let is_partition = |entry: &String| entry.starts_with(name) && folder.join(entry).join("partition").exists();
    let (own_partitions, sectors) = (names(&folder).into_iter().filter(is_partition), sectors(&folder));
    let partitions: Facts =
        own_partitions.map(|part| (part.clone(), partition(&folder.join(&part), links.of(&part)))).collect();
    let mut facts = json!({
        "virtual": 1,
        "links": links.of(name),
        "vendor": text("device/vendor"),
        "model": text("device/model"),
        "sas_address": text("device/sas_address"),
        "sas_device_handle": text("device/sas_device_handle"),
        "removable": text("removable"),
        "support_discard": text("queue/discard_granularity"),
        "partitions": partitions,
        "rotational": text("queue/rotational"),
        "scheduler_mode": text("queue/scheduler").and_then(|all| Some(all.split_once('[')?.1.split_once(']')?.0.to_owned())).unwrap_or_default(),
        "sectors": sectors,
        "sectorsize": text("queue/logical_block_size").unwrap_or("512".into()),
        "size": in_words(sectors.saturating_mul(512)),
        "host": controller.unwrap_or_default(),
        "holders": holders(&folder),
    });
    // A SCSI disk has it in a page of vital product data, after a header of four bytes.
    let from_page =
        || Some(String::from_utf8_lossy(fs::read(folder.join("device/vpd_pg80")).ok()?.get(4..)?).trim().to_owned());
    if let Some(serial) = text("device/serial").or_else(from_page) {
        facts["serial"] = serial.into();
    }
    let ids = links.0.get("ids").and_then(|ids| ids.get(name));
    if let Some(wwn) = ids.into_iter().flatten().find_map(|id| id.strip_prefix("wwn-")) {
        facts["wwn"] = wwn.into();
    }
    facts
}

fn partition(folder: &Path, links: Value) -> Value {
    json!({
        "uuid": links["uuids"].get(0),
        "links": links,
        "start": read(folder.join("start")),
        "sectors": sectors(folder),
        "sectorsize": 512,
        "size": in_words(sectors(folder).saturating_mul(512)),
        "holders": holders(folder),
    })
}

fn sectors(folder: &Path) -> u64 {
    read(folder.join("size")).and_then(|count| count.parse().ok()).unwrap_or(0)
}

fn holders(folder: &Path) -> Vec<String> {
    let named = |holder: String| read(folder.join("holders").join(&holder).join("dm/name")).unwrap_or(holder);
    names(folder.join("holders")).into_iter().map(named).collect()
}

fn in_words(bytes: u64) -> String {
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let unit = ["Bytes", "KB", "MB", "GB", "TB", "PB", "EB"][power as usize];
    format!("{:.2} {unit}", bytes as f64 / 1024u64.pow(power) as f64)
}

pub(super) fn fibre_channel(gathering: &mut Gathering) {
    let names =
        names("/sys/class/fc_host").into_iter().filter_map(|host| read(format!("/sys/class/fc_host/{host}/port_name")));
    gathering.set("fibre_channel_wwn", names.map(|name| name.trim_start_matches("0x").to_owned()).collect::<Value>());
}
