//! `copy`, `template`, `unarchive` and `assemble`: describes content on the controller by hash, and offers it to the host.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hostwright_lang::mask::Secrecy;
use hostwright_lang::{Error, FileOptions, Map, Result, Value, find_file, json, vault};
use hostwright_ostext::{from_bytes, from_os, has_escapes, to_bytes};
use hostwright_proto::{self as proto, Blob, SourceEntry, source_entry, task};

use super::host::{self, Offer};
use super::{Performed, search_path};
use crate::catalog::Bound;
use crate::engine::Step;
use crate::file_version::FileVersion;
use crate::paths::cannot;
use crate::transport::Content;

/// In bytes. A plain file up to this size may share lines with an encrypted one, and is read to tell them apart.
const LARGEST_SETTINGS: u64 = 64 << 10;

/// The hashes of source files, so that a large one is read once and not once for each host.
#[derive(Default)]
pub(crate) struct Hashes(Mutex<HashMap<FileVersion, Arc<OnceLock<Result<Blob>>>>>);

impl Hashes {
    fn of(&self, path: &Path, file: &Metadata) -> Result<Blob> {
        let hash = || Content::File(path.to_owned()).blob().map_err(cannot("read", path));
        let Some(version) = FileVersion::of(file) else { return hash() };
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(version).or_default().clone();
        slot.get_or_init(hash).clone()
    }
}

/// A `Copy` under construction.
struct Sources<'a> {
    step: &'a Step<'a>,
    copy: proto::Copy,
    offer: Offer,
}

impl Sources<'_> {
    fn add(&mut self, path: &Path, mode: u32, kind: source_entry::Kind) {
        self.copy.entries.push(SourceEntry { path: from_os(path), mode: mode & 0o7777, kind: Some(kind) });
    }

    fn add_bytes(&mut self, name: &Path, mode: u32, bytes: Vec<u8>) -> Result<()> {
        let content = Content::Memory(bytes.into());
        let blob = content.blob().map_err(cannot("read", name))?;
        self.offer.insert(blob.sha256.clone(), content);
        self.add(name, mode, source_entry::Kind::File(blob));
        Ok(())
    }

    fn add_file(&mut self, name: &Path, path: &Path, file: &Metadata) -> Result<()> {
        if !file.is_file() {
            return Err(Error::new(format!("{} is not a regular file", path.display())));
        }
        let (mode, mut start) = (file.permissions().mode(), Vec::new());
        fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).map_err(cannot("read", path))?;
        let secrets = &self.step.templar().options().secrets;
        if self.copy.decrypt() && vault::is_encrypted(&start) {
            let sealed = fs::read(path).map_err(cannot("read", path))?;
            let plain = secrets.decrypt(&sealed).map_err(|error| error.context(path.display()))?;
            // A diff shows no file that has a zero byte.
            if !plain.contains(&0) {
                secrets.mask.add_file(&from_bytes(&plain), Secrecy::Decrypted);
            }
            return self.add_bytes(name, mode, plain);
        }
        if secrets.has_passwords() && file.len() <= LARGEST_SETTINGS {
            secrets.mask.add_open_file(&from_bytes(&fs::read(path).map_err(cannot("read", path))?));
        }
        let blob = self.step.job.shared.hashes.of(path, file)?;
        self.offer.insert(blob.sha256.clone(), Content::File(path.to_owned()));
        self.add(name, mode, source_entry::Kind::File(blob));
        Ok(())
    }

    fn add_tree(&mut self, root: &Path, with_root: bool) -> Result<()> {
        let base = root.parent().filter(|_| with_root).unwrap_or(root);
        let walk = walkdir::WalkDir::new(root).follow_links(self.copy.local_follow.unwrap_or(true));
        for entry in walk.min_depth(usize::from(!with_root)).sort_by_file_name() {
            let (path, file) = match entry.and_then(|entry| Ok((entry.path().to_owned(), entry.metadata()?))) {
                Ok((path, file)) => (path, Some(file).filter(|file| !file.is_symlink())),
                // A link that leads nowhere, or back up the tree, is copied as a link.
                Err(error) => match error.path().filter(|path| path.is_symlink()) {
                    Some(link) => (link.to_owned(), None),
                    None => return Err(Error::new(error.to_string())),
                },
            };
            let name = path.strip_prefix(base).unwrap_or(&path);
            match file {
                Some(file) if file.is_dir() => {
                    self.add(name, file.permissions().mode(), source_entry::Kind::Directory(true))
                }
                Some(file) => self.add_file(name, &path, &file)?,
                None => {
                    let target = fs::read_link(&path).map_err(cannot("read", &path))?;
                    self.add(name, 0o777, source_entry::Kind::Link(from_os(target)));
                }
            }
        }
        self.copy.source_is_directory = Some(true);
        Ok(())
    }

    async fn send(self) -> Performed {
        write_content(self.step, task::Module::Copy(self.copy), &self.offer).await
    }
}

