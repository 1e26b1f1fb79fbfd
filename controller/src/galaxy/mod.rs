//! Installs roles and collections where Ansible keeps them.
//!
//! `requirements` reads what is wanted. `roles` and `collections` get it with its dependencies: from the first of the
//! `servers` that has it, from `git` or from an `archive`. Each `server` is asked through `http`, and `resolve` chooses
//! collections' `versions`. All of it waits in a `stage` until the last piece is there, so that a failure installs nothing.

mod archive;
mod collections;
mod git;
mod http;
mod manifest;
mod requirements;
mod resolve;
mod roles;
mod server;
mod servers;
mod stage;
mod versions;

use std::path::PathBuf;

use hostwright_common::paths::cannot;
use hostwright_lang::Result;
use hostwright_screen::{Screen, Tone};
use hostwright_web::shown;
pub(crate) use requirements::Requirements;
pub(crate) use servers::{ServerOptions, Servers};
use stage::Stage;

pub(crate) struct Installer<'a> {
    pub screen: &'a Screen,
    pub servers: Servers,
    pub roles_folder: PathBuf,
    /// The `ansible_collections` folders to look in. New ones go to the first.
    pub collection_folders: Vec<PathBuf>,
    /// Replaces what is named, and with `force_dependencies` what that needs.
    pub force: bool,
    pub force_dependencies: bool,
    pub with_dependencies: bool,
    pub upgrade: bool,
    pub pre_releases: bool,
    pub with_built_in: bool,
    pub ignore_errors: bool,
}

impl Installer<'_> {
    pub(crate) fn install(&self, requirements: Requirements) -> Result<()> {
        let mut stage = Stage::default();
        let staged = roles::stage(self, requirements.roles, &mut stage)
            .and_then(|()| collections::stage(self, requirements.collections, &mut stage));
        staged.map_err(|error| error.context("nothing was installed"))?;
        stage.commit()?.iter().for_each(|line| self.screen.print(Tone::Changed, line));
        Ok(())
    }

    /// With `ignore_errors`, what cannot be had is left out.
    fn tolerate<T: Default>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Err(error) if self.ignore_errors => {
                self.screen.warn(&error.context("not installed"));
                Ok(T::default())
            }
            outcome => outcome,
        }
    }
}

fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}
