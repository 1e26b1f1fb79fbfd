//! `hostwright doc`.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory};
use hostwright_catalog::{self as catalog, reference, schema};
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_lang::Error;

use super::print_data;

#[derive(Args)]
pub(super) struct Arguments {
    /// The module to describe [default: list them all]
    module: Option<String>,
    /// Print a JSON Schema of playbooks and task files, for editors
    #[arg(long, conflicts_with = "module")]
    schema: bool,
    /// Accepted and unused: with no module, they are all listed
    #[arg(short, long, conflicts_with = "module", hide = true)]
    list: bool,
    /// List the filters, tests and lookups
    #[arg(long, conflicts_with_all = ["module", "schema"])]
    plugins: bool,
    /// Print the modules that ansible-core lacks, as the mock_modules of ansible-lint's config
    #[arg(long, conflicts_with_all = ["module", "schema", "plugins"])]
    mock_modules: bool,
    /// Write a man page for each command into this folder
    #[arg(long, value_name = "FOLDER", exclusive = true)]
    man: Option<PathBuf>,
}

pub(super) fn main(arguments: &Arguments) -> Outcome<u8> {
    if let Some(folder) = &arguments.man {
        return write_man_pages(folder);
    }
    let modules = catalog::documented_modules();
    let text = match &arguments.module {
        Some(name) => {
            let wanted = hostwright_catalog::require(name).map_err(Fault::failed)?;
            modules.iter().filter(|module| module.name() == wanted.name()).map(reference::page).collect()
        }
        None if arguments.schema => format!("{:#}\n", schema::of_playbooks(&modules)),
        None if arguments.plugins => reference::plugins(&crate::plugins::for_listing()),
        None if arguments.mock_modules => reference::mock_modules(&modules),
        None => reference::index(&modules),
    };
    Ok(print_data(text.as_bytes()))
}

fn write_man_pages(folder: &Path) -> Outcome<u8> {
    let write = || {
        std::fs::create_dir_all(folder)?;
        clap_mangen::generate_to(super::Command::command(), folder)?;
        clap_mangen::Man::new(hostwright_agent::command_line()).generate_to(folder)
    };
    write().map_err(|error| Fault::failed(Error::new(format!("cannot write in {}: {error}", folder.display()))))?;
    Ok(exit::OK)
}
