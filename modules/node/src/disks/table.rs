//! A disk's partition table, and the place in it for an array's member. Places and sizes are in bytes.

use std::num::NonZeroU64;

use hostwright_core_modules::storage::device;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::step::Step;
use hostwright_host::text::assigned;
use hostwright_host::{Context, program};
use hostwright_proto as proto;
use serde::Deserialize;

use super::MIB;
use super::drive::Drive;

const GPT_RAID: &str = "A19D880F-05FC-4D3B-A006-743F0F84911E";
const DOS_RAID: &str = "fd";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Table {
    /// `gpt`, `dos` and so on. It is empty if the disk has no table.
    pub(super) kind: String,
    pub(super) sector: u64,
    pub(super) first_usable: u64,
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) number: u64,
    pub(super) start: u64,
    pub(super) size: u64,
    pub(super) kind: String,
    pub(super) name: String,
}

/// What lies in free space, from a partition that was deleted.
#[derive(Debug, Default)]
pub(super) struct Remnant {
    pub(super) content: String,
    pub(super) ids: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct NewPartition {
    pub(super) disk: String,
    pub(super) table: Table,
    pub(super) entry: Entry,
}

/// What `sfdisk --json` prints. Places and sizes are in sectors.
#[derive(Deserialize)]
struct Listing {
    partitiontable: ListedTable,
}

#[derive(Deserialize)]
struct ListedTable {
    label: String,
    sectorsize: NonZeroU64,
    #[serde(default)]
    firstlba: u64,
    #[serde(default)]
    partitions: Vec<ListedPartition>,
}

#[derive(Deserialize)]
struct ListedPartition {
    node: String,
    start: u64,
    size: u64,
    #[serde(default)]
    r#type: String,
    #[serde(default)]
    name: String,
}

impl Table {
    pub(super) fn read(disk: &str, context: &Context) -> Result<Self> {
        if program::find("sfdisk", context).is_none() {
            return Err(Failure::lacks_program(
                "sfdisk",
                format!("the free space of {disk} cannot be seen without sfdisk"),
            ));
        }
        let output = Step::new("sfdisk --json").arg(disk).run(context)?;
        if output.stderr.contains("does not contain a recognized partition table") {
            return Ok(Self { sector: 512, ..Self::default() });
        }
        // A write would also "mend" the table from whichever copy sfdisk believes.
        match Self::parse(&output.stdout).filter(|_| output.rc == 0 && !output.stderr.contains("corrupt")) {
            Some(table) => Ok(table),
            None => refuse!("the partition table of {disk} is not sound: {}", output.complaint()),
        }
    }

    fn parse(printed: &str) -> Option<Self> {
        let Listing { partitiontable: table } = serde_json::from_str(&printed[printed.find('{')?..]).ok()?;
        let sector = table.sectorsize.get();
        let entry = |listed: ListedPartition| {
            Some(Entry {
                number: listed.node.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?,
                start: listed.start.checked_mul(sector)?,
                size: listed.size.checked_mul(sector)?,
                kind: listed.r#type,
                name: listed.name,
            })
        };
        let entries = table.partitions.into_iter().map(entry).collect::<Option<_>>()?;
        Some(Self { kind: table.label, sector, first_usable: table.firstlba.checked_mul(sector)?, entries })
    }

    /// The entry for the member of the array `name`: the one that a run made before it was cut off, or a new one.
    pub(super) fn place(&self, disk: &Drive, name: &str, size: u64) -> Result<Entry> {
        let Drive { name: shown, device, .. } = disk;
        disk.check_fit()?;
        // A table can show through a RAID member or a path of a SAN disk, or linger under a filesystem.
        let whole = device.busy.clone().or(device.contents.first().map(|content| format!("holds {content}")));
        if let Some(occupant) = if self.kind.is_empty() { device.occupant() } else { whole } {
            refuse!("{shown} as a whole {occupant}, so it gets no partition");
        } else if !disk.takes_partitions {
            refuse!("{shown} cannot have partitions: name the disk itself, or leave size out");
        }
        let (kind, name) = match self.kind.as_str() {
            "gpt" | "" => (GPT_RAID, format!("md-{name}")),
            "dos" => (DOS_RAID, String::new()),
            other => refuse!("{shown} has a {other} partition table, and only gpt and dos are added to"),
        };
        // A dos table has no names, so there the size has to tell, and that nothing is in the partition.
        let is_unused = |entry: &Entry| {
            let known = disk.partitions.iter().find(|partition| partition.number == entry.number);
            entry.size == size && known.is_none_or(|partition| partition.drive.device.occupant().is_none())
        };
        let is_ours =
            |entry: &&Entry| entry.kind == kind && entry.name == name && (kind == GPT_RAID || is_unused(entry));
        match self.entries.iter().find(is_ours) {
            Some(entry) if entry.size == size => Ok(entry.clone()),
            Some(Entry { number, size, .. }) => {
                refuse!("partition {number} of {shown} was made for this array with another size, {} MiB", size / MIB)
            }
            None => {
                let (start, number) = (self.free_space(disk, size)?, self.free_number(disk)?);
                Ok(Entry { number, start, size, kind: kind.into(), name })
            }
        }
    }

