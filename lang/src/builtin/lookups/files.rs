//! The lookups that find or read files on the controller.

use std::path::{Path, PathBuf};

use hostwright_configparser::{DEFAULT_SECTION, Document, Section};
use hostwright_pyregex::Flags;

use super::Term;
use crate::builtin::filters::lists::flatten;
use crate::files::{candidates, read_bytes};
use crate::plugin::{Call, Plugin, each, shallow, strict};
use crate::python::regex::compile;
use crate::python::{count, path, string};
use crate::value::text::Mark;
use crate::{Error, FileOptions, Map, Result, Value, find_file};

const INI_OPTIONS: &str = "type file section re encoding default case_sensitive allow_no_value allow_none";
const CSV_OPTIONS: &str = "file col keycol delimiter default encoding";

pub(super) const LOOKUPS: &[Plugin] = &[
    strict("file", "lstrip rstrip", |c| {
        each(c, |name| {
            let text = read(c, name, "utf-8")?;
            let text = if c.flag("lstrip") { text.trim_start() } else { &text };
            Ok(vec![if c.flag_or("rstrip", true) { text.trim_end() } else { text }.into()])
        })
    }),
    strict("unvault", "", |c| each(c, |name| Ok(vec![read(c, name, "utf-8")?.into()]))),
    shallow("template", "template_vars convert_data jinja2_native **", |c| {
        each(c, |name| Ok(vec![template(c, name)?]))
    }),
    strict("fileglob", "", |c| each(c, |pattern| Ok(fileglob(c, pattern)))),
    strict("first_found", "files paths skip", first_found),
    strict("ini", INI_OPTIONS, |c| each(c, |term| ini(&Term::parse(c, term, INI_OPTIONS)?))),
    strict("csvfile", CSV_OPTIONS, |c| each(c, |term| csvfile(&Term::parse(c, term, CSV_OPTIONS)?))),
];

pub(super) fn find(c: &Call<'_>, subfolder: &str, name: &str) -> Result<PathBuf> {
    find_file(&c.context.search_path(), subfolder, name)
}

fn read(c: &Call<'_>, name: &str, encoding: &str) -> Result<String> {
    let (bytes, _) = read_bytes(&find(c, "files", name)?, &c.context.options().secrets)?;
    if encoding.eq_ignore_ascii_case("utf-8") {
        return Ok(hostwright_ostext::from_bytes(&bytes).into_owned());
    }
    string::decode(&bytes, encoding).map_err(|error| error.context(name))
}

fn template(c: &Call<'_>, name: &str) -> Result<Value> {
    let mut options = FileOptions::default();
    c.rest.named.iter().try_for_each(|(name, value)| options.set(&name.to_string(), value))?;
    let extra = c.get("template_vars").map(|extra| c.context.mapping(extra)).transpose()?.unwrap_or_default();
    let convert = c.flag_or("convert_data", true);
    Ok(match c.context.render_file(&find(c, "templates", name)?, &options, Map::clone(&extra), convert)? {
        Value::Str(text) if !convert => Value::marked(text.as_str(), Mark::Verbatim),
        other => other,
    })
}

/// The matches in the first folder that has any.
fn fileglob(c: &Call<'_>, pattern: &str) -> Vec<Value> {
    let patterns = candidates(&c.context.search_path(), "files", pattern).into_iter();
    let found = patterns.map(|pattern| path::glob_files(&path::text(&pattern))).find(|found| !found.is_empty());
    found.unwrap_or_default().iter().map(|file| path::text(file).into()).collect()
}

fn first_found(c: &Call<'_>) -> Result<Value> {
    let split = |value: Option<&Value>, separators: &[char]| -> Vec<String> {
        let values = flatten(&Vec::from_iter(value.cloned()), usize::MAX, true);
        values.iter().flat_map(|value| Vec::from_iter(value.to_string().split(separators).map(str::to_owned))).collect()
    };
    let mut terms = flatten(&c.items()?, usize::MAX, true);
    if terms.is_empty() {
        terms.extend(c.get("files").cloned());
    }
    let (mut names, mut skip) = (Vec::new(), c.flag("skip"));
    for term in &terms {
        skip = term.get("skip").and_then(Value::to_bool).unwrap_or(skip);
        let files = split(if term.as_map().is_some() { term.get("files") } else { Some(term) }, &[',', ';']);
        let mut folders = split(term.get("paths").or(c.get("paths")), &[',', ':', ';']);
        if folders.is_empty() {
            folders.push(String::new());
        }
        let files = || files.iter().filter(|file| !file.is_empty());
        names.extend(
            folders.iter().flat_map(|folder| files().map(move |file| path::text(&Path::new(folder).join(file)))),
        );
    }
    let (subfolder, search_path) = (c.context.variable("_hostwright_subfolder"), c.context.search_path());
    match names.iter().find_map(|name| find_file(&search_path, subfolder.as_str().unwrap_or("files"), name).ok()) {
        Some(found) => Ok(vec![path::normalize(&path::text(&found)).into()].into()),
        None if skip => Ok(Vec::new().into()),
        None => Err(Error::new(format!("no file was found among: {}", names.join(", ")))),
    }
}

fn ini(term: &Term<'_>) -> Result<Vec<Value>> {
    let text = read(term.call, &term.text_or("file", "ansible.ini"), &term.text_or("encoding", "utf-8"))?;
    let wanted = term.text_or("section", "global");
    let fold = |key: &str| if term.flag("case_sensitive") { key.trim().to_owned() } else { key.trim().to_lowercase() };
    let mut document = Document::read(text.trim_start_matches('\u{feff}').lines());
    // A file of properties has no heading.
    if term.text_or("type", "ini") == "properties" {
        let entries = std::mem::take(&mut document.preamble);
        document.sections.insert(0, Section { name: &wanted, entries });
    }
    if !document.sections.iter().any(|section| section.name == wanted) {
        return Err(Error::new(format!("the file has no section '{wanted}'")));
    }
    let entries = document.entries_of(DEFAULT_SECTION).chain(document.entries_of(&wanted));
    let values: Map = entries.map(|entry| (fold(entry.key), entry.value.clone())).collect();
    if !term.flag("re") {
        return Ok(vec![values.get(&fold(&term.subject)).or(term.get("default")).cloned().unwrap_or("".into())]);
    }
    let (regex, mut found) = (compile(&term.subject, Flags::default())?, Vec::new());
    for (key, value) in &values {
        if regex.match_start(&key.to_string())?.is_some() {
            found.push(value.clone());
        }
    }
    Ok(found)
}

fn csvfile(term: &Term<'_>) -> Result<Vec<Value>> {
    let text = read(term.call, &term.text_or("file", "ansible.csv"), &term.text_or("encoding", "utf-8"))?;
    let delimiter = match term.text_or("delimiter", "TAB").as_bytes() {
        b"TAB" | br"\t" => b'\t',
        [delimiter] => *delimiter,
        _ => return Err(Error::new("the delimiter is one character, or TAB")),
    };
    let (column, key_column) = (count(term.int("col")?.unwrap_or(1)), count(term.int("keycol")?.unwrap_or(0)));
    for row in csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
        .records()
    {
        let row = row.map_err(|error| Error::new(error.to_string()))?;
        if row.get(key_column) == Some(&term.subject) {
            return Ok(vec![
                row.get(column).ok_or_else(|| Error::new(format!("the row has no column {column}")))?.into(),
            ]);
        }
    }
    Ok(term.get("default").cloned().into_iter().collect())
}
