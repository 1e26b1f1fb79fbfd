//! `unarchive`. Every member's way is checked before any is written.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use hostwright_host::claim::{self, Claim};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together, summary};
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::files::scratch::Scratch;
use hostwright_host::files::{links, node};
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;

use super::{Member, inflate, tar, zip};
use crate::driver::healing::{Healing, Source};
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::net::download;

/// By their first bytes, with Ansible's names.
const KINDS: [(&[u8], &str); 5] = [
    (b"PK", ZIP),
    (b"\x1f\x8b", GZIP),
    (b"BZh", "TarBzipArchive"),
    (b"\xfd7zXZ", "TarXzArchive"),
    (b"\x28\xb5\x2f\xfd", "TarZstdArchive"),
];
const ZIP: &str = "ZipArchive";
const GZIP: &str = "TgzArchive";

pub enum Observed {
    Needless(String),
    /// Something that an earlier task may make.
    Missing(Failure),
    Opened(Box<Opened>),
}

pub struct Opened {
    job: Job,
    members: Vec<Member>,
    differs: bool,
    /// For the paths that lack the task's attributes as they are.
    adjustments: Vec<FileChange>,
    _copy: Option<Scratch>,
}

#[derive(Clone)]
pub struct Job {
    archive: PathBuf,
    dest: PathBuf,
    kind: &'static str,
    wanted: Wanted,
    /// What gets the task's attributes.
    paths: BTreeSet<PathBuf>,
}

pub enum Change {
    Extract(Job),
    SetAttributes(Job),
}

