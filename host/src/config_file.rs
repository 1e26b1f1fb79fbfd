//! A small file of settings, for the modules that write one whole, or remove it.

use std::path::{Path, PathBuf};

use hostwright_proto as proto;

use crate::failure::{Result, refuse};
use crate::files::attributes::Wanted;
use crate::files::change::Change;
use crate::files::node::{Kind, Node};
use crate::text_file::TextFile;
use crate::{Context, text};

pub struct ConfigFile {
    pub path: PathBuf,
    /// What is at the path itself, which may be a link.
    node: Option<Node>,
    text: Option<String>,
    pub file: TextFile,
}

impl ConfigFile {
    /// If the path is a link, edits go to what it points to.
    pub fn observe(
        path: impl AsRef<Path>,
        attributes: Option<&proto::FileAttributes>,
        context: &Context,
    ) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let file = TextFile::observe(&hostwright_ostext::from_os(&path), true, Wanted::look_up(attributes)?, context)?;
        Ok(Self { node: Node::at(&path)?, text: file.content.as_deref().map(text::decode), path, file })
    }

    pub fn exists(&self) -> bool {
        self.text.is_some()
    }

    /// Empty if there is no file.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The changes that give it this text, and the wanted attributes.
    pub fn write(&self, text: &str) -> Result<Vec<Change>> {
        self.write_checked(text, None)
    }

    pub fn write_checked(&self, text: &str, validate: Option<&str>) -> Result<Vec<Change>> {
        let changes = self.file.rewrite(text::encode(text), false, validate)?;
        Ok(if changes.is_empty() { self.file.adjust().into_iter().collect() } else { changes })
    }

    pub fn remove(&self) -> Result<Vec<Change>> {
        match &self.node {
            Some(node) if node.kind == Kind::Folder => refuse!("{} is a folder", self.path.display()),
            node => {
                Ok(node.iter().map(|node| Change::Remove { path: self.path.clone(), node: node.clone() }).collect())
            }
        }
    }
}

/// Attributes that ask for nothing but these permissions.
pub fn with_mode(bits: u32) -> proto::FileAttributes {
    let mode = Some(proto::Mode { kind: Some(proto::mode::Kind::Bits(bits)) });
    proto::FileAttributes { mode, ..Default::default() }
}

/// Refuses a value that would become more than one line of a file.
pub fn one_line<'a>(argument: &str, value: &'a str) -> Result<&'a str> {
    if value.contains(['\n', '\r', '\0']) {
        refuse!("{argument} must be on one line");
    }
    Ok(value)
}

/// Refuses a name that would lead out of its folder.
pub fn file_name<'a>(argument: &str, name: &'a str) -> Result<&'a str> {
    if name.contains('/') || ["", ".", ".."].contains(&name) {
        refuse!("{argument} must be the name of a file, and '{name}' is not one");
    }
    one_line(argument, name)
}
