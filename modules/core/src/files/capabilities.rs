//! `capabilities`. One set has many spellings, so setcap itself compares them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::links;
use hostwright_host::files::node::{Kind, Node};
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::{Context, Environment, expand};
use hostwright_proto::{self as proto, Presence};

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const OPERATORS: [char; 3] = ['=', '+', '-'];

pub struct Observed {
    path: PathBuf,
    /// As getcap prints them.
    granted: String,
    wanted: String,
    differs: bool,
    /// A user other than root could put another program in its place.
    is_replaceable: bool,
}

pub struct Change {
    path: PathBuf,
    wanted: String,
}

impl StateModule for proto::Capabilities {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::CapabilitiesResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let clauses = clauses(self)?;
        // Being absolute, it cannot pass for an option.
        let path = links::resolved(&expand::path(self.path(), context.environment))?;
        match Node::at(&path)? {
            None => return Err(Failure::lacks_file(&path, format!("{} does not exist", path.display()))),
            Some(node) if node.kind != Kind::File => refuse!("{} is not a regular file", path.display()),
            Some(_) => {}
        }
        let said = Program::tool("getcap", context)?.arg(&path).check()?.stdout;
        let granted = said.strip_prefix(&hostwright_ostext::from_os(&path)).unwrap_or_default().trim().to_owned();
        // Of two clauses on one capability, the later counts.
        let wanted = format!("{granted} {clauses}").trim().to_owned();
        let compared = Program::tool("setcap", context)?.args(["-v", &wanted]).arg(&path).run()?;
        if compared.rc != 0 && !compared.stdout.contains("differs") {
            refuse!("setcap does not know the capability '{}'", self.capability());
        }
        Ok(Observed { is_replaceable: is_replaceable(&path), path, granted, wanted, differs: compared.rc != 0 })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        report.returns.state = self.state;
        if !seen.differs {
            return Ok(Vec::new());
        }
        report.msg = Some("capabilities changed".into());
        Ok(vec![Change { path: seen.path.clone(), wanted: seen.wanted.clone() }])
    }

    fn effects(&self, Change { path, wanted }: &Change, seen: &Observed, _: &Context) -> Vec<Effect> {
        let (sign, finding) = if self.state() == Presence::Absent { ('-', "has") } else { ('+', "lacks") };
        let (shown, capability) = (path.display(), self.capability().trim());
        let effect = Effect::update(claim::node(path)).changing("capabilities", &seen.granted, resulting(wanted));
        vec![
            effect
                .because(format!("{shown} {finding} {capability}"))
                .shown_as_text(format!("{sign} {capability} on {shown}\n")),
        ]
    }

    fn apply(&self, Change { path, wanted }: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        report.returns.stdout = Some(Program::tool("setcap", door)?.arg(wanted).arg(path).check()?.stdout);
        // A file has one effective flag for all of its capabilities, and setcap may give it more than was asked for.
        if self.observe(door)?.differs {
            refuse!(
                "{} does not have '{wanted}' after setcap: give `e` to all of its capabilities or to none",
                path.display()
            );
        }
        Ok(())
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let path = expand::claimed_through_link(self.path(), environment);
        let names = self.capability().trim().split(OPERATORS).next().unwrap_or_default().to_lowercase();
        names.split(',').map(|name| resource("capability", format!("{name} of {path}"))).collect()
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        Lock::on_argument(self.path(), context)
    }
}

impl Healable for proto::Capabilities {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn withheld(&self, _: &Change, seen: &Observed) -> Option<&'static str> {
        let grants = self.state() != Presence::Absent;
        (grants && seen.is_replaceable).then_some("a user may have put another program in its place")
    }
}

/// What clears the task's capabilities, and then gives them the task's flags.
fn clauses(task: &proto::Capabilities) -> Result<String> {
    let given = task.capability().trim();
    let (names, flags) = given.split_at(given.find(OPERATORS).unwrap_or(given.len()));
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !names.split(',').all(is_name) || flags.contains(char::is_whitespace) {
        refuse!("capability must be such as cap_net_raw=ep, and '{given}' is not");
    }
    match task.state() {
        Presence::Absent => Ok(format!("{names}=")),
        _ if flags.is_empty() => refuse!("capability needs its flags, as in {names}=ep"),
        _ => Ok(format!("{names}= {given}")),
    }
}

/// The set that these clauses leave, with one clause for each combination of flags.
fn resulting(clauses: &str) -> String {
    let mut flags_of = BTreeMap::<String, String>::new();
    for clause in clauses.to_lowercase().split_whitespace() {
        let (names, actions) = clause.split_at(clause.find(OPERATORS).unwrap_or(clause.len()));
        // Only the kernel knows which are all.
        if ["", "all"].contains(&names) {
            return clauses.into();
        }
        for name in names.split(',') {
            let (flags, mut removes) = (flags_of.entry(name.into()).or_default(), false);
            for action in actions.chars() {
                match action {
                    '=' => (*flags, removes) = (String::new(), false),
                    '+' | '-' => removes = action == '-',
                    flag if removes => flags.retain(|own| own != flag),
                    flag => flags.push(flag),
                }
            }
        }
    }
    let mut names_with = BTreeMap::<String, Vec<String>>::new();
    for (name, flags) in flags_of.into_iter().filter(|(_, flags)| !flags.is_empty()) {
        names_with.entry("eip".chars().filter(|flag| flags.contains(*flag)).collect()).or_default().push(name);
    }
    Vec::from_iter(names_with.iter().map(|(flags, names)| format!("{}={flags}", names.join(",")))).join(" ")
}

fn is_replaceable(path: &Path) -> bool {
    let is_roots_alone = |node: Node| node.uid == 0 && node.mode & 0o022 == 0;
    !path.ancestors().all(|path| Node::at(path).ok().flatten().is_some_and(is_roots_alone))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capability_gets_exactly_the_given_flags() {
        for (state, given, expected) in [
            (Presence::Present, "cap_net_raw+ep", Some("cap_net_raw= cap_net_raw+ep")),
            (Presence::Present, " cap_kill,cap_chown=p ", Some("cap_kill,cap_chown= cap_kill,cap_chown=p")),
            (Presence::Absent, "cap_kill+ep", Some("cap_kill=")),
            (Presence::Absent, "cap_kill", Some("cap_kill=")),
            (Presence::Present, "cap_kill", None),
            (Presence::Present, "=ep", None),
            (Presence::Present, "-r", None),
            (Presence::Present, "cap_kill=p cap_sys_admin=ep", None),
        ] {
            let task = proto::Capabilities { state: Some(state.into()), capability: Some(given.into()), path: None };
            assert_eq!(clauses(&task).ok().as_deref(), expected, "{given}");
        }
    }

    #[test]
    fn an_effect_has_the_set_that_results() {
        let cases = [
            ("cap_net_raw= cap_net_raw+pe", "cap_net_raw=ep"),
            ("cap_chown,cap_kill=ep cap_kill=", "cap_chown=ep"),
            ("cap_kill=ep CAP_CHOWN= CAP_CHOWN=eip-i", "cap_chown,cap_kill=ep"),
            ("cap_kill=p cap_kill=", ""),
        ];
        for (clauses, expected) in cases {
            assert_eq!(resulting(clauses), expected);
        }
    }
}
