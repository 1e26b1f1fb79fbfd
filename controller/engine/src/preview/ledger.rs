//! What the tasks of a preview would have done to one machine. It holds their effects, and no content.

use std::collections::BTreeMap;
use std::sync::Arc;

use hostwright_inventory::Name;
use hostwright_proto as proto;
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;

use super::sources::Source;
use super::subject::{Class, Subject};
use crate::context::Context;
use crate::event::Heading;

#[derive(Default)]
pub(super) struct Ledger {
    /// Each list is in the order of the tasks.
    entries: BTreeMap<Subject, Vec<Entry>>,
    sources: Vec<(Arc<Origin>, Source)>,
    origins: Vec<Arc<Origin>>,
}

/// The step that an entry comes from.
pub(super) struct Origin {
    viewer: Viewer,
    /// Its place among the machine's steps.
    order: usize,
    pub(super) fingerprint: Option<u64>,
    /// The parts of files that it owns.
    pub(super) parts: Vec<proto::FileKey>,
}

pub(super) struct Entry {
    pub(super) origin: Arc<Origin>,
    pub(super) effect: proto::Effect,
    /// If not, the task may do this, something else to the same subject, or nothing.
    pub(super) is_sure: bool,
}

/// A task on one host.
#[derive(Clone)]
pub(super) struct Viewer {
    heading: Arc<Heading>,
    host: Name,
}

/// The part of a ledger that comes before one step.
pub(super) struct Earlier<'a> {
    ledger: &'a Ledger,
    viewer: Viewer,
}

impl Viewer {
    pub(super) fn of(context: &Context) -> Self {
        Self { heading: context.job.heading.clone(), host: context.host().clone() }
    }

    /// Hosts that share a machine run one task at once, and any of them may come first.
    fn sees(&self, origin: &Origin) -> bool {
        self.host == origin.viewer.host || !Arc::ptr_eq(&self.heading.task, &origin.viewer.heading.task)
    }
}

impl Origin {
    pub(super) fn title(&self) -> &str {
        &self.viewer.heading.title
    }
}

impl Entry {
    pub(super) fn claim(&self) -> Option<&Claim> {
        self.effect.claim.as_ref()?.kind.as_ref()
    }

    pub(super) fn state(&self) -> Option<&str> {
        self.effect.after.get("state").map(String::as_str)
    }

    /// Whether its subject is sure to be there afterwards.
    pub(super) fn leaves_it_there(&self) -> bool {
        self.is_sure && (self.effect.kind() != Kind::Delete || matches!(self.claim(), Some(Claim::FileKey(_))))
    }

    /// Whether it makes a tree whose content it does not list, such as a home or a checkout.
    pub(super) fn makes_tree(&self) -> bool {
        self.is_sure && self.effect.kind() == Kind::Create && self.state().is_none()
    }
}

impl Ledger {
    pub(super) fn begin(
        &mut self,
        viewer: Viewer,
        fingerprint: Option<u64>,
        parts: Vec<proto::FileKey>,
    ) -> Arc<Origin> {
        let origin = Arc::new(Origin { viewer, order: self.origins.len(), fingerprint, parts });
        self.origins.push(origin.clone());
        origin
    }

    pub(super) fn add(&mut self, entry: Entry) {
        if let Some(subject) = Subject::of(entry.effect.claim.as_ref()) {
            self.entries.entry(subject).or_default().push(entry);
        }
    }

    pub(super) fn add_source(&mut self, origin: &Arc<Origin>, source: Source) {
        self.sources.push((origin.clone(), source));
    }

    pub(super) fn before(&self, viewer: Viewer) -> Earlier<'_> {
        Earlier { ledger: self, viewer }
    }
}

impl<'a> Earlier<'a> {
    /// The last step that would change anything.
    pub(super) fn last_change(&self) -> Option<&'a Origin> {
        self.ledger.origins.iter().rfind(|origin| self.viewer.sees(origin)).map(Arc::as_ref)
    }

    /// The latest comes first.
    pub(super) fn sources(&self) -> impl Iterator<Item = (&'a Origin, &'a Source)> {
        let all = self.ledger.sources.iter().rev().map(|(origin, source)| (origin.as_ref(), source));
        all.filter(|(origin, _)| self.viewer.sees(origin))
    }

    /// The entries on just this subject. The latest comes first.
    pub(super) fn on(&self, subject: &Subject) -> impl Iterator<Item = &'a Entry> + use<'a, '_> {
        self.ledger.entries.get(subject).into_iter().flatten().rev().filter(|entry| self.viewer.sees(&entry.origin))
    }

    /// The last entry on a subject, unless something has since happened to a folder above it.
    pub(super) fn last(&self, subject: &Subject) -> Option<&'a Entry> {
        let last = self.on(subject).next()?;
        let is_overtaken = self.above(subject).is_some_and(|(_, above)| above.origin.order > last.origin.order);
        Some(last).filter(|_| !is_overtaken)
    }

    /// The last entry that reaches a path from a folder above: a removal, a link, a mount, or a whole tree.
    pub(super) fn above(&self, subject: &Subject) -> Option<(Subject, &'a Entry)> {
        // A mount also hides the attributes of its own folder.
        let on_itself = self.on(&Subject::mount(&subject.name)).next().filter(|_| subject.class == Class::Path);
        let mut found = Vec::from_iter(on_itself.map(|entry| (subject.clone(), entry)));
        for folder in subject.folders() {
            let reaches =
                |entry: &&Entry| matches!(entry.claim(), Some(Claim::File(_))) && entry.state() != Some("file");
            let tree = self.on(&Subject::path(folder)).find(reaches);
            let mount = self.on(&Subject::mount(folder)).next();
            found.extend(tree.into_iter().chain(mount).map(|entry| (Subject::path(folder), entry)));
        }
        found.into_iter().max_by_key(|(_, entry)| entry.origin.order)
    }

    /// An entry on a path under a folder, or on anything of a class.
    pub(super) fn within(&self, subject: &Subject) -> Option<(&'a Subject, &'a Entry)> {
        let prefix = match subject.class {
            Class::Path => format!("{}/", subject.name.trim_end_matches('/')),
            _ => String::new(),
        };
        let all = self.ledger.entries.range(Subject { class: subject.class.clone(), name: prefix.clone() }..);
        let mut inside = all.take_while(|(other, _)| other.class == subject.class && other.name.starts_with(&prefix));
        inside.find_map(|(other, _)| Some((other, self.on(other).next()?)))
    }

    /// An entry on a file of this name, in any folder.
    pub(super) fn file_named(&self, is_meant: impl Fn(&str) -> bool) -> Option<(&'a Subject, &'a Entry)> {
        let paths = self.ledger.entries.keys().take_while(|subject| subject.class == Class::Path);
        let mut named = paths.filter(|path| path.name.rsplit('/').next().is_some_and(&is_meant));
        named.find_map(|path| Some((path, self.on(path).next()?)))
    }

    /// What a module is told when it asks about a claim.
    pub(super) fn answer(&self, claim: &proto::Claim) -> Option<&'a proto::Effect> {
        let last = self.last(&Subject::of(Some(claim))?)?;
        Some(&last.effect).filter(|effect| last.is_sure && effect.claim.as_ref() == Some(claim))
    }
}
