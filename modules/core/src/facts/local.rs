//! `ansible_local`: the host's own facts, from files and programs in `fact_path`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostwright_configparser::{DEFAULT_SECTION, Document};
use hostwright_host::expand;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::node;
use hostwright_host::program::Program;
use hostwright_ostext::{from_bytes, from_os};
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::{Facts, Gathering};
use crate::value;

const LIMIT: u64 = 16 << 20;

pub(super) fn collect(gathering: &mut Gathering) {
    let mut local = Vec::new();
    let folder = expand::path(gathering.task.fact_path(), gathering.context.environment);
    for path in if folder.is_dir() { expand::glob(&folder, "*.fact") } else { Vec::new() } {
        let neither =
            || format!("error loading facts as JSON or ini - please check content: {}", path.display()).into();
        let value =
            content(&path, gathering).and_then(|text| parse(&text).ok_or_else(neither)).unwrap_or_else(|failure| {
                gathering.warnings.push(failure.msg.clone());
                value::to_value(failure.msg.into())
            });
        local.push((from_os(path.file_stem().unwrap_or_default()), value));
    }
    let kind = Some(proto::value::Kind::Map(value::map_of(local)));
    gathering.exact.push(("local".into(), proto::Value { kind }));
}

fn content(path: &Path, gathering: &Gathering) -> Result<String> {
    if path.metadata().cannot("look at", path)?.mode() & 0o100 != 0 {
        return Ok(Program::users(path, gathering.context).timeout(gathering.timeout).check()?.stdout);
    }
    Ok(from_bytes(&node::read(path, LIMIT).cannot("read", path)?).into_owned())
}

pub(super) fn parse(text: &str) -> Option<proto::Value> {
    let text = text.trim_start_matches('\u{feff}');
    value::parse(text).or_else(|| parse_ini(text).map(value::to_value))
}

/// As Python reads it: names in lower case, indented lines continue a value, and `[DEFAULT]` is in every section.
fn parse_ini(text: &str) -> Option<Value> {
    let document = Document::read(text.lines());
    let mut entries = document.sections.iter().flat_map(|section| &section.entries);
    if !document.preamble.is_empty() || entries.any(|entry| entry.value.is_none()) {
        return None;
    }
    let mut facts = Facts::new();
    for section in document.sections.iter().filter(|section| section.name != DEFAULT_SECTION) {
        let entries = document.entries_of(DEFAULT_SECTION).chain(&section.entries);
        facts.insert(
            section.name.to_owned(),
            entries.map(|entry| (entry.key.to_lowercase(), entry.value.clone())).collect(),
        );
    }
    Some(json!(facts))
}
