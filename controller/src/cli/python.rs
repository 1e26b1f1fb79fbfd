//! `hostwright python`.

use std::path::PathBuf;

use clap::Subcommand;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_lang::Error;
use hostwright_python::{Bridge, Origin, private};
use hostwright_screen::Tone;

use super::session::load_config;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Make a private Ansible, of a pinned release, from your package index.
    Install {
        /// Take the packages from this folder, and use no index
        #[arg(long, value_name = "FOLDER")]
        wheels: Option<PathBuf>,
        /// Make it anew from this Python, and not from the newest on the path
        #[arg(long, value_name = "PROGRAM")]
        python: Option<PathBuf>,
    },
    /// Say which Ansible the bridge uses. Exits with 1 if there is none that works.
    Status,
}

pub(super) fn main(verb: Verb) -> Outcome<u8> {
    let (config, screen) = (load_config()?, super::screen());
    if let Verb::Install { wheels, python } = &verb {
        screen.print(Tone::Plain, "installing Ansible, which takes a minute or two");
        let lacking = private::install(python.as_deref(), wheels.as_deref()).map_err(Fault::failed)?;
        if !lacking.is_empty() {
            let warning = Error::new("the new environment lacks the libraries that you had added");
            screen.warn(&warning.hint(format!("add them with its pip: {}", lacking.join(" "))));
        }
    }
    let bridge = Bridge::new(&config, Default::default(), screen.clone());
    let [ansible, python] = bridge.versions().map_err(Fault::failed)?;
    if let Some(found) = bridge.installation() {
        let origin = match found.origin {
            Origin::Variable => "named by HOSTWRIGHT_PYTHON",
            Origin::Private => "the private one",
            Origin::Path => "the one on the path",
        };
        screen.print(
            Tone::Plain,
            &format!("ansible-core {ansible}, {origin}\nPython {python}: {}", found.python.display()),
        );
    }
    Ok(exit::OK)
}
