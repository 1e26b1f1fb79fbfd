//! The part that gives a host an iSCSI name of its own.
//!
//! One host cannot see that another has its name. So our names hold two marks of the host that they were made on, and
//! one that has neither was copied. A new hostname or a new network card alone leaves the other mark true.

use std::path::PathBuf;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::device::entries;
use hostwright_host::claim::Claim;
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::step::{self, Step};
use hostwright_host::text::{self, append};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::{TARGETS, sessions};
use crate::Nodes;
use crate::disks::{attribute, short_hash};

const FILE: &str = "/etc/iscsi/initiatorname.iscsi";
const OURS: &str = "iqn.2016-04.com.open-iscsi:hw-";
/// Whose packages make up a name when they are installed, which for most hosts was when their image was built.
const PACKAGERS: [&str; 5] = [
    "iqn.1994-05.com.redhat:",
    "iqn.1993-08.org.debian:01:",
    "iqn.2004-10.com.ubuntu:01:",
    "iqn.2016-04.com.open-iscsi:",
    "iqn.2005-03.org.open-iscsi:",
];

#[derive(Default)]
pub(crate) struct Host {
    /// For the hostname, then for each network card.
    marks: Vec<String>,
    /// The name that a live session uses.
    in_use: Option<String>,
    /// A target other than Longhorn's that the host has been set up for.
    san: Option<String>,
}

pub(crate) enum Change {
    File(Box<FileChange>),
    /// iscsid reads the name when it starts.
    Restart(Step),
}

impl StateModule<Nodes> for proto::IscsiInitiator {
    type Observed = (ConfigFile, Host);
    type Change = Change;
    type Returns = proto::IscsiInitiatorResult;

    /// A session may have begun under the new name.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let records =
            ["/etc/iscsi/nodes", "/var/lib/iscsi/nodes"].into_iter().flat_map(|nodes| entries(nodes.as_ref()));
        let mut targets = records.filter_map(|record| Some(record.file_name()?.to_str()?.to_owned()));
        let host = Host {
            marks: marks(),
            in_use: sessions::live().pop().map(|session| session.initiator),
            san: targets.find(|target| !target.starts_with(TARGETS)),
        };
        Ok((ConfigFile::observe(FILE, None, context)?, host))
    }

    fn decide(&self, (file, host): &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let current = file.text().lines().rev().find_map(name_on);
        let name = choose(&self.name, current, host, &mut report.warnings)?;
        report.returns.name.clone_from(&name);
        if current == Some(&name) {
            return Ok(Vec::new());
        }
        let edited = text::as_unix(file.text(), |old| {
            // With `GenerateName`, Debian's unit would write over the file.
            let stays = |line: &&str| name_on(line).is_none() && !line.trim_start().starts_with("GenerateName");
            let mut new: String = old.split_inclusive('\n').filter(stays).collect();
            append(&mut new, &format!("InitiatorName={name}\n"));
            Ok(new)
        })?;
        let restart = Change::Restart(Step::new("systemctl try-restart iscsid.service"));
        let writes = file.write(&edited)?.into_iter().map(|write| Change::File(write.into()));
        Ok(writes.chain(host.in_use.is_none().then_some(restart)).collect())
    }

    fn effects(&self, change: &Change, _: &Self::Observed, context: &Context) -> Vec<Effect> {
        vec![match change {
            Change::File(write) => write.effect(context),
            Change::Restart(step) => Effect::restart(Claim::UnitState("iscsid.service".into())).shown_as(step.diff()),
        }]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        if sessions::live().iter().any(|session| session.initiator != report.returns.name) {
            refuse!("an iSCSI session began while the initiator was being renamed");
        }
        match change {
            Change::File(write) => write.apply(door).map(drop),
            Change::Restart(step) => step.check(door).map(drop),
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::FileKey(proto::FileKey { path: FILE.into(), key: "InitiatorName".into() })]
    }
}

impl Healable<Nodes> for proto::IscsiInitiator {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn restarts(&self) -> Option<&'static str> {
        Some("iscsid.service")
    }
}

fn name_on(line: &str) -> Option<&str> {
    line.trim_start_matches('\u{feff}').trim().strip_prefix("InitiatorName=").map(str::trim)
}

