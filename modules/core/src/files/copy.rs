//! `copy`: a file or a tree, from the controller or from elsewhere on the host.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::{Change, Content, Write};
use hostwright_host::files::compare::same_content;
use hostwright_host::files::mode::Mode;
use hostwright_host::files::node::{self, Kind, Node};
use hostwright_host::files::{checksum, links};
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::{Context, Environment, Intent, expand};
use hostwright_ostext::{from_os, to_path};
use hostwright_proto as proto;
use proto::ChecksumAlgorithm::{Md5, Sha1, Sha256};
use proto::source_entry::Kind as Entry;

use super::pinned_copy;
use super::returned_diff::{self, Extent};
use crate::driver::healing::{self, Healing, Origin, PathWish, Pinnable, Want};
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    /// As the result shows it.
    dest: PathBuf,
    missing_folders: Vec<PathBuf>,
    /// Whether the task may make them.
    pub(super) makes_folders: bool,
    folders: Wanted,
    pub(super) items: Vec<Item>,
    is_tree: bool,
    /// The SHA-1 of a single file, unless nothing can come to see it.
    checksum: Option<String>,
}

/// One path at the destination.
pub(super) struct Item {
    pub(super) path: PathBuf,
    pub(super) source: Source,
    pub(super) old: Option<Node>,
    /// The file's content, or the link's target, is right already.
    pub(super) same: bool,
    /// The attributes for when it is made or written.
    fresh: Wanted,
    /// The attributes for when it is there already.
    kept: Wanted,
}

pub(super) enum Source {
    File(Content),
    Folder,
    Link(PathBuf),
}

impl Observed {
    fn tree(dest: PathBuf, missing_folders: Vec<PathBuf>, folders: Wanted, items: Vec<Item>) -> Self {
        Self { dest, missing_folders, makes_folders: true, folders, items, is_tree: true, checksum: None }
    }

    /// The one file, if the source is no tree.
    fn single(&self) -> Option<&Item> {
        self.items.first().filter(|_| !self.is_tree)
    }
}

impl Item {
    fn is_right(&self) -> bool {
        self.same && self.old.as_ref().is_some_and(|old| Change::adjust(&self.path, old, &self.kept).is_none())
    }

    /// Whether it is a file from the controller.
    fn is_offered(&self) -> bool {
        matches!(self.source, Source::File(Content::Blob(_)))
    }
}

/// What every item of one task is observed with.
struct Survey<'a> {
    task: &'a proto::Copy,
    context: &'a Context<'a>,
    files: Wanted,
    folders: Wanted,
    preserve: bool,
}

