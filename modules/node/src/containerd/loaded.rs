//! Whether the running containerd has the settings that its files have.
//!
//! CRI reports only some keys, and fewer from containerd 2. For the rest, the daemon has read files that are older than
//! its start. A note keeps what it has read once a task has touched those.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::unit::invocation_link;
use serde_json::Value;

use super::config::{Config, Wish, borrowed};
use super::daemon::{Release, UNIT};
use super::document::{self, Document};

const NOTE: &str = "/run/hostwright-containerd-loaded";
/// A wish that CRI's report contradicts.
pub(super) fn unheeded(live: &Value, wishes: &[Wish]) -> Option<String> {
    live.get("containerd")?;
    let is_unheeded = |(path, value): &&Wish| {
        let (Some(wanted), found) = (value.as_ref().map(document::plain), reported(live, path)) else { return false };
        match borrowed(path)[..] {
            ["cri", "containerd", .., "options", "SystemdCgroup"] => *found.unwrap_or(&Value::Bool(false)) != wanted,
            ["cri", "containerd", .., "options", "BinaryName"] => *found.unwrap_or(&"".into()) != wanted,
            ["cri", "containerd", "default_runtime_name"]
            | ["cri", "sandbox_image" | "enable_cdi"]
            | ["cri", "cni", "bin_dirs"]
            | ["cri", "registry", "config_path"] => found.is_some_and(|found| *found != wanted),
            // Each release rewrites some of the others, so a difference proves nothing.
            _ => false,
        }
    };
    wishes.iter().find(is_unheeded).map(|(path, _)| path.join("."))
}

/// A wish that neither CRI's report nor the config that the daemon has `read` shows to be in force.
pub(super) fn unproven(live: &Value, read: Option<&Config>, wishes: &[Wish]) -> Option<String> {
    let is_proven = |wish: &&Wish| {
        let is_reported = wish.1.as_ref().is_some_and(|value| reported(live, &wish.0) == Some(&document::plain(value)));
        is_reported || read.is_some_and(|config| config.has(wish))
    };
    wishes.iter().find(|wish| !is_proven(wish)).map(|(path, _)| path.join("."))
}

/// The report spells `default_runtime_name` as `defaultRuntimeName`.
fn reported<'a>(live: &'a Value, path: &[String]) -> Option<&'a Value> {
    let (_, path) = path.split_first().filter(|(first, _)| *first == "cri")?;
    path.iter().try_fold(live, |table, name| {
        let (table, joined) = (table.as_object()?, name.replace('_', ""));
        table.get(name).or_else(|| Some(table.iter().find(|(own, _)| own.eq_ignore_ascii_case(&joined))?.1))
    })
}

/// The config as the running daemon read it, or `None` if that cannot be told.
pub(super) fn as_read(on_disk: &Config, release: &Release) -> Option<Config> {
    if let Some(noted) = noted(release) {
        return Some(noted);
    }
    // Unlike the time of modification, this one also moves when an older file is put in a file's place.
    let changed = |node: fs::Metadata| (node.ctime(), node.ctime_nsec());
    let started = changed(fs::symlink_metadata(invocation_link(UNIT)).ok()?);
    let nodes = on_disk.sources().into_iter().flat_map(|path| [fs::symlink_metadata(&path), fs::metadata(&path)]);
    nodes.flatten().all(|node| changed(node) <= started).then(|| on_disk.clone())
}

fn invocation() -> Option<PathBuf> {
    fs::read_link(invocation_link(UNIT)).ok()
}

fn noted(release: &Release) -> Option<Config> {
    let (start, files): (PathBuf, Vec<(PathBuf, String)>) = serde_json::from_slice(&fs::read(NOTE).ok()?).ok()?;
    if Some(start) != invocation() {
        return None;
    }
    let parse = |(path, text): (PathBuf, String)| Document::parse(&path, &text).map(|document| (path, document));
    Config::of(files.into_iter().map(parse).collect::<Result<_>>().ok()?, Some(release)).ok()
}

/// Notes that the running daemon has read this config, which may hold passwords.
pub(super) fn note(config: &Config, door: &Door) -> Result<()> {
    let Some(start) = invocation() else { return Ok(()) };
    let files = Vec::from_iter(config.0.iter().map(|layer| (layer.path.to_string_lossy(), layer.document.text())));
    let text = serde_json::json!([start.to_string_lossy(), files]).to_string();
    door.write_text(NOTE, &text, Some(0o600))
}