impl StateModule for proto::Unarchive {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::UnarchiveResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let [src, dest, creates] =
            [self.src(), self.dest(), self.creates()].map(|path| expand::path(path, context.environment));
        let is_unfinished = unfinished_mark(self, &dest).exists();
        if self.creates.is_some() {
            foresight::note_read(claim::node(&creates), context);
        }
        if self.creates.is_some() && creates.exists() && !is_unfinished {
            return Ok(Observed::Needless(format!("skipped, since {} exists", creates.display())));
        } else if !dest.is_dir() {
            let msg = format!("dest '{}' must be an existing dir", dest.display());
            return Ok(Observed::Missing(Failure::lacks_folder(dest, msg)));
        }
        let dest = links::resolved(&dest)?;
        let mut copy = match &self.archive {
            Some(blob) => Some(Scratch::filled(&dest, self.src(), |into| context.link.fetch(blob, into))?),
            None if download::is_url(self.src()) => {
                let mut copy = Scratch::near(&dest)?;
                download::download_verifying(self.src(), self.validate_certs.unwrap_or(true), &mut copy.0, context)?;
                Some(copy)
            }
            None if links::source(&src)?.is_none() => {
                let msg = format!("Source '{}' does not exist", src.display());
                return Ok(Observed::Missing(Failure::lacks_file(src, msg)));
            }
            None => {
                foresight::note_content(&src, context);
                None
            }
        };
        let mut archive = copy.as_ref().map_or_else(|| node::resolve(&src), Scratch::path);
        let mut start = Vec::new();
        if !archive.is_file()
            || File::open(&archive).and_then(|file| file.take(8).read_to_end(&mut start)).cannot("read", &src)? == 0
        {
            refuse!("Invalid archive '{}': it is empty, or not a file", src.display());
        }
        let kind = KINDS.iter().find(|(magic, _)| start.starts_with(magic)).map_or("TarArchive", |(_, kind)| kind);
        if kind == GZIP
            && let Some(plain) = inflate::plain_copy(self, &archive)
        {
            archive = plain.path();
            copy = Some(plain);
        }
        let members = match kind {
            ZIP => zip::survey(self, &archive, &dest)?,
            _ => {
                let mut members = tar::list(self, &archive, &dest, context)?;
                tar::compare(self, &mut members, &archive, &dest, context)?;
                members
            }
        };
        let paths = places(&members, &dest).map_err(|name| {
            format!(
                "the archive's member {} would be written outside {}: nothing was unpacked",
                name.display(),
                dest.display()
            )
        })?;
        let wanted = Wanted::look_up(self.file_attributes.as_ref())?;
        let job = Job { archive, dest, kind, wanted, paths };
        let differs = is_unfinished || members.iter().any(|member| member.differs);
        let adjustments = job.adjustments(context)?;
        Ok(Observed::Opened(Box::new(Opened { job, members, differs, adjustments, _copy: copy })))
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let opened = match seen {
            Observed::Opened(opened) => opened,
            Observed::Needless(why) => {
                report.skip(why);
                return Ok(Vec::new());
            }
            Observed::Missing(what) => {
                report.unmet.push(what.clone());
                return Ok(Vec::new());
            }
        };
        let Opened { job, members, differs, adjustments, .. } = &**opened;
        job.wanted.check_names(false, &mut report.unmet)?;
        let names =
            members.iter().map(|member| hostwright_ostext::from_os(&member.name).trim_start_matches('/').to_owned());
        report.returns.files =
            self.list_files().then(|| proto::TextList { items: names.filter(|name| !name.is_empty()).collect() });
        report.returns.handler = Some(job.kind.into());
        let extract = differs.then(|| Change::Extract(job.clone()));
        Ok(extract
            .into_iter()
            .chain((*differs || !adjustments.is_empty()).then(|| Change::SetAttributes(job.clone())))
            .collect())
    }

    fn effects(&self, change: &Change, seen: &Observed, _: &Context) -> Vec<Effect> {
        match (change, seen) {
            (Change::Extract(job), Observed::Opened(opened)) => {
                let line = format!("{} paths are unpacked in {}", job.paths.len(), job.dest.display());
                shown_together(opened.extraction_effects(), summary(line))
            }
            (Change::SetAttributes(_), Observed::Opened(opened)) if !opened.differs => {
                opened.adjustments.iter().map(FileChange::effect_without_diff).collect()
            }
            // They go to the paths that have just been unpacked.
            _ => Vec::new(),
        }
    }

    /// A member that is the same is written again too, and loses what the archive does not have, such as its ACL.
    fn at_stake(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        let Change::Extract(job) = change else { return Vec::new() };
        let existing = job.paths.iter().filter(|path| path.symlink_metadata().is_ok());
        existing.map(|path| Stake::path(path, Reach::Attributes)).collect()
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Extract(job) => {
                let mark = unfinished_mark(self, &job.dest);
                // A user who cannot write to `dest` itself may still unpack into its folders.
                let _ = door.create_file(&mark, 0o666);
                let extract = if job.kind == ZIP { zip::extract } else { tar::extract };
                let extracted = extract(self, &job.archive, &job.dest, door);
                if extracted.is_ok() || self.creates.is_none() {
                    let _ = door.remove_mark(mark);
                }
                let Output { rc, stdout, stderr } = extracted?;
                report.returns.extract_results =
                    Some(proto::Extraction { rc: Some(rc), out: Some(stdout), err: Some(stderr) });
                Ok(())
            }
            Change::SetAttributes(job) => {
                job.adjustments(door)?.iter().rev().try_for_each(|change| change.apply(door).map(drop))
            }
        }
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if let Observed::Opened(opened) = seen {
            report.returns.src = Some(download::without_credentials(self.src()));
            report.returns.dest = Some(expand::text(self.dest(), context.environment));
            report.returns.info = node::info(&opened.job.dest);
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        vec![Claim::File(expand::claimed_through_link(self.dest(), environment))]
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        [self.dest(), self.creates()].into_iter().flat_map(|path| Lock::on_argument(path, context)).collect()
    }
}

impl Healable for proto::Unarchive {
    fn healing(&self) -> Healing {
        Healing::Uncovered("an archive's files are not pinned")
    }

    fn source(&self, environment: &Environment) -> Option<Source> {
        Some(if download::is_url(self.src()) {
            Source::Server
        } else if self.remote_src() || self.copy == Some(false) {
            Source::Path(expand::text(self.src(), environment))
        } else {
            Source::Fixed
        })
    }
}

