//! `copy`, `template`, `unarchive` and `assemble`: describes content on the controller by hash, and offers it to the host.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use hostwright_catalog::Bound;
use hostwright_common::file_version::FileVersion;
use hostwright_common::paths::cannot;
use hostwright_engine::{
    Action, Context, Execution, Forecast, Performed, Request, Status, Stop, TaskResult, diff_to_value,
};
use hostwright_lang::mask::Secrecy;
use hostwright_lang::{AnsibleVersion, Error, FileOptions, Map, Result, Value, find_file, json, vault};
use hostwright_ostext::{Encoding, from_bytes, from_os, to_bytes};
use hostwright_proto::{self as proto, Blob, SourceEntry, source_entry, task};
use hostwright_transport::{Content, Offer};

/// In bytes. A plain file up to this size may share lines with an encrypted one, and is read to tell them apart.
const LARGEST_SETTINGS: u64 = 64 << 10;

type Hashes = HashMap<FileVersion, Arc<OnceLock<Result<Blob>>>>;

/// A large file is read once, and not once for each host.
fn hash_of(path: &Path, file: &Metadata) -> Result<Blob> {
    static KNOWN: LazyLock<Mutex<Hashes>> = LazyLock::new(Mutex::default);
    let hash = || Content::File(path.to_owned()).blob().map_err(cannot("read", path));
    let Some(version) = FileVersion::of(file) else { return hash() };
    let slot = KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(version).or_default().clone();
    slot.get_or_init(hash).clone()
}

/// A `Copy` under construction.
struct Sources<'a> {
    context: &'a Context<'a>,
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
        hostwright_lang::files_read::note(path);
        let (mode, mut start) = (file.permissions().mode(), Vec::new());
        fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).map_err(cannot("read", path))?;
        let secrets = &self.context.templar().options().secrets;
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
        let blob = hash_of(path, file)?;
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

    fn into_request(self) -> Request {
        Request::new(task::Module::Copy(self.copy), self.offer)
    }
}

pub(crate) struct Copy;

impl Action for Copy {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        copy(context, bound).map(Some)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            let given: proto::Copy = bound.typed()?;
            let mut result = write_content(context, copy(context, bound)?).await?;
            if given.content.is_some() || !given.remote_src() {
                list_diffs(&mut result, || Some(locate(context, "files", given.src.as_ref()?).ok()?.0));
            } else if result.status == Status::Ok && given.force() && !result.values.contains_key("checksum") {
                // A tree on the host has no checksums, and says so.
                result.values.extend([("checksum", Value::Null), ("md5sum", Value::Null)]);
            }
            Ok(result)
        })
    }
}

pub(crate) struct Template;

impl Action for Template {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        template(context, bound).map(Some)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            let find = || locate(context, "templates", bound.typed::<proto::Template>()?.src());
            let request = match template(context, bound) {
                Ok(request) => request,
                // As a result and not a stop, a missing template is open to `failed_when` and `until`.
                Err(error) if context.version() >= AnsibleVersion::V2_22 && find().is_err() => {
                    return Ok(Stop::Failed(error).into());
                }
                Err(error) => return Err(error.into()),
            };
            let mut result = write_content(context, request).await?;
            list_diffs(&mut result, || Some(find().ok()?.0));
            Ok(result)
        })
    }
}

/// The `diff` of a file that is sent is a list, whose entry has the source as its new side.
fn list_diffs(result: &mut TaskResult, source: impl Fn() -> Option<PathBuf>) {
    let was_left_alone = result.status == Status::Ok && !result.changed && !result.values.contains_key("checksum");
    if result.returned_diff.is_some() || was_left_alone {
        return;
    }
    let of_content = result.diffs.iter().filter(|diff| !diff.after_header.is_empty());
    let entries = of_content.map(|diff| {
        let after_header = source().map_or_else(|| diff.after_header.clone(), from_os);
        diff_to_value(&proto::Diff { after_header, ..diff.clone() })
    });
    result.returned_diff = Some(Value::list(entries));
}

pub(crate) struct Assemble;

impl Action for Assemble {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        assemble(context, bound).map(Some)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move { write_content(context, assemble(context, bound)?).await })
    }

    fn foresee(&self, _: &Context, _: &Bound) -> Option<Forecast> {
        None
    }
}

pub(crate) struct Unarchive;

impl Action for Unarchive {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        unarchive(context, bound).map(Some)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            let error = match unarchive(context, bound) {
                Ok(request) => return context.run(request).await,
                Err(error) => error,
            };
            let given: proto::Unarchive = bound.typed()?;
            if given.creates.is_none() {
                return Err(error.into());
            }
            // The archive is often cleared away once it has been unpacked.
            let nothing = proto::Unarchive { dest: Some(String::new()), ..given };
            let result = context.run(Request::new(task::Module::Unarchive(nothing), Offer::new())).await?;
            if result.is_skipped() { Ok(result) } else { Err(error.into()) }
        })
    }

    fn foresee(&self, _: &Context, _: &Bound) -> Option<Forecast> {
        None
    }
}

