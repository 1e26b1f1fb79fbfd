//! The form in which a task that copies is pinned.
//!
//! One whose source is on the host goes on reading it. If the source is elsewhere, gone or in a folder that is open to
//! all, the task is pinned by its content: one `copy` for each path, none of which needs the source.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::change::Content;
use hostwright_host::files::{checksum, links, node};
use hostwright_host::{Context, expand, text};
use hostwright_ostext::{from_os, to_path};
use hostwright_proto as proto;
use proto::file::State;
use ring::digest;

use super::copy::{Item, Source};
use crate::driver;
use crate::driver::healing::{self, Health, Pinnable};
use crate::driver::kinds::StateModule;

/// Any user can put a file there once the real one has been cleared away.
const OPEN_TO_ALL: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// The source's path, if the healer can go on reading it.
pub(crate) fn lasting_path(source: Option<healing::Source>) -> Option<String> {
    let healing::Source::Path(text) = source? else { return None };
    let is_open = |path: &Path| OPEN_TO_ALL.iter().any(|folder| path.starts_with(folder));
    let path = to_path(&text);
    let is_lasting = path.is_absolute() && !is_open(&path) && path.canonicalize().is_ok_and(|real| !is_open(&real));
    is_lasting.then_some(text)
}

/// A task that reads `source` at each check.
pub(crate) fn following(source: &str, task: proto::Task) -> Vec<Pinnable> {
    vec![Pinnable { source: Some(expand::canonical(&to_path(source))), ..Pinnable::of(task) }]
}

/// A copy of a file onto itself.
pub(crate) fn onto_itself(path: String, attributes: &Option<proto::FileAttributes>) -> proto::Copy {
    let (src, file_attributes) = (Some(path.clone()), attributes.clone());
    proto::Copy { src, dest: Some(path), remote_src: Some(true), file_attributes, ..Default::default() }
}

pub(super) fn blobs(task: &proto::Copy) -> Vec<&proto::Blob> {
    let mut blobs = Vec::new();
    for entry in &task.entries {
        if let Some(proto::source_entry::Kind::File(blob)) = &entry.kind {
            blobs.push(blob);
        }
    }
    blobs
}

/// What a pinned copy of one file writes.
pub(super) fn content(task: &proto::Copy, context: &Context) -> Result<Vec<u8>> {
    if task.remote_src() {
        let source = links::existing_source(&to_path(task.src()));
        return source.and_then(|file| node::read(&file.path(), text::LIMIT)).cannot("read", task.src());
    }
    let mut bytes = Vec::new();
    for blob in blobs(task) {
        context.link.fetch(blob, &mut bytes).cannot("read the pinned copy of", task.dest())?;
    }
    Ok(bytes)
}

pub(crate) fn by_content(task: &proto::Copy, context: &Context) -> Result<Vec<Pinnable>> {
    let seen = match (task.observe(context), &task.claims(context.environment)[..]) {
        // A download is often deleted once it has been copied into place.
        (Err(failure), [Claim::File(dest) | Claim::Path(dest)]) if failure.missing && to_path(dest).is_file() => {
            proto::Copy { src: Some(dest.clone()), dest: Some(dest.clone()), ..task.clone() }.observe(context)?
        }
        (seen, _) => seen?,
    };
    let is_tree = seen.items.iter().any(|item| matches!(item.source, Source::Folder)) || task.source_is_directory();
    let pinned_form = |item: &Item| match &item.source {
        Source::File(content) => file(task, item, content, seen.makes_folders, is_tree),
        Source::Folder => Ok(folder(task, item, context)),
        Source::Link(target) => {
            let src = Some(from_os(target));
            Ok(plain(proto::File { src, force: Some(true), follow: Some(false), ..at(item, State::Link) }))
        }
    };
    seen.items.iter().map(pinned_form).collect()
}

fn file(task: &proto::Copy, item: &Item, content: &Content, makes_folders: bool, is_tree: bool) -> Result<Pinnable> {
    let (blob, holder) = match content {
        Content::Blob(blob) => (blob.clone(), item.same.then(|| item.path.clone())),
        Content::File(source) => (describe(source).cannot("read", source)?, Some(source.clone())),
        Content::Bytes(_) => return Err("this copy has no source to pin".into()),
    };
    let mut file_attributes = task.file_attributes.clone().unwrap_or_default();
    let preserves = matches!(file_attributes.mode, Some(proto::Mode { kind: Some(proto::mode::Kind::Preserve(_)) }));
    if preserves || (is_tree && task.remote_src()) {
        file_attributes.mode = mode_now(item);
    }
    // With no name in the entry, a folder that has taken the file's place is refused, and not written into.
    let (dest, name) = match item.path.file_name().filter(|_| makes_folders) {
        Some(name) => (node::parent(&item.path).join(""), from_os(name)),
        None => (item.path.clone(), String::new()),
    };
    let entry = proto::SourceEntry { path: name, mode: 0, kind: Some(proto::source_entry::Kind::File(blob.clone())) };
    let copy = proto::Copy {
        dest: Some(from_os(&dest)),
        entries: vec![entry],
        file_attributes: Some(file_attributes),
        force: task.force,
        validate: task.validate.clone(),
        directory_mode: task.directory_mode.clone(),
        ..Default::default()
    };
    Ok(Pinnable { content: Some((blob, holder)), ..Pinnable::of(copy.into_task()) })
}

/// `copy` leaves most folders that exist as they are, so their attributes are pinned only where they hold.
fn folder(task: &proto::Copy, item: &Item, context: &Context) -> Pinnable {
    let mode = if task.remote_src() { mode_now(item) } else { task.directory_mode.clone() };
    let attributes =
        proto::FileAttributes { mode, attributes: None, ..task.file_attributes.clone().unwrap_or_default() };
    let with_attributes = proto::File { file_attributes: Some(attributes), ..at(item, State::Directory) };
    plain(if driver::state::reconcile(&with_attributes, context) == Ok(Health::Right) {
        with_attributes
    } else {
        at(item, State::Directory)
    })
}

fn at(item: &Item, state: State) -> proto::File {
    proto::File { path: Some(from_os(&item.path)), state: Some(state.into()), ..Default::default() }
}

fn plain(file: proto::File) -> Pinnable {
    Pinnable::of(file.into_task())
}

fn mode_now(item: &Item) -> Option<proto::Mode> {
    item.old.as_ref().map(|node| proto::Mode { kind: Some(proto::mode::Kind::Bits(node.mode)) })
}

fn describe(path: &Path) -> io::Result<proto::Blob> {
    let file = File::open(path)?;
    let hash = checksum::fed(digest::Context::new(&digest::SHA256), &file, digest::Context::update)?;
    Ok(proto::Blob { sha256: hash.finish().as_ref().into(), size: (&file).stream_position()?, sha1: String::new() })
}