    /// The start of the last gap that is large enough. The kernel may still use a partition that the table has lost.
    fn free_space(&self, disk: &Drive, size: u64) -> Result<u64> {
        let in_table = self.entries.iter().map(|entry| (entry.start, entry.size));
        let in_kernel = disk.partitions.iter().map(|partition| (partition.start, partition.drive.device.size));
        // The table's own idea of the end is stale once a disk has grown. The last MiB is for a GPT's copy.
        let reach = if self.kind == "dos" { self.sector.saturating_mul(u32::MAX.into()) } else { u64::MAX };
        let end = disk.device.size.saturating_sub(MIB).min(reach);
        let mut taken: Vec<_> = in_table.chain(in_kernel).chain([(end, 0)]).collect();
        taken.sort_unstable();
        let (mut from, mut gaps) = (self.first_usable.max(MIB), Vec::new());
        for (start, length) in taken {
            let aligned = from.div_ceil(MIB).saturating_mul(MIB);
            gaps.push((aligned, start.min(end).saturating_sub(aligned)));
            from = from.max(start.saturating_add(length));
        }
        match gaps.iter().rfind(|(_, room)| *room >= size) {
            Some((start, _)) => Ok(*start),
            None => refuse!(
                "{} has too little free space: {} MiB are asked for, and its largest gap has {} MiB",
                disk.name,
                size / MIB,
                gaps.iter().map(|(_, room)| room / MIB).max().unwrap_or(0)
            ),
        }
    }

    fn free_number(&self, disk: &Drive) -> Result<u64> {
        let in_table = self.entries.iter().map(|entry| entry.number);
        let used: Vec<u64> = in_table.chain(disk.partitions.iter().map(|partition| partition.number)).collect();
        let most = if self.kind == "dos" { 4 } else { 128 };
        let last = used.iter().copied().filter(|number| *number <= most).max().unwrap_or(0);
        let free = (last + 1..=most).chain(1..=most).find(|number| !used.contains(number));
        free.ok_or_else(|| format!("{} has all the {most} partitions that its table has room for", disk.name).into())
    }
}

impl Entry {
    /// The node that the kernel gives it.
    pub(super) fn path(&self, disk: &str) -> String {
        format!("{disk}{}{}", if disk.ends_with(|c: char| c.is_ascii_digit()) { "p" } else { "" }, self.number)
    }

    pub(super) fn remnant(&self, disk: &str, context: &Context) -> Result<Option<Remnant>> {
        let place = ["--offset", &self.start.to_string(), "--size", &self.size.to_string(), disk];
        let probed = Step::new("blkid -p -o export").args(place).run(context)?;
        let tag = |name| assigned(&probed.stdout, name).map(String::from);
        let content = match probed.rc {
            0 | 2 => tag("TYPE").or(tag("PTTYPE")).or(device::magic_at(disk.as_ref(), self.start)?.pop()),
            8 => Some("several signatures".into()),
            _ => refuse!("cannot look into the free space of {disk}: {}", probed.complaint()),
        };
        Ok(content.map(|content| Remnant { content, ids: tag("UUID").into_iter().chain(tag("PTUUID")).collect() }))
    }
}

impl NewPartition {
    /// Without `--append`, sfdisk would write a new table.
    fn step(&self) -> Step {
        let step = Step::new("sfdisk --no-reread --no-tell-kernel --lock --wipe=never --wipe-partitions=never");
        step.args([if self.table.kind.is_empty() { "--label=gpt" } else { "--append" }, &self.disk])
    }

    fn script(&self) -> String {
        let Entry { start, size, kind, name, .. } = &self.entry;
        let name = if name.is_empty() { String::new() } else { format!(", name=\"{name}\"") };
        format!("{} : start={}MiB, size={}MiB, type={kind}{name}", self.entry.path(&self.disk), start / MIB, size / MIB)
    }

    pub(super) fn diff(&self) -> proto::Diff {
        let prepared = Some(format!("+ echo '{}' | {}\n", self.script(), self.step().line()));
        proto::Diff { prepared, ..Default::default() }
    }

    pub(super) fn add(&self, context: &Context) -> Result<()> {
        let disk = &self.disk;
        if Table::read(disk, context)? != self.table {
            refuse!("the partition table of {disk} has changed since it was looked at: run again");
        }
        self.step().program(context)?.input(self.script() + "\n").check()?;
        let now = Table::read(disk, context)?.entries;
        if !self.table.entries.iter().chain([&self.entry]).all(|entry| now.contains(entry)) {
            refuse!("sfdisk did not make the partition as planned: see sfdisk --list {disk}");
        }
        Ok(())
    }
}
