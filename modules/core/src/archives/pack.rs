//! `archive`. The new archive is built aside, and replaces the old one only if it differs.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::files::links::{self, Place};
use hostwright_host::files::node::{self, Kind, Node};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::step::spelt;
use hostwright_host::{Context, Environment, expand};
use hostwright_ostext::{from_os, to_path};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use proto::archive::Format;

use super::zip;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    dest: PathBuf,
    old: Option<Node>,
    wanted: Wanted,
    /// Each one's path, name in the archive, and kind. Folders come before what they hold.
    items: Vec<(PathBuf, PathBuf, Node)>,
    /// None if there is nothing to pack, or the old archive is the same.
    fresh: Option<Scratch>,
    folder_exists: bool,
    returns: proto::ArchiveResult,
}

pub enum Change {
    File(Box<FileChange>),
    RemoveSources(Vec<(PathBuf, Kind)>),
}

impl StateModule for proto::Archive {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::ArchiveResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let (paths, excluded) = (expanded(&self.path, context), expanded(&self.exclude_path, context));
        let mut chosen: Vec<&PathBuf> = paths.iter().filter(|path| !excluded.contains(path)).collect();
        chosen.sort();
        chosen.dedup();
        let has_pattern = self.path.iter().any(|path| path.contains(['*', '?']));
        let is_single = matches!(chosen[..], [one] if !one.is_dir()) && !has_pattern && !self.force_archive();
        let dest = match (&self.dest, &chosen[..]) {
            (_, []) => refuse!("Error, no source paths were found"),
            (Some(dest), _) => expand::path(dest, context.environment),
            (None, [one]) if is_single => format!("{}.{}", one.display(), extension(self.format())).into(),
            (None, _) => refuse!("Error, must specify \"dest\" when archiving multiple files or trees"),
        };
        let is_dest = |path: &Path| {
            path.file_name() == dest.file_name()
                && node::resolve(node::parent(path)) == node::resolve(node::parent(&dest))
        };
        if !has_pattern && chosen.iter().all(|path| is_dest(path)) {
            refuse!("dest is the file that is to be packed: name another");
        }
        // A folder that ends in `/` gives its contents.
        let base = |path: &Path| {
            if path.as_os_str().as_bytes().ends_with(b"/") { path.to_owned() } else { node::parent(path).to_owned() }
        };
        let first = base(chosen[0]);
        let root =
            first.ancestors().find(|folder| chosen.iter().all(|path| base(path).starts_with(folder))).unwrap_or(&first);

        let (mut items, mut missing) = (Vec::new(), Vec::new());
        for path in &chosen {
            if self.remove() {
                links::check(if path.is_dir() { path } else { node::parent(path) })?;
            }
            let is_packed_as_link = path.is_symlink() && !path.is_dir() && !is_single;
            links::source(if is_packed_as_link { node::parent(path) } else { path })?;
            match Node::at(path)? {
                None => missing.push((*path).clone()),
                // With the `/`, a link to a folder is followed.
                Some(_) if path.is_dir() => node::walk(&path.join(""), |path, node| {
                    items.push((path, node));
                    Ok(())
                })?,
                Some(top) => items.push(((*path).clone(), top)),
            }
        }
        let named = items
            .into_iter()
            .map(|(path, node)| (path.clone(), path.strip_prefix(root).unwrap_or(&path).to_owned(), node));
        let is_left_out = |name: &Path| self.exclusion_patterns.iter().any(|pattern| fnmatch(pattern, &from_os(name)));
        let mut items: Vec<_> = named.filter(|(path, name, _)| !is_dest(path) && !is_left_out(name)).collect();
        items.sort_by(|a, b| a.0.cmp(&b.0));
        items.dedup_by(|a, b| a.0 == b.0);

