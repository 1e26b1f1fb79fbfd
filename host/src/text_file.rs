//! A text file as it was found, and the changes that give it another content.

use std::path::PathBuf;

use crate::failure::{Failure, Result, refuse};
use crate::files::attributes::Wanted;
use crate::files::change::{Change, Content, Write};
use crate::files::links;
use crate::files::node::{self, Kind, Node};
use crate::{Context, expand, text};

/// A text file as it was found.
pub struct TextFile {
    /// As the task names it.
    pub shown: PathBuf,
    path: PathBuf,
    pub node: Option<Node>,
    /// `None` if there is no regular file to read.
    pub content: Option<Vec<u8>>,
    missing_folders: Vec<PathBuf>,
    wanted: Wanted,
}

impl TextFile {
    pub fn observe(path: &str, follow: bool, wanted: Wanted, context: &Context) -> Result<Self> {
        let shown = expand::path(path, context.environment);
        let path = if follow { links::followed(&shown)? } else { shown.clone() };
        let node = wanted.observe(&path, context)?;
        // Its content is read through a link even where the link is then replaced.
        let content = links::read(&path, text::LIMIT)?;
        let missing_folders = if node.is_none() { node::missing_folders(node::parent(&path)) } else { Vec::new() };
        Ok(Self { shown, path, node, content, missing_folders, wanted })
    }

    /// The change, if any, that gives the file as it is the wanted attributes.
    pub fn adjust(&self) -> Option<Change> {
        Change::adjust(&self.path, self.node.as_ref()?, &self.wanted)
    }

    pub fn check_names(&self, unmet: &mut Vec<Failure>) -> Result<()> {
        self.wanted.check_names(self.node.is_some(), unmet)
    }

    /// The changes that give it this content, which are none if it has it.
    pub fn rewrite(&self, content: Vec<u8>, backup: bool, validate: Option<&str>) -> Result<Vec<Change>> {
        if self.node.as_ref().is_some_and(|node| matches!(node.kind, Kind::Folder | Kind::Special)) {
            refuse!("Path {} is not a regular file", self.shown.display());
        }
        if Some(&content) == self.content.as_ref() {
            return Ok(Vec::new());
        }
        let mut changes = Change::make_folders(&self.missing_folders, &Wanted::default());
        changes.push(Change::Write(Write {
            path: self.path.clone(),
            content: Content::Bytes(content),
            old: self.node.clone(),
            wanted: self.wanted.clone(),
            backup,
            validate: validate.map(Into::into),
        }));
        Ok(changes)
    }
}
