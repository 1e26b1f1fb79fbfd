//! Which of the things that a baseline's tasks once did are no longer wanted by any task.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostwright_host::files::node;
use hostwright_host::names;
use hostwright_modules as modules;
use hostwright_proto::claim::Kind;
use hostwright_proto::footprints::Print;
use hostwright_proto::{Claim, Class, Entry, Ledger, Outline, Pin, Pinned, Task};
use nix::unistd::Group;

use super::merge;
use crate::heal::claims::{self, overlap, touch};
use crate::heal::store;
use crate::history::footprints::{Gathered, is_edit};
use crate::history::readings::{self, Key};
use crate::history::store::Store;
use crate::history::undo::prune::{Remaining, prune};

/// The run's playbooks, as far as this host is concerned.
pub(super) struct Playbook<'a> {
    request: &'a Pin,
    outline: Outline,
    /// The baseline's tasks, now or at its last pin, with the restarts that each notifies.
    repeats: BTreeMap<String, Vec<Task>>,
    /// For each task that the run came to: whether all that it owns follows from the project alone.
    is_settled: BTreeMap<String, bool>,
    /// The paths, units and sysctls of the tasks that were skipped.
    skipped: Vec<String>,
    /// Every task that owns something: those of this run, pinned or not, and those of all baselines.
    owners: Vec<Entry>,
}

fn repeats_of(entry: &Entry) -> Vec<Task> {
    let handlers =
        entry.handlers.iter().filter(|handler| handler.barred.is_none()).flat_map(|handler| &handler.entries);
    let tasks = handlers.filter(|one| one.user == entry.user && one.secrets.is_empty()).flat_map(|one| &one.task);
    tasks.filter(|task| modules::unit_wish(task).is_some() || modules::command_line(task).is_some()).cloned().collect()
}

/// With the paths that it reads or names. Only the task of an edit is needed again.
fn owner(entry: &Entry, claims: Vec<Claim>) -> Entry {
    let is_edit = claims.iter().any(|claim| matches!(claim.kind, Some(Kind::FileKey(_))));
    let named = entry.task.iter().flat_map(|task| modules::paths_in_command(task, &entry.environment));
    let mut needed = Vec::from_iter(named.map(Kind::Path));
    needed.extend(Some(&entry.source).filter(|source| source.starts_with('/')).cloned().map(Kind::File));
    let claims = claims.into_iter().chain(needed.into_iter().map(|kind| Claim { kind: Some(kind) })).collect();
    Entry {
        task: entry.task.as_ref().filter(|_| is_edit).cloned(),
        claims,
        user: entry.user.clone(),
        ..Entry::default()
    }
}

impl<'a> Playbook<'a> {
    pub(super) fn new(request: &'a Pin, earlier: &[Entry], outline: Option<Outline>, unpinned: Vec<Entry>) -> Self {
        Self {
            request,
            outline: outline.unwrap_or_default(),
            repeats: earlier.iter().map(|entry| (entry.key.clone(), repeats_of(entry))).collect(),
            is_settled: BTreeMap::new(),
            skipped: Vec::new(),
            owners: unpinned.iter().map(|entry| owner(entry, claims::of(entry))).collect(),
        }
    }

    /// `fresh` are the run's entries, with their claims.
    pub(super) fn learn(&mut self, fresh: &[Entry]) {
        for entry in fresh {
            let is_settled = entry.task.is_some()
                && entry.class() != Class::Uncovered
                && entry.depends_on.is_empty()
                && entry.facts.is_empty();
            *self.is_settled.entry(entry.key.clone()).or_insert(true) &= is_settled;
            self.skipped.extend(entry.skipped_subjects.iter().cloned());
            self.owners.push(owner(entry, entry.claims.clone()));
            // What another host's task does here is not this baseline's.
            if entry.task.is_some() && entry.reason != "delegated" {
                self.repeats.insert(entry.key.clone(), repeats_of(entry));
            }
        }
    }

    /// Lists the leftovers, or takes them back. `entries` are those of the new baseline.
    pub(super) fn settle(mut self, (ledger, entries): (&Ledger, &[Entry]), pinned: &mut Pinned) -> io::Result<()> {
        let (request, history) = (self.request, Store::own()?);
        let name = request.intention.as_ref().map_or("", |intention| &intention.baseline);
        let mut gathered = match Gathered::of(&history, name, &|key| self.repeats.get(key).cloned()) {
            Ok(gathered) => gathered,
            Err(error) if request.prune => return Err(error),
            Err(error) => {
                pinned.warnings.push(format!("{error}; leftovers cannot be listed until that file is removed"));
                return Ok(());
            }
        };
        gathered.follow_renames(&self.outline, request.merge);
        let others = store::baselines(ledger)?.into_iter().filter(|(other, _)| *other != name);
        let others = Vec::from_iter(others.flat_map(|(_, baseline)| baseline.entries));
        self.owners.extend(entries.iter().chain(&others).map(|entry| owner(entry, entry.claims.clone())));

        let pruned =
            prune(&mut gathered, &self, request.prune, request.operation.as_ref().filter(|_| !request.preview))?;
        (pinned.pruned, pinned.leftovers) = (pruned.taken_back, pruned.left);
        pinned.warnings.extend(pruned.warnings);
        if !request.preview
            && let Err(error) = gathered.save()
        {
            pinned.warnings.push(format!("a later `--prune` may miss what this run did: {error}"));
        }
        Ok(())
    }