impl StateModule for proto::Copy {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::CopyResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let mut attributes = self.file_attributes.clone().unwrap_or_default();
        let preserves = |mode: &mut proto::Mode| matches!(mode.kind, Some(proto::mode::Kind::Preserve(_)));
        let preserve = attributes.mode.take_if(preserves).is_some();
        let files = Wanted::look_up(Some(&attributes))?;
        let folders = files.beside(Mode::given(self.directory_mode.as_ref())?);
        let survey = Survey { task: self, context, files, folders, preserve };
        if self.dest().is_empty() {
            refuse!("dest is empty");
        }
        let dest = expand::path(self.dest(), context.environment);
        match &self.entries[..] {
            entries if self.source_is_directory() => survey.tree(dest, entries),
            [proto::SourceEntry { path, mode, kind: Some(Entry::File(blob)) }] => {
                survey.file(dest, &to_path(path), Content::Blob(blob.clone()), *mode, Some(blob.sha1.clone()))
            }
            [] if self.remote_src() && self.src.is_some() => survey.remote(dest),
            _ => refuse!("the controller sent no source to copy"),
        }
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let force = self.force.unwrap_or(true);
        let mut changes = Vec::new();
        match seen.missing_folders.last() {
            Some(_) if seen.makes_folders => changes = Change::make_folders(&seen.missing_folders, &seen.folders),
            Some(folder) => {
                let msg = format!("Destination directory {} does not exist", folder.display());
                report.unmet.push(Failure::lacks_folder(folder, msg));
            }
            None => {}
        }
        let mut left_alone = !seen.items.is_empty();
        for item in &seen.items {
            let (path, old, wanted) = (item.path.clone(), item.old.clone(), item.fresh.clone());
            let adjusted = |node| Change::adjust(&item.path, node, &item.kept);
            let change = match (&item.source, &item.old) {
                (Source::File(_), Some(_)) if !force => continue,
                (Source::Folder, None) => Some(Change::MakeFolder { path, wanted }),
                (Source::Folder, Some(node)) if node.kind == Kind::Folder => adjusted(node),
                (Source::Folder, Some(node)) => refuse!("{} is a {}, not a directory", path.display(), node.state()),
                (_, Some(node)) if matches!(node.kind, Kind::Folder | Kind::Special) => {
                    refuse!("{} is not a regular file, refusing to replace it", path.display())
                }
                (_, Some(node)) if item.same => adjusted(node),
                (Source::Link(target), _) => {
                    Some(Change::MakeLink { path, target: target.clone(), hard: false, old, wanted })
                }
                (Source::File(content), _) => {
                    if let Some(actual) =
                        seen.checksum.as_ref().filter(|actual| !["", actual].contains(&self.checksum()))
                    {
                        refuse!("the source's checksum is {actual}, not the expected {}", self.checksum());
                    }
                    let (content, validate) = (content.clone(), self.validate.clone());
                    Some(Change::Write(Write { path, content, old, wanted, backup: self.backup(), validate }))
                }
            };
            left_alone = false;
            changes.extend(change);
        }
        if !left_alone {
            seen.folders.check_names(seen.items.iter().any(|item| item.same), &mut report.unmet)?;
            report.returns.checksum.clone_from(&seen.checksum);
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context)]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        report.returns.backup_file = change.apply(door)?.or(report.returns.backup_file.take());
        Ok(())
    }

    fn describe_failure(validator: &Output, returns: &mut Self::Returns) {
        returns.exit_status = Some(validator.rc);
        (returns.stdout, returns.stderr) = (Some(validator.stdout.clone()), Some(validator.stderr.clone()));
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        report.returned_diff = diff_to_return(seen, Extent::of(context), report.failed());
        if report.failed() {
            return;
        }
        let returns = &mut report.returns;
        let single = seen.single().filter(|_| returns.checksum.is_some());
        let offered = single.filter(|item| item.is_offered());
        if offered.is_some_and(|item| !item.same) && context.intent == Intent::Preview {
            // As in Ansible, nothing is said of a file that would be sent.
            returns.checksum = None;
            return;
        }
        returns.dest = Some(from_os(&seen.dest));
        if offered.is_some_and(|item| item.same) {
            returns.path.clone_from(&returns.dest);
        } else {
            returns.src = Some(self.src().into());
        }
        if single.is_some() || (self.remote_src() && seen.is_tree) {
            returns.info = node::info(&seen.dest);
        }
        returns.md5sum = match single.filter(|_| !context.link.is_unread()) {
            Some(Item { source: Source::File(Content::File(source)), .. }) => checksum::of_file(source, Md5).ok(),
            Some(Item { path, same: false, .. }) => checksum::of_file(path, Md5).ok(),
            _ => None,
        };
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let dest = expand::path(self.dest(), environment);
        let claimed = |path: PathBuf| expand::canonical(&if self.follow() { node::followed(&path) } else { path });
        if self.source_is_directory() {
            let claim = |entry: &proto::SourceEntry| match entry.kind {
                Some(Entry::Directory(_)) => Claim::Path(claimed(dest.join(to_path(&entry.path)))),
                _ => Claim::File(claimed(dest.join(to_path(&entry.path)))),
            };
            return self.entries.iter().map(claim).collect();
        }
        let path = claimed(single_target(self, dest));
        // Without `force`, the content is the host's own once the file exists.
        vec![if self.force.unwrap_or(true) { Claim::File(path) } else { Claim::Path(path) }]
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        let dest = expand::path(self.dest(), context.environment);
        Lock::on_path(&if self.source_is_directory() { dest } else { single_target(self, dest) })
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Copy {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn path_wish(&self) -> Option<PathWish<'_>> {
        let origin =
            if self.remote_src() { Origin::Host(self.src()) } else { Origin::Controller(pinned_copy::blobs(self)) };
        let want = Want::Copied { origin, overwrites: self.force.unwrap_or(true), is_tree: self.source_is_directory() };
        Some(PathWish { want, attributes: self.file_attributes.as_ref(), validate: self.validate.as_deref() })
    }

    fn rewrite(&self, content: Option<&[u8]>, context: &Context) -> Option<Result<Option<Vec<u8>>>> {
        Some(match content {
            Some(content) if self.force == Some(false) => Ok(Some(content.to_vec())),
            _ => pinned_copy::content(self, context).map(Some),
        })
    }

    fn source(&self, environment: &Environment) -> Option<healing::Source> {
        Some(if self.remote_src() {
            healing::Source::Path(expand::text(self.src(), environment))
        } else {
            healing::Source::Fixed
        })
    }

    fn pinned_form(&self, context: &Context) -> Option<Result<Vec<Pinnable>>> {
        Some(match pinned_copy::lasting_path(self.source(context.environment)) {
            Some(path) => {
                Ok(pinned_copy::following(&path, Self { src: Some(path.clone()), ..self.clone() }.into_task()))
            }
            None => pinned_copy::by_content(self, context),
        })
    }
}

