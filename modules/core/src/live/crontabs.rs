//! A user's own table of cron jobs. Only `crontab` lets that user at the file, and tells cron of a change.

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, names, text};
use hostwright_proto::Subject;

use super::{Kind, Move, Properties, Undoing, is_resource, name};

pub(crate) const CRONTAB_OF: &str = "crontab of";

pub(super) struct Crontabs;

impl Kind for Crontabs {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &[CRONTAB_OF])
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        if names::user(name(subject)).is_none() || program::find("crontab", context).is_none() {
            return Ok(Properties::new());
        }
        let listed = crontab(name(subject), context)?.arg("-l").run()?;
        match listed.rc {
            0 => Ok([("table".into(), listed.stdout)].into()),
            _ if listed.stderr.contains("no crontab for") => Ok(Properties::new()),
            _ => refuse!("crontab failed: {}", listed.complaint()),
        }
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            if self.read(change.subject, door)? == *change.wanted {
                continue;
            }
            let crontab = crontab(change.name(), door)?;
            match change.wanted.get("table") {
                Some(table) => crontab.arg("-").input(text::encode(table)).check()?,
                None => crontab.arg("-r").check()?,
            };
        }
        Ok(())
    }
}

/// A job may hold a secret that no run has seen.
pub(super) fn summary(state: &Properties) -> Properties {
    state.values().map(|table| ("lines".into(), table.lines().count().to_string())).collect()
}

/// Only root may name a user, even its own.
fn crontab<'a>(user: &str, context: &Context<'a>) -> Result<Program<'a>> {
    let crontab = Program::tool("crontab", context)?;
    Ok(if nix::unistd::geteuid().is_root() { crontab.args(["-u", user]) } else { crontab })
}