    fn all_claims(&self) -> impl Iterator<Item = &Claim> + Clone {
        self.owners.iter().flat_map(|owner| &owner.claims)
    }

    /// Whether something that a task still owns hangs on it: as its owner, its link's target, or through a pattern.
    fn is_needed(&self, subject: &Claim) -> bool {
        let mut paths = self.all_claims().filter_map(claims::path_of).map(Path::new);
        let mut owners = paths.clone().flat_map(Path::symlink_metadata);
        match &subject.kind {
            Some(Kind::User(name)) => {
                let uid = names::user(name).map(|user| user.uid.as_raw());
                self.owners.iter().any(|owner| owner.user == *name) || owners.any(|found| Some(found.uid()) == uid)
            }
            Some(Kind::Group(name)) => {
                let gid = Group::from_name(name).ok().flatten().map(|group| group.gid.as_raw());
                owners.any(|found| Some(found.gid()) == gid)
            }
            Some(Kind::Package(name)) => self.all_claims().any(|claim| match &claim.kind {
                Some(Kind::Package(pattern)) => {
                    pattern.find(['*', '?', '[']).is_some_and(|end| name.starts_with(&pattern[..end]))
                }
                _ => false,
            }),
            Some(Kind::Path(path)) => {
                paths.any(|link| link.is_symlink() && Path::new(path).starts_with(node::resolve(link)))
            }
            _ => false,
        }
    }

    fn is_owned(&self, claim: &Claim) -> bool {
        self.all_claims().any(|other| overlap(other, claim))
            || self.skipped.iter().any(|name| claims::answers_to(claim, name))
    }

    /// A task that is still written may have been skipped, or may loop over what it finds on the host.
    fn may_still_want(&self, print: &Print) -> bool {
        let key = print.doing.as_ref().map(|doing| doing.key.clone()).unwrap_or_default();
        let playbooks = self.request.operation.as_ref().map_or(&[][..], |operation| &operation.playbooks);
        if self.request.merge && !print.playbooks.iter().all(|playbook| playbooks.contains(playbook)) {
            return true;
        }
        match self.is_settled.get(&key) {
            Some(is_settled) => !is_settled,
            None => merge::is_still_written(&Entry { key, ..Entry::default() }, &self.outline),
        }
    }
}

impl Remaining for Playbook<'_> {
    fn has_dropped(&self, key: &Key, print: &Print) -> bool {
        let Some(before) = &print.before else { return false };
        let subject = match (key.path(), readings::claim(before)) {
            (Some(_), _) => Claim { kind: Some(Kind::Path(readings::word(before))) },
            (None, kind) => Claim { kind: kind.cloned() },
        };
        // What a task made on the way, such as a folder, goes when all that it owns does.
        let own = Vec::from_iter(print.claims.iter().filter(|claim| touch(claim, &subject)));
        let deciding = if own.is_empty() { print.claims.iter().collect() } else { own };
        if self.may_still_want(print) || deciding.into_iter().any(|claim| self.is_owned(claim)) {
            return false;
        }
        let is_inside = |claim: &Claim| {
            claims::path_of(claim).zip(key.path()).is_some_and(|(path, top)| Path::new(path).starts_with(top))
        };
        is_edit(print)
            || !(self.is_owned(&subject)
                || (before.path.is_none()
                    && before.properties.is_empty()
                    && (self.all_claims().any(is_inside) || self.is_needed(&subject))))
    }

    fn needs_more_of(&self, key: &Key, content: Option<&[u8]>) -> bool {
        let is_part = |claim: &Claim| matches!(&claim.kind, Some(Kind::FileKey(part)) if Some(Path::new(&part.path)) == key.path());
        let editors = self.owners.iter().filter(|owner| owner.claims.iter().any(is_part)).flat_map(|owner| &owner.task);
        editors.into_iter().any(|task| match modules::replay(task, content) {
            Some(Ok(replayed)) => replayed.as_deref() != content,
            Some(Err(_)) => true,
            None => content.is_none(),
        })
    }
}
