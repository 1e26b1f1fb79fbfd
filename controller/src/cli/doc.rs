//! `hostwright doc`.

use clap::Args;

use super::print_data;
use crate::catalog::{self, reference, schema};
use crate::engine::find_module;
use crate::fault::{Fault, Outcome};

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
}

pub(super) fn main(arguments: &Arguments) -> Outcome<u8> {
    let modules = catalog::documented_modules();
    let text = match &arguments.module {
        Some(name) => {
            let wanted = find_module(name).map_err(Fault::failed)?;
            modules.iter().filter(|module| module.name() == wanted.name()).map(reference::page).collect()
        }
        None if arguments.schema => format!("{:#}\n", schema::of_playbooks(&modules)),
        None if arguments.plugins => reference::plugins(),
        None if arguments.mock_modules => reference::mock_modules(&modules),
        None => reference::index(&modules),
    };
    Ok(print_data(text.as_bytes()))
}