/// The checksums of a file that holds a secret are secrets too, since a guess can be tried against them.
async fn write_content(step: &Step<'_>, module: task::Module, offer: &Offer) -> Performed {
    let result = host::run(step, proto::Task { module: Some(module) }, offer).await?;
    let screen = &step.job.shared.screen;
    let holds_secret = |content: &Content| matches!(content, Content::Memory(bytes) if screen.has_secret(bytes));
    if offer.values().any(holds_secret) {
        let checksums = ["checksum", "md5sum"].into_iter().filter_map(|name| result.values.get(name)?.as_str());
        checksums.for_each(|checksum| screen.hide_decrypted(checksum));
    }
    Ok(result)
}

fn locate(step: &Step, subfolder: &str, src: &str) -> Result<(PathBuf, Metadata)> {
    if src.is_empty() {
        return Err(Error::new("`src` is empty"));
    }
    let path = crate::paths::absolute(&find_file(&search_path(step), subfolder, src)?);
    let file = path.metadata().map_err(cannot("read", &path))?;
    Ok((path, file))
}

fn base_name(path: &Path) -> &Path {
    Path::new(path.file_name().unwrap_or_default())
}

/// One file of the project, as `copy` would find it and offer it.
pub(super) fn offer_file(step: &Step, src: &str, decrypt: bool) -> Result<(Option<Blob>, Offer)> {
    let copy = proto::Copy { decrypt: Some(decrypt), ..Default::default() };
    let (mut sources, (path, file)) = (Sources { step, copy, offer: Offer::new() }, locate(step, "files", src)?);
    sources.add_file(base_name(&path), &path, &file)?;
    let blob = sources.copy.entries.pop().and_then(|entry| match entry.kind {
        Some(source_entry::Kind::File(blob)) => Some(blob),
        _ => None,
    });
    Ok((blob, sources.offer))
}

pub(super) async fn unarchive(step: &Step<'_>, bound: &Bound) -> Performed {
    let (mut unarchive, mut offer) = (bound.typed::<proto::Unarchive>()?, Offer::new());
    if unarchive.copy.unwrap_or(!unarchive.remote_src()) {
        match offer_file(step, unarchive.src(), unarchive.decrypt()) {
            Ok(found) => (unarchive.archive, offer) = found,
            // The archive is often cleared away once it has been unpacked.
            Err(error) if unarchive.creates.is_some() => {
                let nothing = proto::Unarchive { dest: Some(String::new()), ..unarchive };
                let result =
                    host::run(step, proto::Task { module: Some(task::Module::Unarchive(nothing)) }, &offer).await?;
                return if result.is_skipped() { Ok(result) } else { Err(error.into()) };
            }
            Err(error) => return Err(error.into()),
        }
    }
    host::run(step, proto::Task { module: Some(task::Module::Unarchive(unarchive)) }, &offer).await
}

pub(super) async fn assemble(step: &Step<'_>, bound: &Bound) -> Performed {
    let mut assemble: proto::Assemble = bound.typed()?;
    let mut sources =
        Sources { step, copy: proto::Copy { decrypt: assemble.decrypt, ..Default::default() }, offer: Offer::new() };
    if !assemble.remote_src() {
        let (folder, found) = locate(step, "files", assemble.src())?;
        if !found.is_dir() {
            return Err(Error::new(format!("Source ({}) is not a directory", folder.display())).into());
        }
        sources.add_tree(&folder, false)?;
        assemble.entries = sources.copy.entries.into_iter().filter(|entry| !entry.path.contains('/')).collect();
    }
    write_content(step, task::Module::Assemble(assemble), &sources.offer).await
}

