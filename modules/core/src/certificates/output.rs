//! The file that a module of this folder writes. Its content is made only when it is written.

use std::path::PathBuf;

use hostwright_host::claim::{self, Claim};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Kind as EffectKind};
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::{Change as FileChange, Content, Write};
use hostwright_host::files::links;
use hostwright_host::files::node::{self, Kind, Node};
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use proto::Presence;

use super::openssl::FILE_LIMIT;
use crate::driver::healing::Healing;
use crate::driver::report::Report;

pub(super) const HEALING: Healing = Healing::Watched("a new key or certificate would not be the old one");

#[derive(Clone)]
pub struct Output {
    pub(super) path: PathBuf,
    pub(super) content: Option<Vec<u8>>,
    node: Option<Node>,
    wanted: Wanted,
    folder_exists: bool,
}

pub enum Change {
    /// `from_old` keeps the key, and changes only how it is written.
    Write {
        file: Output,
        backup: bool,
        from_old: bool,
    },
    Remove {
        file: Output,
        backup: bool,
    },
    Adjust(Box<FileChange>),
}

impl Output {
    /// Without a `mode`, the file gets `usual_mode`.
    pub(super) fn observe(
        path: &str,
        attributes: Option<&proto::FileAttributes>,
        usual_mode: Option<u32>,
        context: &Context,
    ) -> Result<Self> {
        let mut attributes = attributes.cloned().unwrap_or_default();
        attributes.mode =
            attributes.mode.or(usual_mode.map(|bits| proto::Mode { kind: Some(proto::mode::Kind::Bits(bits)) }));
        let (path, wanted) =
            (links::followed(&expand::path(path, context.environment))?, Wanted::look_up(Some(&attributes))?);
        let node = wanted.observe(&path, context)?;
        if node.as_ref().is_some_and(|node| node.kind != Kind::File) {
            refuse!("{} is not a regular file", path.display());
        }
        let content = node.as_ref().map(|_| node::read(&path, FILE_LIMIT).cannot("read", &path)).transpose()?;
        Ok(Self { folder_exists: node::parent(&path).is_dir(), path, content, node, wanted })
    }

    pub(super) fn of(file: &proto::PemFile, usual_mode: Option<u32>, context: &Context) -> Result<Self> {
        Self::observe(file.path(), file.file_attributes.as_ref(), usual_mode, context)
    }

    /// The change, if any, for a file that `is_stale` or only needs its attributes.
    pub(super) fn change<R>(
        &self,
        state: Presence,
        is_stale: bool,
        backup: bool,
        report: &mut Report<R>,
    ) -> Result<Option<Change>> {
        if state == Presence::Absent {
            return Ok(self.node.as_ref().map(|_| Change::Remove { file: self.clone(), backup }));
        } else if !self.folder_exists {
            let folder = node::parent(&self.path);
            report
                .unmet
                .push(Failure::lacks_folder(folder, format!("The directory {} does not exist", folder.display())));
        }
        self.wanted.check_names(false, &mut report.unmet)?;
        Ok(match self.node.as_ref().filter(|_| !is_stale) {
            Some(node) => {
                FileChange::adjust(&self.path, node, &self.wanted).map(|change| Change::Adjust(change.into()))
            }
            None => Some(Change::Write { file: self.clone(), backup, from_old: false }),
        })
    }

    /// As it is now.
    pub(super) fn read(&self) -> Option<Vec<u8>> {
        node::read(&self.path, FILE_LIMIT).ok()
    }
}

impl Change {
    /// Returns where the old file was kept, if it was.
    pub(super) fn apply(&self, make: impl FnOnce() -> Result<Vec<u8>>, door: &Door) -> Result<Option<String>> {
        let write = |file: &Output, content, backup| {
            let (path, old, wanted) = (file.path.clone(), file.node.clone(), file.wanted.clone());
            FileChange::Write(Write { path, content: Content::Bytes(content), old, wanted, backup, validate: None })
                .apply(door)
        };
        match self {
            Self::Write { file, backup, .. } => write(file, make()?, *backup),
            Self::Adjust(change) => change.apply(door),
            Self::Remove { file, backup } => {
                let kept = if *backup { write(file, Vec::new(), true)? } else { None };
                door.remove_file(&file.path).cannot("remove", &file.path).map(|_| kept)
            }
        }
    }

    /// It never shows a key.
    pub(super) fn effect(&self, context: &Context) -> Effect {
        let (file, kind, what) = match self {
            Self::Adjust(change) => return change.effect(context),
            Self::Write { file, from_old: true, .. } => (file, EffectKind::Update, "is converted"),
            Self::Write { file, .. } if file.node.is_some() => (file, EffectKind::Update, "is replaced by a new one"),
            Self::Write { file, .. } => (file, EffectKind::Create, "is made"),
            Self::Remove { file, .. } => (file, EffectKind::Delete, "is removed"),
        };
        let keeps_old =
            file.node.is_some() && matches!(self, Self::Write { backup: true, .. } | Self::Remove { backup: true, .. });
        Effect::new(kind, claim::file(&file.path))
            .journalled()
            .with_backup(keeps_old)
            .shown_as_text(format!("{} {what}", file.path.display()))
    }
}

pub(super) fn claims(file: &Option<proto::PemFile>, environment: &hostwright_host::Environment) -> Vec<Claim> {
    file.iter().map(|file| Claim::File(expand::claimed_through_link(file.path(), environment))).collect()
}
