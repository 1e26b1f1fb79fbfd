//! A package file, on the host or at a URL.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::program::Program;
use hostwright_host::{Context, expand};

use super::state::fields;
use crate::net::download::download;

pub struct Deb {
    /// A download has no name on disk, so a preview leaves nothing behind.
    file: Scratch,
    pub(super) name: String,
    pub(super) architecture: String,
    pub(super) version: String,
    pub(super) dependencies: Vec<String>,
}

impl Deb {
    pub(super) fn open_all(given: &str, context: &Context) -> Result<Vec<Self>> {
        if given.contains("://") {
            let mut file = tempfile::tempfile().cannot("make a file in", std::env::temp_dir())?;
            download(given, &mut file, context)?;
            return Ok(vec![Self::read(file, context)?]);
        }
        let paths = given.split(',').map(|path| expand::path(path.trim(), context.environment));
        paths.map(|path| Self::read(File::open(&path).cannot("open", &path)?, context)).collect()
    }

    fn read(file: File, context: &Context) -> Result<Self> {
        const FIELDS: [&str; 5] = ["Package", "Architecture", "Version", "Depends", "Pre-Depends"];
        let file = Scratch(file);
        let control = Program::tool("dpkg-deb", context)?.arg("--field").arg(file.path()).args(FIELDS).check()?;
        let [name, architecture, version, depends, pre_depends] = fields(&control.stdout, FIELDS).map(String::from);
        let relations = depends.split([',', '|']).chain(pre_depends.split([',', '|']));
        let dependencies = relations.filter_map(|relation| relation.trim().split([' ', '(', ':']).next());
        Ok(Self { dependencies: dependencies.map(Into::into).collect(), file, name, architecture, version })
    }

    /// Puts a copy in a folder, under a name that apt-get takes for a file.
    pub(super) fn stage(&self, folder: &WorkFolder, number: usize) -> Result<PathBuf> {
        folder
            .fill(&format!("{number}.deb"), 0o666, |copy| io::copy(&mut File::open(self.file.path())?, copy).map(drop))
    }
}
