//! Showing a change to a file, for `--diff`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use hostwright_ostext::from_os;
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::attributes::When;
use super::change::{Change, Content, Write};
use super::node::{self, Kind, Node, Time};
use super::{flags, links};
use crate::Context;

/// Ansible's limit.
const TEXT_LIMIT: u64 = 104_448;
const LISTING_LIMIT: usize = 1000;

/// A property of a path, with its value before and after. A null is left out.
pub type Row = (&'static str, Value, Value);

impl Change {
    pub(super) fn diff(&self, context: &Context) -> proto::Diff {
        let state =
            |node: Option<&Node>, after: &str| vec![("state", json!(node.map_or("absent", Node::state)), json!(after))];
        match self {
            Self::Write(write) => content(write, context),
            Self::MakeFolder { path, .. } => properties(path, state(None, "directory")),
            Self::MakeEmptyFile { path, .. } => properties(path, state(None, "touch")),
            Self::MakeLink { path, target, hard, old, .. } => {
                let mut rows = state(old.as_ref(), if *hard { "hard" } else { "link" });
                let before = old.as_ref().and_then(|old| old.target.as_deref()).map(Path::to_string_lossy);
                rows.push(("src", json!(before), json!(target.to_string_lossy())));
                properties(path, rows)
            }
            Self::Remove { path, node } => {
                let mut rows = state(Some(node), "absent");
                if node.kind == Kind::Folder {
                    rows.push(("path_content", listing(path), Value::Null));
                }
                properties(path, rows)
            }
            Self::Adjust { path, .. } => properties(path, self.attribute_rows()),
        }
    }

    /// What an adjustment changes. Any other change has none.
    pub fn attribute_rows(&self) -> Vec<Row> {
        let Self::Adjust { node, differences: new, .. } = self else { return Vec::new() };
        let octal = |mode: u32| json!(format!("0{mode:03o}"));
        let time = |name, (seconds, _): Time, when| match when {
            When::Now => (name, json!(seconds), json!("now")),
            When::At((new, _)) => (name, json!(seconds), json!(new)),
        };
        let rows = [
            new.uid.map(|uid| ("owner", json!(node.uid), json!(uid))),
            new.gid.map(|gid| ("group", json!(node.gid), json!(gid))),
            new.mode.map(|mode| ("mode", octal(node.mode), octal(mode))),
            new.label.as_ref().map(|label| ("secontext", json!(node.label), json!(label))),
            new.flags.map(|new| ("attributes", json!(flags::letters(node.flags)), json!(flags::letters(new)))),
            new.accessed.map(|when| time("atime", node.accessed, when)),
            new.modified.map(|when| time("mtime", node.modified, when)),
        ];
        rows.into_iter().flatten().collect()
    }
}

pub fn with_path(path: &Path, mut rows: Vec<Row>) -> Vec<Row> {
    rows.push(("path", json!(from_os(path)), json!(from_os(path))));
    rows
}

/// Before and after, as two JSON objects with sorted keys.
pub fn sides(rows: &[Row]) -> [Value; 2] {
    let side = |pick: fn(&Row) -> &Value| {
        json!(BTreeMap::from_iter(rows.iter().map(|row| (row.0, pick(row))).filter(|row| !row.1.is_null())))
    };
    [side(|row| &row.1), side(|row| &row.2)]
}

fn properties(path: &Path, rows: Vec<Row>) -> proto::Diff {
    // Ansible indents by four, and serde_json by two.
    let doubled = |line: &str| format!("{}{line}\n", &line[..line.len() - line.trim_start().len()]);
    let [before, after] = sides(&with_path(path, rows)).map(|side| format!("{side:#}").lines().map(doubled).collect());
    proto::Diff { before, after, ..Default::default() }
}

/// What a folder holds, up to a limit.
pub fn listing(folder: &Path) -> Value {
    let (mut folders, mut files) = (Vec::new(), Vec::new());
    let walked = node::walk(folder, |path, node| {
        if node.kind == Kind::Folder { &mut folders } else { &mut files }.push(from_os(path));
        if folders.len() + files.len() < LISTING_LIMIT { Ok(()) } else { Err("and perhaps more".into()) }
    });
    files.extend(walked.err().map(|failure| format!("({})", failure.msg)));
    json!({ "directories": folders, "files": files })
}

/// One side's content, or why it is not compared.
pub fn text(bytes: &[u8], side: &str) -> Result<String, String> {
    if bytes.len() as u64 > TEXT_LIMIT {
        Err(too_large(side))
    } else if bytes.contains(&0) {
        Err(format!("diff skipped: {side} file appears to be binary\n"))
    } else {
        Ok(hostwright_ostext::from_bytes(bytes).into_owned())
    }
}

fn too_large(side: &str) -> String {
    format!("diff skipped: {side} file size is greater than {TEXT_LIMIT}\n")
}

fn content(write: &Write, context: &Context) -> proto::Diff {
    let before = match &write.old {
        Some(old) if old.kind == Kind::File => node::read(&write.path, TEXT_LIMIT),
        _ => Ok(Vec::new()),
    };
    let after = match &write.content {
        Content::File(path) => links::existing_source(path).and_then(|file| node::read(&file.path(), TEXT_LIMIT)),
        Content::Blob(blob) if blob.size > TEXT_LIMIT => Err(ErrorKind::FileTooLarge.into()),
        content => {
            let mut bytes = Vec::new();
            content.copy_to(&mut bytes, context).map(|()| bytes)
        }
    };
    let text = |bytes: std::io::Result<Vec<u8>>, side: &str| match bytes {
        Ok(bytes) => text(&bytes, side),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(too_large(side)),
        Err(error) => Err(format!("diff skipped: cannot read the {side} file: {error}\n")),
    };
    let path = write.path.display().to_string();
    let before_header = if write.old.is_some() { path.clone() } else { String::new() };
    let headed = proto::Diff { before_header, after_header: path, ..Default::default() };
    match (text(before, "destination"), text(after, "source")) {
        (Ok(before), Ok(after)) => proto::Diff { before, after, ..headed },
        (Err(why), _) | (_, Err(why)) => proto::Diff { prepared: Some(why), ..headed },
    }
}
