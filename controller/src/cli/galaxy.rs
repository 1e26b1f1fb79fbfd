//! `hostwright galaxy`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use hostwright_common::config::{Config, Setting};
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_common::paths;
use hostwright_lang::{Error, Result};
use hostwright_screen::Screen;

use super::session::load_config;
use crate::galaxy::{Installer, Requirements, ServerOptions, Servers};

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Install the roles and collections of a requirements file, or the roles that are named.
    Install(Arguments),
    /// Roles only.
    #[command(subcommand)]
    Role(Install),
    /// Collections only.
    #[command(subcommand)]
    Collection(Install),
}

#[derive(Subcommand)]
pub(super) enum Install {
    /// Install from Git, archives or a Galaxy server.
    Install(Arguments),
}

#[derive(Args)]
pub(super) struct Arguments {
    /// Names, archives or git+ADDRESS
    #[arg(required_unless_present = "requirements_file", conflicts_with = "requirements_file")]
    names: Vec<String>,
    /// The file that lists what to install
    #[arg(short, long, alias = "role-file", value_name = "FILE")]
    requirements_file: Option<PathBuf>,
    /// Where to install, in place of the first folder of roles_path or collections_path
    #[arg(short, long, aliases = ["roles-path", "collections-path"], value_name = "FOLDER")]
    path: Option<String>,
    /// The only Galaxy server to ask: its address, or its name in server_list
    #[arg(short, long)]
    server: Option<String>,
    /// The token for that server, or for the only one that is set. Other users can see a command line
    #[arg(long, alias = "api-key")]
    token: Option<String>,
    /// How long a server may stay silent, in place of its setting
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Leave out, with a warning, a role or collection that cannot be had
    #[arg(short, long)]
    ignore_errors: bool,
    /// Replace what is installed already
    #[arg(short, long)]
    force: bool,
    /// Replace the dependencies too
    #[arg(long, conflicts_with = "no_deps")]
    force_with_deps: bool,
    /// Install no dependencies
    #[arg(short, long)]
    no_deps: bool,
    /// Take the newest version of each collection that its range allows
    #[arg(short = 'U', long)]
    upgrade: bool,
    /// Consider pre-releases of collections
    #[arg(long)]
    pre: bool,
    /// Fail, and do not just warn, if no server has a collection that is partly built in
    #[arg(long)]
    with_built_in: bool,
    /// Do not verify TLS certificates
    #[arg(short = 'c', long)]
    ignore_certs: bool,
    /// Has no effect
    #[arg(short, long, action = clap::ArgAction::Count, hide = true)]
    verbose: u8,
}

pub(super) fn main(verb: Verb) -> Outcome<u8> {
    let config = load_config()?;
    let screen = super::SCREEN.get_or_init(|| Screen::new(&config, Default::default(), false).into());
    config.warnings.iter().for_each(|warning| screen.warn(warning));
    install(&verb, &config, screen).map(|()| exit::OK).map_err(Fault::failed)
}

fn install(verb: &Verb, config: &Config, screen: &Screen) -> Result<()> {
    let (Verb::Install(arguments)
    | Verb::Role(Install::Install(arguments))
    | Verb::Collection(Install::Install(arguments))) = verb;
    let mut requirements = match (&arguments.requirements_file, verb) {
        (Some(file), _) => Requirements::read(file)?,
        (None, Verb::Collection(_)) => Requirements::of_collections(&arguments.names)?,
        (None, _) => Requirements::of_roles(&arguments.names)?,
    };
    let passed_over = match verb {
        Verb::Collection(_) => requirements.drop_roles().then_some("role"),
        // One folder cannot serve both kinds.
        Verb::Install(_) if arguments.path.is_none() => None,
        _ => requirements.drop_collections().then_some("collection"),
    };
    if let Some(kind) = passed_over {
        let warning = Error::new(format!("the file's {kind}s are passed over"));
        screen.warn(&warning.hint(format!("`hostwright galaxy {kind} install` installs them")));
    }

    let folders = |setting, name| match &arguments.path {
        Some(path) => vec![paths::absolute(&paths::expand(path))],
        None => config.search_path(setting, name),
    };
    let of_collections =
        |root: PathBuf| if root.ends_with("ansible_collections") { root } else { root.join("ansible_collections") };
    let servers = ServerOptions {
        server: arguments.server.clone(),
        token: arguments.token.clone(),
        timeout: arguments.timeout.map(|seconds| Duration::from_secs(seconds.into())),
        ignore_certs: arguments.ignore_certs,
    };
    let installer = Installer {
        screen,
        servers: Servers::new(config, &servers, screen)?,
        roles_folder: folders(Setting::RolesPath, "roles").swap_remove(0),
        collection_folders: folders(Setting::CollectionsPath, "collections").into_iter().map(of_collections).collect(),
        force: arguments.force,
        force_dependencies: arguments.force_with_deps,
        with_dependencies: !arguments.no_deps,
        upgrade: arguments.upgrade,
        pre_releases: arguments.pre,
        with_built_in: arguments.with_built_in,
        ignore_errors: arguments.ignore_errors,
    };
    installer.install(requirements)
}
