//! A partition table as `parted --machine` prints it, and places on a disk as parted takes them.

use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::step::Step;
use serde_json::{Value, json};

const UNITS: [(&str, f64); 9] = [
    ("b", 1.0),
    ("kb", 1e3),
    ("mb", 1e6),
    ("gb", 1e9),
    ("tb", 1e12),
    ("kib", 1024.0),
    ("mib", 1_048_576.0),
    ("gib", 1_073_741_824.0),
    ("tib", 1_099_511_627_776.0),
];

/// Places and sizes are as printed, with their unit.
#[derive(Debug, Default)]
pub(super) struct Table {
    disk: Vec<String>,
    /// Cylinders, heads, sectors and a cylinder's size, in the units that count by them.
    geometry: Option<Vec<String>>,
    pub(super) partitions: Vec<Partition>,
}

#[derive(Debug, Default)]
pub(super) struct Partition {
    pub(super) number: i64,
    begin: String,
    pub(super) end: String,
    size: String,
    pub(super) fstype: String,
    pub(super) name: String,
    pub(super) flags: Vec<String>,
}

impl Table {
    pub(super) fn read(device: &str, unit: &str, context: &Context) -> Result<Self> {
        let output = Step::new("parted -s -m --").args([device, "unit", unit, "print"]).run(context)?;
        let is_read = output.rc == 0 || output.complaint().contains("unrecognised disk label");
        match Self::parse(&output.stdout).filter(|_| is_read) {
            Some(table) => Ok(table),
            None => refuse!("parted cannot read {device}: {}", output.complaint()),
        }
    }

    pub(super) fn parse(printed: &str) -> Option<Self> {
        let mut lines = printed.lines().filter_map(|line| line.strip_suffix(';')).map(fields);
        let style = lines.next()?.concat();
        let disk = lines.next().filter(|disk| disk.len() >= 7)?;
        let geometry = if style == "BYT" { None } else { lines.next() };
        let partition = |mut fields: Vec<String>| {
            if style == "CHS" {
                fields.insert(3.min(fields.len()), String::new());
            }
            // Before 3.5, a colon in a name was not escaped.
            let [number, begin, end, size, fstype, name @ .., flags] = &fields[..] else { return None };
            Some(Partition {
                number: number.parse().ok()?,
                begin: begin.clone(),
                end: end.clone(),
                size: size.clone(),
                fstype: fstype.clone(),
                name: name.join(":"),
                flags: flags.split(", ").filter(|flag| !flag.is_empty()).map(Into::into).collect(),
            })
        };
        Some(Self { disk, geometry, partitions: lines.map(partition).collect::<Option<_>>()? })
    }

    /// `None` if the disk has no table. parted shows a filesystem on the whole disk as `loop`.
    pub(super) fn label(&self) -> Option<&str> {
        self.disk.get(5).map(String::as_str).filter(|label| *label != "unknown")
    }

    pub(super) fn partition(&self, number: i64) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.number == number)
    }

    /// A place in bytes, by a table that was read in bytes. `unit` is for one that names none.
    pub(super) fn bytes(&self, place: &str, unit: &str) -> Option<f64> {
        let (number, own) = measure(place)?;
        let whole = measure(self.disk.get(1)?)?.0;
        let factor = match if own.is_empty() { unit } else { own }.to_lowercase().as_str() {
            "%" => whole / 100.0,
            "s" => self.disk.get(3)?.parse().ok()?,
            "compact" => 1e6,
            unit => UNITS.iter().find(|(name, _)| *name == unit || name.strip_suffix('b') == Some(unit))?.1,
        };
        Some(number * factor + if number < 0.0 { whole } else { 0.0 })
    }

    pub(super) fn describe_disk(&self, unit: &str, keeps_case: bool) -> Value {
        let field = |at: usize| self.disk.get(at).map_or("", String::as_str);
        let count = |text: &str| text.parse::<u64>().ok();
        let mut disk = json!({
            "dev": field(0),
            "size": shown(field(1)),
            "unit": cased(measure(field(1)).map_or(unit, |(_, own)| own), keeps_case),
            "table": field(5),
            "model": field(6),
            "logical_block": count(field(3)),
            "physical_block": count(field(4)),
        });
        if let Some([cylinders, heads, sectors, size]) = self.geometry.as_deref() {
            disk["chs_info"] = json!({
                "cylinders": count(cylinders),
                "heads": count(heads),
                "sectors": count(sectors),
                "cyl_size": shown(size),
                "cyl_size_unit": measure(size).map(|(_, unit)| cased(unit, keeps_case)),
            });
        }
        disk
    }

    pub(super) fn describe_partitions(&self, unit: &str, keeps_case: bool) -> Value {
        let describe = |partition: &Partition| {
            json!({
                "num": partition.number,
                "begin": shown(&partition.begin),
                "end": shown(&partition.end),
                "size": shown(&partition.size),
                "fstype": partition.fstype,
                "name": partition.name,
                "flags": partition.flags,
                "unit": cased(measure(&partition.size).map_or(unit, |(_, own)| own), keeps_case),
            })
        };
        self.partitions.iter().map(describe).collect()
    }
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut chars) = (Vec::new(), String::new(), line.chars());
    while let Some(c) = chars.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(chars.next()),
            _ => field.push(c),
        }
    }
    fields.push(field);
    fields
}

/// parted prints `kiB` for what it takes as `KiB`.
fn cased(unit: &str, keeps_case: bool) -> String {
    if keeps_case { unit.replace('k', "K") } else { unit.to_lowercase() }
}

/// A number and its unit.
fn measure(text: &str) -> Option<(f64, &str)> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic() || c == '%').unwrap_or(text.len()));
    Some((number.trim().parse().ok()?, unit))
}

fn shown(text: &str) -> Value {
    match text.split(',').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>().as_deref() {
        Some([cylinder, head, sector]) => json!({ "cylinder": cylinder, "head": head, "sector": sector }),
        _ => measure(text).map_or(json!(text), |(number, _)| json!(number)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_table_and_places_on_it() {
        let printed =
            "BYT;\n/dev/a\\:b:1000000B:virtblk:512:4096:gpt:A disk:;\n2:1024B:2047B:1024B:xfs:x\\:y:z:boot, esp;\n";
        let table = Table::parse(printed).unwrap();
        let partition = table.partition(2).unwrap();
        assert_eq!((table.label(), &*partition.name, partition.flags.len()), (Some("gpt"), "x:y:z", 2));
        for (place, bytes) in
            [("50%", Some(5e5)), ("2", Some(2048.0)), ("-2s", Some(998_976.0)), ("1.5k", Some(1500.0)), ("3cyl", None)]
        {
            assert_eq!(table.bytes(place, "KiB"), bytes, "{place}");
        }
    }
}
