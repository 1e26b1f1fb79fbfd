//! `hostwright pki`: the authority, and credentials for controllers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Subcommand;
use hostwright_agent::period;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_lang::{Error, Result};
use hostwright_pki::{self as pki, Authority, DAY, Existing};
use hostwright_screen::{Screen, Tone};

use super::print_data;
use super::session::load_config;

/// The name of the credential that comes with an authority.
const OWNER: &str = "owner";
const OWNER_DAYS: u32 = 365;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Make an authority in HOSTWRIGHT_PKI, and a credential for yourself.
    Init,
    /// Make a credential for a controller. It means root on every enrolled host.
    Issue {
        /// Who or what it is for
        #[arg(value_parser = parse_name)]
        name: String,
        /// Write it to this new file; - is standard output
        #[arg(short, long, value_name = "FILE", required_unless_present = "own")]
        output: Option<PathBuf>,
        /// Make it your own, in place of the one in the authority's folder
        #[arg(long, conflicts_with = "output")]
        own: bool,
        /// When it expires
        #[arg(long, value_name = "TIME", default_value = "365d", value_parser = period::parse)]
        valid_for: Duration,
    },
    /// Revoke credentials. Each host refuses them from its next `hostwright enroll`.
    Revoke {
        /// One credential's id, or a name for all that were issued under it
        #[arg(value_name = "NAME|ID")]
        credential: String,
    },
}

pub(super) fn main(verb: Verb) -> Outcome<u8> {
    let config = load_config()?;
    let (folder, screen) = (pki::folder(&config), Screen::new(&config, Default::default(), false));
    config.warnings.iter().for_each(|warning| screen.warn(warning));
    match verb {
        Verb::Init => init(&folder, &screen),
        Verb::Issue { name, output, valid_for, .. } => {
            Authority::open(&folder).and_then(|authority| issue(&authority, &name, output, valid_for, &screen))
        }
        Verb::Revoke { credential } => revoke(&folder, &credential, &screen),
    }
    .map_err(Fault::failed)
}

fn parse_name(name: &str) -> std::result::Result<String, &'static str> {
    let fits = (1..64).contains(&name.chars().count()) && name.trim() == name && !name.contains(char::is_control);
    if fits { Ok(name.to_owned()) } else { Err("a name is 1 to 63 printable characters") }
}

fn init(folder: &Path, screen: &Screen) -> Result<u8> {
    let authority = Authority::create(folder)?;
    screen.print(Tone::Plain, &format!("Made an authority in {}. Keep it secret, and back it up.", folder.display()));
    issue(&authority, OWNER, None, DAY * OWNER_DAYS, screen)
}

/// With no `output`, the credential becomes the folder's own.
fn issue(authority: &Authority, name: &str, output: Option<PathBuf>, life: Duration, screen: &Screen) -> Result<u8> {
    let is_piped = output.as_deref() == Some(Path::new("-"));
    if let Some(file) = output.as_ref().filter(|file| !is_piped && file.symlink_metadata().is_ok()) {
        return Err(Error::new(format!("{} exists", file.display())).hint("remove it first, or name another file"));
    }
    let (text, entry) = authority.issue(name, life)?;
    let summary =
        format!("Issued '{name}', valid until {}, with the id {}", entry.expires.unwrap_or_default(), entry.id);
    if is_piped {
        screen.complain(Tone::Plain, &summary);
        return Ok(print_data(text.as_bytes()));
    }
    let existing = if output.is_some() { Existing::Refuse } else { Existing::Replace };
    let file = output.unwrap_or_else(|| authority.own_credential());
    pki::write_private(&file, &text, existing)?;
    screen
        .print(Tone::Plain, &format!("{summary}\nIt is in {}, and means root on every enrolled host.", file.display()));
    Ok(exit::OK)
}

fn revoke(folder: &Path, credential: &str, screen: &Screen) -> Result<u8> {
    for entry in Authority::open(folder)?.revoke(credential)? {
        let what =
            entry.name.map_or_else(|| "a credential that was not issued here".into(), |name| format!("'{name}'"));
        screen.print(Tone::Plain, &format!("Revoked {what}, with the id {}", entry.id));
    }
    screen.print(Tone::Warning, "Hosts do not know yet. Tell them with `hostwright enroll all`.");
    Ok(exit::OK)
}