/// Only a single file from the controller has a `diff`. The controller makes that of new content from what is shown.
fn diff_to_return(seen: &Observed, extent: Extent, failed: bool) -> Option<proto::Value> {
    match seen.single().filter(|item| item.is_offered()) {
        _ if extent == Extent::Nothing => None,
        None => returned_diff::none(),
        Some(Item { path, old: Some(old), same: true, kept, .. }) if extent == Extent::Whole && !failed => {
            let rows = Change::adjust(path, old, kept).map(|change| change.attribute_rows());
            returned_diff::properties(path, rows.unwrap_or_default())
        }
        Some(_) => None,
    }
}

/// Where a source that is no tree from the controller goes.
fn single_target(task: &proto::Copy, dest: PathBuf) -> PathBuf {
    let remote = task.src().rsplit('/').next().filter(|name| !matches!(*name, "." | "..")).unwrap_or_default();
    let name = task.entries.first().map_or(remote, |entry| &entry.path);
    if is_folder(&dest) { dest.join(to_path(name)) } else { dest }
}

fn ends_in_slash(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn is_folder(dest: &Path) -> bool {
    ends_in_slash(dest) || dest.is_dir()
}

impl Survey<'_> {
    fn file(
        &self,
        dest: PathBuf,
        name: &Path,
        content: Content,
        mode: u32,
        checksum: Option<String>,
    ) -> Result<Observed> {
        let makes_folders = ends_in_slash(&dest);
        let path = match makes_folders || foresight::is_folder(&dest, self.context) {
            true if name.as_os_str().is_empty() => refuse!("can not use content with a dir as dest"),
            true => dest.join(name),
            false => dest,
        };
        let wanted = self.file_wanted(mode);
        let item = self.item(path, Source::File(content), wanted.clone(), wanted)?;
        Ok(Observed {
            dest: item.path.clone(),
            missing_folders: node::missing_folders(node::parent(&item.path)),
            makes_folders,
            folders: self.folders.clone(),
            items: vec![item],
            is_tree: false,
            checksum,
        })
    }

    fn tree(&self, dest: PathBuf, entries: &[proto::SourceEntry]) -> Result<Observed> {
        let files = entries.iter().filter(|entry| matches!(entry.kind, Some(Entry::File(_))));
        let above_files: HashSet<&Path> = files.flat_map(|file| Path::new(&file.path).ancestors()).collect();
        let mut items = Vec::new();
        for entry in entries {
            let relative = &to_path(&entry.path);
            if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
                refuse!("the source entry '{}' leads out of the destination", entry.path);
            }
            let (source, fresh) = match &entry.kind {
                Some(Entry::File(blob)) => (Source::File(Content::Blob(blob.clone())), self.file_wanted(entry.mode)),
                Some(Entry::Link(target)) => (Source::Link(to_path(target)), self.files.beside(None)),
                _ => (Source::Folder, self.folders.clone()),
            };
            // Of the folders that exist, Ansible only touches those that get no files.
            let gets_files = matches!(source, Source::Folder) && above_files.contains(Path::new(&entry.path));
            let kept = if gets_files { Wanted::default() } else { fresh.clone() };
            items.push(self.item(dest.join(relative), source, fresh, kept)?);
        }
        Ok(Observed::tree(dest.join(""), node::missing_folders(&dest), self.folders.clone(), items))
    }

    fn remote(&self, dest: PathBuf) -> Result<Observed> {
        let src = expand::path(self.task.src(), self.context.environment);
        links::source(&src)?;
        let real = node::resolve(&src);
        foresight::note_content(&real, self.context);
        let name = Path::new(src.file_name().unwrap_or_default());
        match Node::at(&real)? {
            None => Err(Failure::lacks_file(&real, format!("Source {} not found", src.display()))),
            Some(node) if node.kind == Kind::Folder => {
                self.remote_tree(dest, if ends_in_slash(&src) { Path::new("") } else { name }, &real, &node)
            }
            Some(node) if node.kind == Kind::File => {
                let mut seen = self.file(dest, name, Content::File(real.clone()), node.mode, None)?;
                if !self.context.link.is_unread() || !seen.items.iter().all(Item::is_right) {
                    seen.checksum = Some(checksum::of_file(&real, Sha1).cannot("read", &src)?);
                }
                Ok(seen)
            }
            Some(_) => refuse!("Source {} is neither a file nor a directory", src.display()),
        }
    }

    /// As in Ansible, what is copied has its source's permissions, and `mode` is for the top folder alone.
    /// `directory_mode` is for that folder too, and those above it, if they are made.
    fn remote_tree(&self, dest: PathBuf, name: &Path, src: &Path, top: &Node) -> Result<Observed> {
        let root = dest.join(name);
        let shown = if dest.is_dir() { root.clone() } else { dest };
        let owned = self.files.beside(None);
        let like = |node: &Node| self.files.beside(Some(Mode::Bits(node.mode)));
        let mut folders = owned.clone();
        let (mut fresh, mut kept) = (like(top), owned.clone());
        if let Some(mode) = &self.files.mode {
            let changed = if shown == root { vec![&mut fresh, &mut kept] } else { vec![&mut folders] };
            changed.into_iter().for_each(|wanted| wanted.mode = Some(mode.clone()));
        }
        if let Some(mode) = self.folders.mode.as_ref().filter(|_| !self.context.link.is_before_2_22()) {
            folders.mode = Some(mode.clone());
            if shown == root {
                // A later run must not undo it.
                (fresh.mode, kept.mode) = (Some(mode.clone()), None);
            }
        }
        let root: PathBuf = root.components().collect();
        let mut items = vec![self.item(root.clone(), Source::Folder, fresh, kept)?];
        let mut roots = vec![(src.to_owned(), root.clone(), 0)];
        while let Some((src, dest, depth)) = roots.pop() {
            node::walk(&src, |mut path, mut node| {
                let dest = dest.join(path.strip_prefix(&src).unwrap_or(&path));
                if node.kind == Kind::Link && self.task.local_follow() && path.exists() {
                    links::source(&path)?;
                    path = node::resolve(&path);
                    node = Node::at(&path)?.unwrap_or(node);
                    if node.kind == Kind::Folder && depth >= 8 {
                        refuse!("the links under {} lead round in a circle, or more than 8 deep", src.display());
                    }
                    if node.kind == Kind::Folder {
                        roots.push((path.clone(), dest.clone(), depth + 1));
                    }
                }
                let source = match (node.kind, &node.target) {
                    (_, Some(target)) => Source::Link(target.clone()),
                    (Kind::Folder, _) => Source::Folder,
                    (Kind::File, _) => Source::File(Content::File(path)),
                    _ => refuse!("cannot copy {}: it is a device, a pipe or a socket", path.display()),
                };
                items.push(self.item(dest, source, like(&node), owned.clone())?);
                Ok(())
            })?;
        }
        Ok(Observed::tree(shown, node::missing_folders(node::parent(&root)), folders, items))
    }

    fn file_wanted(&self, source_mode: u32) -> Wanted {
        let mut wanted = self.files.clone();
        if self.preserve {
            wanted.mode = Some(Mode::Bits(source_mode & 0o7777));
        }
        wanted
    }

    fn item(&self, path: PathBuf, source: Source, fresh: Wanted, kept: Wanted) -> Result<Item> {
        let path = match source {
            Source::File(_) if self.task.follow() => links::followed(&path)?,
            Source::Folder => links::followed(&path)?,
            _ => path,
        };
        let old = fresh.observe(&path, self.context)?;
        let same = match (&source, &old) {
            (Source::File(content), Some(old)) if old.kind == Kind::File && self.task.force.unwrap_or(true) => {
                holds(&path, old, content)?
            }
            (Source::Link(target), Some(old)) => old.target.as_ref() == Some(target),
            _ => false,
        };
        Ok(Item { path, source, old, same, fresh, kept })
    }
}

fn holds(path: &Path, node: &Node, content: &Content) -> Result<bool> {
    let hash = |path: &Path| checksum::of_file(path, Sha256).cannot("read", path);
    // The kernel's own files have no true size.
    let may_match = |size: u64| size == node.size || [size, node.size].iter().any(|size| matches!(size, 0 | 4096));
    Ok(match content {
        Content::Blob(blob) => may_match(blob.size) && hash(path)? == checksum::hex(&blob.sha256),
        Content::File(source) => {
            may_match(source.metadata().cannot("look at", source)?.len()) && same_content(path, source)?
        }
        Content::Bytes(bytes) => node::read(path, bytes.len() as u64).is_ok_and(|found| found == *bytes),
    })
}