/// The checksums of a file that holds a secret are secrets too, since a guess can be tried against them.
async fn write_content(context: &Context<'_>, request: Request) -> Performed {
    let offer = request.offer.clone();
    let result = context.run(request).await?;
    let screen = context.screen();
    let holds_secret = |content: &Content| matches!(content, Content::Memory(bytes) if screen.has_secret(bytes));
    if offer.values().any(holds_secret) {
        let checksums = ["checksum", "md5sum"].into_iter().filter_map(|name| result.values.get(name)?.as_str());
        checksums.for_each(|checksum| screen.hide_decrypted(checksum));
    }
    Ok(result)
}

fn locate(context: &Context, subfolder: &str, src: &str) -> Result<(PathBuf, Metadata)> {
    if src.is_empty() {
        return Err(Error::new("`src` is empty"));
    }
    let path = hostwright_common::paths::absolute(&find_file(&context.search_path(), subfolder, src)?);
    let file = path.metadata().map_err(cannot("read", &path))?;
    Ok((path, file))
}

fn base_name(path: &Path) -> &Path {
    Path::new(path.file_name().unwrap_or_default())
}

/// One file of the project, as `copy` would find it and offer it.
pub(crate) fn offer_file(context: &Context, src: &str, decrypt: bool) -> Result<(Option<Blob>, Offer)> {
    let copy = proto::Copy { decrypt: Some(decrypt), ..Default::default() };
    let (mut sources, (path, file)) = (Sources { context, copy, offer: Offer::new() }, locate(context, "files", src)?);
    sources.add_file(base_name(&path), &path, &file)?;
    let blob = sources.copy.entries.pop().and_then(|entry| match entry.kind {
        Some(source_entry::Kind::File(blob)) => Some(blob),
        _ => None,
    });
    Ok((blob, sources.offer))
}

fn unarchive(context: &Context, bound: &Bound) -> Result<Request> {
    let (mut unarchive, mut offer) = (bound.typed::<proto::Unarchive>()?, Offer::new());
    if unarchive.copy.unwrap_or(!unarchive.remote_src()) {
        (unarchive.archive, offer) = offer_file(context, unarchive.src(), unarchive.decrypt())?;
    }
    Ok(Request::new(task::Module::Unarchive(unarchive), offer))
}

fn assemble(context: &Context, bound: &Bound) -> Result<Request> {
    let mut assemble: proto::Assemble = bound.typed()?;
    let mut sources =
        Sources { context, copy: proto::Copy { decrypt: assemble.decrypt, ..Default::default() }, offer: Offer::new() };
    if !assemble.remote_src() {
        let (folder, found) = locate(context, "files", assemble.src())?;
        if !found.is_dir() {
            return Err(Error::new(format!("Source ({}) is not a directory", folder.display())));
        }
        sources.add_tree(&folder, false)?;
        assemble.entries = sources.copy.entries.into_iter().filter(|entry| !entry.path.contains('/')).collect();
    }
    Ok(Request::new(task::Module::Assemble(assemble), sources.offer))
}

fn copy(context: &Context, bound: &Bound) -> Result<Request> {
    let mut sources = Sources { context, copy: bound.typed()?, offer: Offer::new() };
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
        match locate(context, "files", &src)? {
            (path, file) if file.is_dir() => sources.add_tree(&path, !src.ends_with('/') && !src.ends_with("/."))?,
            (path, file) => sources.add_file(base_name(&path), &path, &file)?,
        }
    }
    Ok(sources.into_request())
}

fn template(context: &Context, bound: &Bound) -> Result<Request> {
    let template: proto::Template = bound.typed()?;
    let (path, file) = locate(context, "templates", template.src())?;
    let newline_sequence = template.newline_sequence().replace("\\r", "\r").replace("\\n", "\n");
    if !["\n", "\r", "\r\n"].contains(&&*newline_sequence) {
        return Err(Error::new(r"`newline_sequence` must be \n, \r or \r\n"));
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
        ..FileOptions::default()
    };
    let about: Map = [("template_destpath", template.dest())].into_iter().collect();
    let scope = context.scope_with(about);
    let bytes = encode(&context.templar().render_file(&path, &options, &scope)?, template.output_encoding())?;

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
    let mut sources = Sources { context, copy, offer: Offer::new() };
    sources.add_bytes(base_name(&path), file.permissions().mode(), bytes)?;
    Ok(sources.into_request())
}

fn encode(text: &str, name: &str) -> Result<Vec<u8>> {
    let encoding =
        Encoding::named(name).ok_or_else(|| Error::unsupported(format!("the encoding '{name}' is not supported")))?;
    encoding.encode(text).ok_or_else(|| Error::new(format!("the rendered text has a character that {name} lacks")))
}