fn choose(wanted: &str, current: Option<&str>, host: &Host, warnings: &mut Vec<String>) -> Result<String> {
    let is_given = !["unique", "keep"].contains(&wanted);
    if is_given && !["iqn.", "eui.", "naa."].iter().any(|kind| wanted.starts_with(kind)) {
        refuse!("initiator_name must be unique, keep, or a name such as iqn.2024-01.org.example:node1, not '{wanted}'");
    }
    let own = format!("{OURS}{}", host.marks.get(..2).unwrap_or(&host.marks).join("-"));
    let new = if is_given { step::name("initiator_name", wanted)? } else { &own };
    let Some(current) = current.filter(|name| !name.is_empty()) else {
        return Ok(host.in_use.as_deref().unwrap_or(new).into());
    };
    let may_be_copied = match current.strip_prefix(OURS) {
        Some(marks) => !marks.split('-').any(|mark| host.marks.iter().any(|own| own == mark)),
        None => PACKAGERS.iter().filter_map(|packager| current.strip_prefix(packager)).any(is_made_up),
    };
    if current == new || !(is_given || (wanted == "unique" && may_be_copied)) {
        return Ok(current.into());
    }
    let why = match (&host.in_use, &host.san) {
        (Some(_), _) if is_given => refuse!("the initiator {current} has live sessions: drain the node to rename it"),
        (Some(_), _) => "it has live sessions: drain the node and run again".into(),
        (_, Some(target)) if !is_given => format!("the access list of {target} may have it"),
        _ => return Ok(new.into()),
    };
    warnings.push(format!(
        "the iSCSI name {current} may be shared with other hosts of one image, and is kept because {why}. \
         initiator_name: keep accepts it"
    ));
    Ok(current.into())
}

fn is_made_up(suffix: &str) -> bool {
    suffix.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn marks() -> Vec<String> {
    let read = |path| attribute("/".as_ref(), path);
    let machine = read("etc/machine-id") + &read("sys/class/dmi/id/product_uuid");
    let mut cards: Vec<PathBuf> =
        entries("/sys/class/net".as_ref()).filter(|card| attribute(card, "type") == "1").collect();
    // Real cards come before a pod network's, whose addresses do not last.
    cards.sort_by_cached_key(|card| (!card.join("device").exists(), attribute(card, "ifindex").parse::<u32>().ok()));
    // Flannel, Calico and bridges can have one address on every host.
    let real = cards.iter().enumerate().filter(|(index, card)| *index == 0 || card.join("device").exists());
    let traits = [read("proc/sys/kernel/hostname")].into_iter().chain(real.map(|(_, card)| attribute(card, "address")));
    traits.map(|one| short_hash(&format!("iscsi {machine} {one}"), 6)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_only_a_name_that_may_be_copied_and_that_nothing_relies_on() {
        let (own, packaged, chosen) =
            (&*format!("{OURS}a-b"), "iqn.1994-05.com.redhat:5f3a", "iqn.2020-01.org.example:n");
        let (renamed, recarded, copied) = (&*format!("{OURS}x-c"), &*format!("{OURS}a-y"), &*format!("{OURS}x-y"));
        for (wanted, current, in_use, san, expected) in [
            ("unique", None, None, false, Some((own, 0))),
            ("keep", Some(""), None, false, Some((own, 0))),
            ("unique", None, Some(chosen), false, Some((chosen, 0))),
            ("unique", Some(packaged), None, false, Some((own, 0))),
            ("unique", Some(copied), None, false, Some((own, 0))),
            ("unique", Some(renamed), None, false, Some((renamed, 0))),
            ("unique", Some(recarded), None, false, Some((recarded, 0))),
            ("unique", Some(chosen), None, false, Some((chosen, 0))),
            ("unique", Some(packaged), Some(packaged), false, Some((packaged, 1))),
            ("unique", Some(packaged), None, true, Some((packaged, 1))),
            ("keep", Some(copied), None, false, Some((copied, 0))),
            (chosen, Some(packaged), None, true, Some((chosen, 0))),
            (chosen, Some(packaged), Some(packaged), false, None),
            ("iqn.a\nb", None, None, false, None),
            ("uniqe", None, None, false, None),
        ] {
            let marks = ["a", "b", "c"].map(Into::into).into();
            let host = Host { marks, in_use: in_use.map(Into::into), san: san.then(|| "iqn.san".into()) };
            let mut warnings = Vec::new();
            let name = choose(wanted, current, &host, &mut warnings).ok();
            assert_eq!(name.as_deref().map(|name| (name, warnings.len())), expected, "{wanted} {current:?}");
        }
    }
}