pub(super) async fn copy(step: &Step<'_>, bound: &Bound) -> Performed {
    let mut sources = Sources { step, copy: bound.typed()?, offer: Offer::new() };
    if let Some(text) = sources.copy.content.take() {
        let bytes = match bound.values.get("content") {
            Some(data @ (Value::Map(_) | Value::List(_))) => to_bytes(&json::dump(data, None, false)?).into_owned(),
            Some(Value::Bytes(bytes)) => bytes.to_vec(),
            _ => to_bytes(&text).into_owned(),
        };
        sources.copy.remote_src = None;
        sources.add_bytes(Path::new(""), 0o600, bytes)?;
    } else if !sources.copy.remote_src() {
        let src = sources.copy.src().to_owned();
        match locate(step, "files", &src)? {
            (path, file) if file.is_dir() => sources.add_tree(&path, !src.ends_with('/') && !src.ends_with("/."))?,
            (path, file) => sources.add_file(base_name(&path), &path, &file)?,
        }
    }
    sources.send().await
}

pub(super) async fn template(step: &Step<'_>, bound: &Bound) -> Performed {
    let template: proto::Template = bound.typed()?;
    let (path, file) = locate(step, "templates", template.src())?;
    let newline_sequence = template.newline_sequence().replace("\\r", "\r").replace("\\n", "\n");
    if !["\n", "\r", "\r\n"].contains(&&*newline_sequence) {
        return Err(Error::new(r"`newline_sequence` must be \n, \r or \r\n").into());
    }
    let options = FileOptions {
        trim_blocks: template.trim_blocks(),
        lstrip_blocks: template.lstrip_blocks(),
        newline_sequence,
        block_start: template.block_start_string().to_owned(),
        block_end: template.block_end_string().to_owned(),
        variable_start: template.variable_start_string().to_owned(),
        variable_end: template.variable_end_string().to_owned(),
        comment_start: template.comment_start_string().to_owned(),
        comment_end: template.comment_end_string().to_owned(),
    };
    let about: Map = [("template_destpath", template.dest())].into_iter().collect();
    let scope = step.scope_with(about);
    let bytes = encode(step.templar().render_file(&path, &options, &scope)?, template.output_encoding())?;

    let proto::Template { src, dest, force, backup, validate, follow, directory_mode, file_attributes, .. } = template;
    let copy = proto::Copy {
        src,
        dest,
        force,
        backup,
        validate,
        follow,
        directory_mode,
        file_attributes,
        ..Default::default()
    };
    let mut sources = Sources { step, copy, offer: Offer::new() };
    sources.add_bytes(base_name(&path), file.permissions().mode(), bytes)?;
    sources.send().await
}

fn encode(text: String, encoding: &str) -> Result<Vec<u8>> {
    let utf16 = |to_bytes: fn(u16) -> [u8; 2], text: &str| Some(text.encode_utf16().flat_map(to_bytes).collect());
    let label = encoding.to_ascii_lowercase().replace('_', "-");
    let bytes = match label.replace('-', "").as_str() {
        "utf8" => Some(to_bytes(&text).into_owned()),
        _ if has_escapes(&text) => None,
        "utf8sig" => Some(format!("\u{feff}{text}").into_bytes()),
        "utf16" => utf16(u16::to_le_bytes, &format!("\u{feff}{text}")),
        "utf16le" => utf16(u16::to_le_bytes, &text),
        "utf16be" => utf16(u16::to_be_bytes, &text),
        // The web's tables take these two for Windows-1252.
        "ascii" | "usascii" => text.is_ascii().then(|| text.into_bytes()),
        "latin1" | "iso88591" => text.chars().map(|character| u8::try_from(character).ok()).collect(),
        _ => {
            let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
            let (bytes, _, lossy) =
                known.ok_or_else(|| Error::new(format!("the encoding '{encoding}' is not supported")))?.encode(&text);
            (!lossy).then(|| bytes.into_owned())
        }
    };
    bytes.ok_or_else(|| Error::new(format!("the rendered text has a character that {encoding} lacks")))
}