        for path in &chosen {
            foresight::note_content(path, context);
        }
        let wanted = Wanted::look_up(self.file_attributes.as_ref())?;
        let (old, folder_exists) = (wanted.observe(&dest, context)?, node::parent(&dest).is_dir());
        // The folders that `remove` had to leave must not take the place of what it packed.
        let is_done = self.remove() && old.is_some() && items.iter().all(|(.., node)| node.kind == Kind::Folder);
        let has_sources = !is_done && chosen.iter().any(|path| !missing.contains(path) && !is_dest(path));
        items.retain(|_| has_sources);
        let built =
            (has_sources && folder_exists).then(|| build(self, is_single, root, &items, &dest, context)).transpose()?;
        let is_same = built.as_ref().map(|built| built.equals(&dest, old.as_ref())).transpose()?.unwrap_or(true);
        let state = if !has_sources && old.is_none() {
            "absent"
        } else if has_sources && !missing.is_empty() {
            "incomplete"
        } else if is_single && !matches!(self.format(), Format::Tar | Format::Zip) {
            "compress"
        } else {
            "archive"
        };
        let shown = |paths: &[PathBuf]| paths.iter().map(from_os).collect();
        let returns = proto::ArchiveResult {
            dest: Some(from_os(&dest)),
            dest_state: Some(state.into()),
            archived: items.iter().map(|(path, ..)| from_os(path)).collect(),
            arcroot: Some(from_os(root.join(""))),
            missing: shown(&missing),
            expanded_paths: shown(&paths),
            expanded_exclude_paths: shown(&excluded),
            info: None,
        };
        Ok(Observed { fresh: built.filter(|_| !is_same), dest, old, wanted, items, folder_exists, returns })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        report.returns = seen.returns.clone();
        if !seen.folder_exists {
            let folder = node::parent(&seen.dest);
            report.unmet.push(Failure::lacks_folder(
                folder,
                format!("Destination directory {} does not exist", folder.display()),
            ));
        }
        seen.wanted.check_names(false, &mut report.unmet)?;
        let written = match &seen.fresh {
            Some(content) => Some(content.replace(&seen.dest, seen.old.as_ref(), &seen.wanted, false)?),
            None => seen.old.as_ref().and_then(|old| FileChange::adjust(&seen.dest, old, &seen.wanted)),
        };
        let mut changes = Vec::from_iter(written.map(|change| Change::File(change.into())));
        if self.remove() && !seen.items.is_empty() {
            let tops =
                seen.returns.expanded_paths.iter().filter(|path| !seen.returns.expanded_exclude_paths.contains(path));
            let sources = seen.items.iter().map(|(path, _, node)| (path.clone(), node.kind));
            changes.push(Change::RemoveSources(tops.map(|top| (top.into(), Kind::Folder)).chain(sources).collect()));
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, _: &Context) -> Vec<Effect> {
        match change {
            Change::File(change) => vec![change.effect_without_diff()],
            Change::RemoveSources(_) => seen.items.iter().map(|(path, ..)| Effect::delete(claim::file(path))).collect(),
        }
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(change) => change.apply(door).map(drop),
            // A folder stays if it holds anything that is not in the archive.
            Change::RemoveSources(sources) => {
                sources.iter().rev().try_for_each(|(path, kind)| match (kind, Place::of(path)) {
                    (Kind::Folder, place) => place.map(|place| drop(door.remove_empty_folder(place.path()))).or(Ok(())),
                    (_, place) => door.remove_file(place?.path()).map(drop).cannot("remove", path),
                })
            }
        }
    }

    fn describe(&self, seen: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        report.returns.info = node::info(&seen.dest);
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let mut paths = Vec::from_iter(self.dest.iter().map(|dest| expand::claimed(dest, environment)));
        if self.remove() {
            let sources = self.path.iter().flat_map(|pattern| expand::glob(".".as_ref(), pattern));
            paths.extend(sources.map(|path| expand::canonical(&path)));
        }
        paths.into_iter().map(Claim::File).collect()
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        let without_dest = self.path.first().filter(|_| self.dest.is_none());
        self.dest.iter().chain(without_dest).flat_map(|path| Lock::on_argument(path, context)).collect()
    }
}

impl Healable for proto::Archive {
    fn healing(&self) -> Healing {
        Healing::Uncovered("an archive is a snapshot")
    }
}

fn expanded(patterns: &[String], context: &Context) -> Vec<PathBuf> {
    let paths = patterns.iter().map(|pattern| expand::text(pattern, context.environment));
    paths
        .flat_map(
            |path| if path.contains(['*', '?']) { expand::glob(".".as_ref(), &path) } else { vec![to_path(&path)] },
        )
        .collect()
}

fn extension(format: Format) -> String {
    spelt(format.as_str_name())
}

fn build(
    task: &proto::Archive,
    is_single: bool,
    root: &Path,
    items: &[(PathBuf, PathBuf, Node)],
    dest: &Path,
    context: &Context,
) -> Result<Scratch> {
    let compressor = match task.format() {
        Format::Zip => return Scratch::filled(node::parent(dest), "the archive", |into| zip::write(items, into)),
        Format::Tar => None,
        Format::Bz2 => Some("bzip2"),
        Format::Xz => Some("xz"),
        Format::Zstd => Some("zstd"),
        Format::Gz | Format::Unspecified => Some("gzip -n"),
    };
    let content = Scratch::near(node::parent(dest))?;
    if let (Some(compressor), [(path, ..)], true) = (compressor, items, is_single) {
        let script = format!(r#"exec {compressor} <"$0" >"$1""#);
        Program::tool("sh", context)?.args(["-c", &script]).arg(path).arg(content.path()).check()?;
        return Ok(content);
    }
    let names = items.iter().flat_map(|(_, name, _)| [name.as_os_str().as_bytes(), b"\0"]).collect::<Vec<_>>().concat();
    let tar = Program::tool("tar", context)?.env("TAR_OPTIONS", "").args([
        "--create",
        "--format=gnu",
        "--no-recursion",
        "-f",
    ]);
    let tar = tar.arg(content.path()).args(compressor.map(|program| format!("--use-compress-program={program}")));
    let output =
        tar.arg("-C").arg(root).args(["--null", "--verbatim-files-from", "--files-from=-"]).input(names).run()?;
    // 1 is for a file that changed while it was read, as a log does.
    if output.rc != 0 && (output.rc != 1 || task.remove()) {
        refuse!("tar failed: {}", output.complaint());
    }
    Ok(content)
}
