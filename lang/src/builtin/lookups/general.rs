//! The lookups of `community.general`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::unistd::{Group, User};

use super::password::{DIGITS, LOWERCASE, PUNCTUATION, UPPERCASE};
use super::{files, loops, matching_names};
use crate::builtin::filters::{lists, numbers};
use crate::plugin::{Call, Plugin, each, shallow, strict};
use crate::python::{count, ops, path};
use crate::{Error, Map, Result, Value};

const STRING_OPTIONS: &str = "length upper lower numbers special min_upper min_lower min_numeric min_special \
    override_special override_all ignore_similar_chars similar_chars base64 seed";

pub(super) const LOOKUPS: &[Plugin] = &[
    shallow("flattened", "", |c| Ok(lists::flatten_within_limit(&c.items()?.into(), usize::MAX, true)?.into())),
    shallow("cartesian", "", loops::nested),
    strict("random_string", STRING_OPTIONS, random_string),
    strict("merge_variables", "pattern_type initial_value override", |c| {
        each(c, |pattern| Ok(vec![merge_variables(c, pattern)?]))
    }),
    strict("filetree", "", |c| {
        let mut entries = indexmap::IndexMap::new();
        for term in c.items()? {
            if let Ok(root) = files::find(c, "files", &term.to_string()) {
                walk(&root, Path::new(""), &mut entries)?;
            }
        }
        Ok(entries.into_values().collect())
    }),
];

fn random_string(c: &Call<'_>) -> Result<Value> {
    let (mut random, special) = (numbers::generator(c)?, c.text_or("override_special", PUNCTUATION));
    let similar = if c.flag("ignore_similar_chars") { c.text_or("similar_chars", "il1LoO0") } else { "".into() };
    let (mut alphabet, mut text) = (String::new(), String::new());
    let classes = [
        ("upper", "min_upper", UPPERCASE),
        ("lower", "min_lower", LOWERCASE),
        ("numbers", "min_numeric", DIGITS),
        ("special", "min_special", &special),
    ];
    if c.get("override_all").is_none() {
        for (switch, minimum, members) in classes {
            let members = members.replace(|c| similar.contains(c), "");
            text += &random.text(&members, count(c.int_or(minimum, 0)?))?;
            alphabet += if c.flag_or(switch, true) { &members } else { "" };
        }
    }
    let missing = count(c.int_or("length", 8)?).saturating_sub(text.chars().count());
    let mut chars: Vec<char> = (text + &random.text(&c.text_or("override_all", &alphabet), missing)?).chars().collect();
    random.shuffle(&mut chars)?;
    let text = String::from_iter(chars);
    Ok(Value::list([if c.flag("base64") { BASE64_STANDARD.encode(text) } else { text }]))
}

fn merge_variables(c: &Call<'_>, pattern: &str) -> Result<Value> {
    let pattern = match &*c.text_or("pattern_type", "regex") {
        "prefix" => format!("^{}", hostwright_pyregex::escape(pattern)),
        "suffix" => format!("{}$", hostwright_pyregex::escape(pattern)),
        _ => pattern.into(),
    };
    let mut names = matching_names(c, &pattern)?;
    names.sort();
    names.iter().try_fold(c.get("initial_value").cloned().unwrap_or_default(), |merged, name| {
        match (&merged, c.context.materialize(&c.context.variable(name))?) {
            (Value::Null, first @ (Value::List(_) | Value::Map(_))) => Ok(first),
            (Value::List(_), next @ Value::List(_)) | (Value::Map(_), next @ Value::Map(_)) => {
                merge(c, name, &merged, &next)
            }
            _ => Err(Error::new(format!("the variables must all be lists or all be dictionaries, unlike {name}"))),
        }
    })
}

fn merge(c: &Call<'_>, path: &str, old: &Value, new: &Value) -> Result<Value> {
    match (old, new) {
        (Value::List(_), Value::List(_)) => ops::binary("+", old, new),
        (Value::Map(old), Value::Map(new)) => {
            let mut merged = Map::clone(old);
            for (key, new) in new.iter() {
                merged.insert(
                    key,
                    old.get_key(key).map_or(Ok(new.clone()), |old| merge(c, &format!("{path}.{key}"), old, new))?,
                );
            }
            Ok(merged.into())
        }
        _ => {
            let conflict = Error::new(format!("{path} overrides an earlier value"));
            match &*c.text_or("override", "error") {
                "error" => return Err(conflict),
                "warn" => c.context.warn(conflict),
                _ => {}
            }
            Ok(new.clone())
        }
    }
}

/// A folder's folders, then its other entries, then what its folders hold. The first tree with a path keeps it.
fn walk(root: &Path, folder: &Path, entries: &mut indexmap::IndexMap<String, Value>) -> Result<()> {
    let mut children: Vec<_> = path::names(&root.join(folder))
        .into_iter()
        .map(|name| folder.join(hostwright_ostext::to_path(&name)))
        .collect();
    children.sort_by_key(|child| !root.join(child).is_dir());
    for child in &children {
        let entry =
            describe(root, child).map_err(|error| Error::new(format!("{}: {error}", root.join(child).display())))?;
        entries.entry(path::text(child)).or_insert(entry);
    }
    children.retain(|child| root.join(child).is_dir() && !root.join(child).is_symlink());
    children.iter().try_for_each(|child| walk(root, child, entries))
}

fn describe(root: &Path, relative: &Path) -> std::io::Result<Value> {
    let (file, mut entry) =
        (root.join(relative), Map::from_iter([("root", path::text(root)), ("path", path::text(relative))]));
    let metadata = file.symlink_metadata()?;
    if metadata.is_symlink() {
        entry.extend([("state", "link".to_owned()), ("src", path::text(&file.read_link()?))]);
    } else if metadata.is_dir() {
        entry.insert("state", "directory");
    } else {
        entry.extend([("state", "file".to_owned()), ("src", path::text(&file))]);
    }
    let (uid, gid) = (metadata.uid(), metadata.gid());
    entry.extend([
        ("uid", Value::from(uid)),
        ("gid", gid.into()),
        ("owner", User::from_uid(uid.into())?.map_or(uid.into(), |user| user.name.into())),
        ("group", Group::from_gid(gid.into())?.map_or(gid.into(), |group| group.name.into())),
        ("mode", format!("0{:03o}", metadata.mode() & 0o7777).into()),
        ("size", metadata.size().into()),
        ("mtime", (metadata.mtime() as f64 + metadata.mtime_nsec() as f64 / 1e9).into()),
        ("ctime", (metadata.ctime() as f64 + metadata.ctime_nsec() as f64 / 1e9).into()),
    ]);
    Ok(entry.into())
}
