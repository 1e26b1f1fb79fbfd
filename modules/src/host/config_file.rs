//! A small file of settings, for the modules that do more with one than a `TextEdit` can.

use std::path::{Path, PathBuf};

use hostwright_proto as proto;

use crate::Context;
use crate::edits::{TextFile, text};
use crate::failure::{Result, refuse};
use crate::files::attributes::Wanted;
use crate::files::change::Change;
use crate::files::node::{Kind, Node};

pub(crate) struct ConfigFile {
    pub(crate) path: PathBuf,
    /// What is at the path itself, which may be a link.
    node: Option<Node>,
    text: Option<String>,
    pub(crate) file: TextFile,
}

impl ConfigFile {
    /// If the path is a link, edits go to what it points to.
    pub(crate) fn observe(
        path: impl AsRef<Path>,
        attributes: Option<&proto::FileAttributes>,
        context: &Context,
    ) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let file = TextFile::observe(&hostwright_ostext::from_os(&path), true, Wanted::look_up(attributes)?, context)?;
        Ok(Self { node: Node::at(&path)?, text: file.content.as_deref().map(text::decode), path, file })
    }

    pub(crate) fn exists(&self) -> bool {
        self.text.is_some()
    }

    /// Empty if there is no file.
    pub(crate) fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The changes that give it this text, and the wanted attributes.
    pub(crate) fn write(&self, text: &str) -> Result<Vec<Change>> {
        self.write_checked(text, None)
    }

    pub(crate) fn write_checked(&self, text: &str, validate: Option<&str>) -> Result<Vec<Change>> {
        let changes = self.file.rewrite(text::encode(text), false, validate)?;
        Ok(if changes.is_empty() { self.file.adjust().into_iter().collect() } else { changes })
    }

    pub(crate) fn remove(&self) -> Result<Vec<Change>> {
        match &self.node {
            Some(node) if node.kind == Kind::Folder => refuse!("{} is a folder", self.path.display()),
            node => {
                Ok(node.iter().map(|node| Change::Remove { path: self.path.clone(), node: node.clone() }).collect())
            }
        }
    }
}

/// Attributes that ask for nothing but these permissions.
pub(crate) fn with_mode(bits: u32) -> proto::FileAttributes {
    let mode = Some(proto::Mode { kind: Some(proto::mode::Kind::Bits(bits)) });
    proto::FileAttributes { mode, ..Default::default() }
}

/// Refuses a value that would become more than one line of a file.
pub(crate) fn one_line<'a>(argument: &str, value: &'a str) -> Result<&'a str> {
    if value.contains(['\n', '\r', '\0']) {
        refuse!("{argument} must be on one line");
    }
    Ok(value)
}

/// Refuses a name that would lead out of its folder.
pub(crate) fn file_name<'a>(argument: &str, name: &'a str) -> Result<&'a str> {
    if name.contains('/') || ["", ".", ".."].contains(&name) {
        refuse!("{argument} must be the name of a file, and '{name}' is not one");
    }
    one_line(argument, name)
}

/// `apply`, `diff` and `drift` for a module whose changes are all to files.
macro_rules! file_changes {
    () => {
        fn apply(&self, change: &Change, context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
            change.apply(context).map(drop)
        }

        fn diff(&self, change: &Change, context: &Context) -> Option<proto::Diff> {
            Some(change.diff(context))
        }

        fn drift(&self, change: &Change) -> Option<String> {
            Some(change.drift())
        }
    };
}
pub(crate) use file_changes;
