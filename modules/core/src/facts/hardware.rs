//! Processors, memory, firmware and mounts.

use std::collections::BTreeSet;
use std::path::Path;

use hostwright_host::wait::ask_each;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;
use serde_json::{Value, json};
use sysinfo::System;

use super::mounts::{Uuids, add_sizes};
use super::{Gathering, assigned, read};
use crate::storage::fstab::unescape;

const FIRMWARE: &str = "bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor \
    board_version chassis_asset_tag chassis_serial chassis_vendor chassis_version product_name product_serial \
    product_uuid product_version";
/// By SMBIOS's number for the chassis.
const FORM_FACTORS: &str = "Unknown,Other,Unknown,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,Portable,\
    Laptop,Notebook,Hand Held,Docking Station,All In One,Sub Notebook,Space-saving,Lunch Box,Main Server Chassis,\
    Expansion Chassis,Sub Chassis,Bus Expansion Chassis,Peripheral Chassis,RAID Chassis,Rack Mount Chassis,\
    Sealed-case PC,Multi-system,CompactPCI,AdvancedTCA,Blade,Blade Enclosure,Tablet,Convertible,Detachable,\
    IoT Gateway,Embedded PC,Mini PC,Stick PC";

pub(super) fn collect(gathering: &mut Gathering) {
    gathering.set_all(processors(&read("/proc/cpuinfo").unwrap_or_default()));
    let usable = sched_getaffinity(Pid::from_raw(0)).ok();
    gathering.set(
        "processor_nproc",
        usable.map(|set| (0..CpuSet::count()).filter(|cpu| set.is_set(*cpu) == Ok(true)).count()),
    );
    gathering.set_all(memory(&read("/proc/meminfo").unwrap_or_default()));
    let firmware = |file: &str| read(Path::new("/sys/class/dmi/id").join(file));
    for (name, file) in FIRMWARE.split(' ').map(|name| (name, name)).chain([("system_vendor", "sys_vendor")]) {
        gathering.set(name, firmware(file).unwrap_or("NA".into()));
    }
    let chassis = firmware("chassis_type").and_then(|number| FORM_FACTORS.split(',').nth(number.parse().ok()?));
    gathering.set("form_factor", chassis.unwrap_or("NA"));
    gathering.set("uptime_seconds", System::uptime().ok());
    let mounts = mounts(gathering);
    gathering.set("mounts", mounts);
}

fn labelled(text: &str) -> impl Iterator<Item = (&str, &str)> + Clone {
    text.lines().filter_map(|line| line.split_once(':')).map(|(label, value)| (label.trim(), value.trim()))
}

pub(super) fn processors(cpuinfo: &str) -> Value {
    let values =
        |wanted: &'static str| labelled(cpuinfo).filter(move |(label, _)| *label == wanted).map(|(_, value)| value);
    let number =
        |label| values(label).next().and_then(|value| value.parse::<usize>().ok()).filter(|number| *number > 0);
    let vcpus = values("processor").count();
    // Where there is no topology, as on Arm, each processor counts as a socket.
    let sockets =
        Some(values("physical id").collect::<BTreeSet<_>>().len()).filter(|count| *count > 0).unwrap_or(vcpus);
    let cores = number("cpu cores").unwrap_or(1);
    let names = labelled(cpuinfo).filter(|(label, _)| ["processor", "vendor_id", "model name"].contains(label));
    let mut facts = json!({
        "processor": names.map(|(_, value)| value).collect::<Value>(),
        "processor_count": sockets,
        "processor_cores": cores,
        "processor_threads_per_core": (number("siblings").unwrap_or(1) / cores).max(1),
        "processor_vcpus": vcpus,
    });
    if let Some(flags) = values("flags").next() {
        facts["flags"] = flags.split(' ').collect();
    }
    facts
}

fn memory(meminfo: &str) -> Value {
    let kilobytes =
        |wanted| labelled(meminfo).find(|(label, _)| *label == wanted)?.1.split(' ').next()?.parse::<i64>().ok();
    let [total, free, buffers, cached, swap_total, swap_free, swap_cached] =
        ["MemTotal", "MemFree", "Buffers", "Cached", "SwapTotal", "SwapFree", "SwapCached"]
            .map(|label| kilobytes(label).unwrap_or(0) / 1024);
    let reclaimable = free + buffers + cached;
    json!({
        "memtotal_mb": total,
        "memfree_mb": free,
        "swaptotal_mb": swap_total,
        "swapfree_mb": swap_free,
        "memory_mb": {
            "real": { "total": total, "used": total - free, "free": free },
            "nocache": { "free": reclaimable, "used": total - reclaimable },
            "swap": { "total": swap_total, "free": swap_free, "used": swap_total - swap_free, "cached": swap_cached },
        },
    })
}

fn mounts(gathering: &mut Gathering) -> Value {
    let uuids = Uuids::read();
    let table = read("/proc/self/mounts").unwrap_or_default();
    let mountinfo = read("/proc/self/mountinfo").unwrap_or_default();
    let (mut mounts, mut points) = (Vec::new(), Vec::new());
    for line in table.lines() {
        let fields: Vec<_> = line.split(' ').collect();
        let [device, mount, fstype, options, ..] = fields[..] else { continue };
        if fstype == "none" || !(device.starts_with(['/', '\\']) || device.contains(":/")) {
            continue;
        }
        let is_bind = mountinfo.lines().any(|line| {
            let mut fields = line.split(' ').skip(3);
            fields.next() != Some("/") && fields.next() == Some(mount)
        });
        let (device, mount) = (unescape(device), unescape(mount));
        let facts = json!({
            "mount": mount,
            "device": device,
            "fstype": fstype,
            "options": format!("{options}{}", if is_bind { ",bind" } else { "" }),
            "dump": 0,
            "passno": 0,
            "uuid": uuids.of(&device).unwrap_or("N/A"),
        });
        mounts.push(facts);
        points.push(mount);
    }
    for (facts, usage) in mounts.iter_mut().zip(ask_each(points, |point| statvfs(point.as_str()), gathering.timeout)) {
        match usage {
            Some(Ok(usage)) => add_sizes(facts, &usage),
            Some(Err(_)) => {}
            None => gathering.warnings.push(format!("the mount {} did not answer in time", facts["mount"])),
        }
    }
    mounts.into()
}

pub(super) fn loadavg(gathering: &mut Gathering) {
    let averages = System::load_average().map(|load| json!({ "1m": load.one, "5m": load.five, "15m": load.fifteen }));
    gathering.set("loadavg", averages.ok());
}

/// The name that the host has towards network storage.
pub(super) fn initiator(gathering: &mut Gathering, fact: &str, file: &str) {
    let text = read(file).unwrap_or_default();
    let name = assigned(&text, "InitiatorName").or_else(|| text.lines().find(|line| line.starts_with("nqn.")));
    gathering.set(fact, name.unwrap_or_default());
}
