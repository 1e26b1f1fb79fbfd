//! Single settings that their own modules can set back: the host's name, its clock, dpkg's marks and SELinux's booleans.

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result};
use hostwright_proto::dpkg_selections::Selection;
use hostwright_proto::timezone::Clock;
use hostwright_proto::{self as proto, Subject};

use super::{Kind, Move, Properties, Undoing, is_resource, name, properties, resource_kind};
use crate::driver::kinds::StateModule;
use crate::system::read_or_empty;

const SELECTION: &str = "dpkg selection";
const BOOLEAN: &str = "SELinux boolean";
const HOSTNAME: &str = "hostname";
const CLOCK: &str = "hardware clock";

pub(super) struct Settings;

impl Kind for Settings {
    fn knows(&self, claim: &Claim) -> bool {
        let is_setting =
            |own: &proto::Resource| own.kind == "setting" && [HOSTNAME, CLOCK].contains(&own.name.as_str());
        is_resource(claim, &[SELECTION, BOOLEAN]) || matches!(claim, Claim::Resource(own) if is_setting(own))
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        let named = Some(name(subject).to_owned());
        Ok(match (resource_kind(subject), name(subject)) {
            (SELECTION, _) => {
                let mark = proto::DpkgSelections { name: named, ..Default::default() }.observe(context)?;
                properties(&[("selection", &mark.unwrap_or_default())])
            }
            (BOOLEAN, _) => {
                let task = proto::Seboolean { name: named, persistent: Some(true), ..Default::default() };
                let seen = task.observe(context)?;
                let word = |value: Option<bool>| value.map_or("", |on| if on { "on" } else { "off" });
                properties(&[("running", word(seen.running)), ("stored", word(seen.stored))])
            }
            (_, HOSTNAME) => {
                let running = nix::unistd::gethostname().cannot("read", "the host's name")?;
                properties(&[("name", &running.to_string_lossy())])
            }
            _ => properties(&[("time", read_or_empty("/etc/adjtime")?.lines().nth(2).unwrap_or("UTC"))]),
        })
    }

    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let now = self.read(change.subject, door)?;
            // A mark comes and goes with its package.
            if now == *change.wanted || now.is_empty() || change.wanted.is_empty() {
                continue;
            }
            let name = Some(change.name().to_owned());
            match (resource_kind(change.subject), change.name()) {
                (SELECTION, _) => {
                    let word = format!("SELECTION_{}", change.wants("selection").to_uppercase());
                    let selection = Selection::from_str_name(&word).map(Into::into);
                    undoing.perform(&proto::DpkgSelections { name, selection }.into_task(), door)?;
                }
                // Storing a value also puts it in force, so that comes first.
                (BOOLEAN, _) => {
                    for (property, is_stored) in [("stored", true), ("running", false)] {
                        let Some(wanted) = change.wanted.get(property) else { continue };
                        let (name, state, persistent) = (name.clone(), Some(wanted == "on"), Some(is_stored));
                        let task = proto::Seboolean { name, state, persistent, ..Default::default() };
                        undoing.perform(&task.into_task(), door)?;
                    }
                }
                (_, HOSTNAME) => door.set_hostname(change.wants("name")).cannot("set", "the host's name")?,
                _ => {
                    let clock = if change.wants("time") == "LOCAL" { Clock::Local } else { Clock::Utc };
                    undoing.perform(&proto::Timezone { name: None, hwclock: Some(clock.into()) }.into_task(), door)?;
                }
            }
        }
        Ok(())
    }
}