/// It is there while the archive is unpacked, so that `creates` does not take half of the work for all.
fn unfinished_mark(task: &proto::Unarchive, dest: &Path) -> PathBuf {
    let task_name = task.creates.as_deref().unwrap_or(task.src());
    let hash = hostwright_host::files::checksum::of_bytes(task_name.as_bytes(), proto::ChecksumAlgorithm::Sha256);
    dest.join(format!("{}{hash:.16}-unpacking~", hostwright_host::files::draft::TEMPORARY))
}

impl Opened {
    /// A new folder stands for all that comes to be in it.
    fn extraction_effects(&self) -> Vec<Effect> {
        let Job { dest, paths, .. } = &self.job;
        let differing = self.members.iter().filter(|member| member.differs);
        let differing: HashSet<PathBuf> = differing.map(|member| dest.join(inside(&member.name))).collect();
        let adjusted: HashSet<&Path> = self.adjustments.iter().map(FileChange::path).collect();
        let (mut effects, mut last_new) = (Vec::new(), None::<&Path>);
        for path in paths {
            if last_new.is_some_and(|new| path.starts_with(new)) {
                continue;
            }
            match path.symlink_metadata() {
                Ok(found) if !found.is_dir() && differing.contains(path) => {
                    effects.push(Effect::update(claim::file(path)))
                }
                Ok(_) if differing.contains(path) || adjusted.contains(path.as_path()) => {
                    effects.push(Effect::update(claim::node(path)))
                }
                Ok(_) => {}
                Err(_) => {
                    // An archive need not list the folders on a member's way.
                    let missing = node::missing_folders(node::parent(path));
                    let topmost = path.ancestors().nth(missing.len()).unwrap_or(path);
                    effects.push(Effect::create(claim::file(topmost)));
                    last_new = Some(topmost);
                }
            }
        }
        if effects.is_empty() {
            effects.push(Effect::update(claim::node(dest)));
        }
        effects
    }
}

impl Job {
    /// A path that a link has taken outside, which only unpacking could have done, is left alone.
    fn adjustments(&self, context: &Context) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        for path in self
            .paths
            .iter()
            .filter(|path| **path == self.dest || node::resolve(node::parent(path)).starts_with(&self.dest))
        {
            changes.extend(
                self.wanted.observe(path, context)?.and_then(|node| FileChange::adjust(path, &node, &self.wanted)),
            );
        }
        Ok(changes)
    }
}

fn inside(name: &Path) -> PathBuf {
    name.components().filter(|part| !matches!(part, Component::RootDir | Component::CurDir)).collect()
}

/// Where the members go, with the top folders that they imply. The error is a member that would leave `dest`:
/// by `..`, through a link in the archive, or through one that is there already.
fn places(members: &[Member], dest: &Path) -> std::result::Result<BTreeSet<PathBuf>, PathBuf> {
    // A hard link may be another name for a symbolic one.
    let links = members.iter().filter(|member| member.is_link || member.same_as.is_some());
    let links: HashSet<PathBuf> = links.map(|member| inside(&member.name)).collect();
    let (mut paths, mut safe_folders) = (BTreeSet::new(), HashSet::new());
    for member in members {
        for name in member.same_as.iter().chain([&member.name]).map(|name| inside(name)) {
            let folder = name.parent().unwrap_or(&name).to_owned();
            let is_safe = || {
                !folder.ancestors().any(|above| links.contains(above))
                    && node::resolve(&dest.join(&folder)).starts_with(dest)
            };
            if name.components().any(|part| part == Component::ParentDir)
                || !(safe_folders.contains(&folder) || is_safe())
            {
                return Err(member.name.clone());
            }
            safe_folders.insert(folder);
        }
        let name = inside(&member.name);
        paths.extend(name.iter().take(1).map(|top| dest.join(top)).chain([dest.join(&name).components().collect()]));
    }
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_goes_through_a_hard_link() {
        let link = Member { name: "a".into(), same_as: Some("there".into()), ..Member::default() };
        let below = Member { name: "a/x".into(), ..Member::default() };
        assert_eq!(places(&[link, below], "/no/such".as_ref()), Err("a/x".into()));
    }
}
