//! rpm's packages, through the `dnf` module. A version is written as `EPOCH:VERSION-RELEASE.ARCH`.

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Kind;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, Intent};
use hostwright_proto as proto;
use proto::dnf::State;

use super::{Manager, VERSION, taking_along};
use crate::live::{Move, Properties, Undoing, properties};
use crate::packages::dnf::rpm::{self, Package};
use crate::packages::dnf::tool;

pub(super) struct Dnf;

impl Manager for Dnf {
    fn read(&self, names: &[&str], context: &Context) -> Result<Vec<Properties>> {
        let mut installed = rpm::named(names, context)?;
        installed.sort();
        let describe = |name: &&str| {
            let versions = Vec::from_iter(installed.iter().filter(|own| own.name == *name).map(version));
            properties(&[(VERSION, &versions.join(" "))])
        };
        Ok(names.iter().map(describe).collect())
    }

    fn unavailable(&self, moves: &[Move], context: &Context) -> Result<Vec<String>> {
        let wanted = specs(moves, Move::incoming);
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let arguments = Vec::from_iter(["--"].into_iter().chain(wanted.iter().map(String::as_str)));
        let offered = tool::query(&task(State::Present, Vec::new()), &arguments, context)?;
        let is_offered =
            |name: &str, wanted: &str| offered.iter().any(|(own, _)| own.name == name && version(own) == wanted);
        let lacking =
            moves.iter().filter(|change| !change.incoming().iter().all(|wanted| is_offered(change.name(), wanted)));
        Ok(lacking.map(|change| change.name().into()).collect())
    }

    fn sources(&self) -> &'static [&'static str] {
        &["/etc/yum.repos.d"]
    }

    fn dependents(&self, moves: &[Move], context: &Context) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for change in moves.iter().filter(|change| change.incoming().is_empty()) {
            let others = needing(&specs(&[*change], Move::outgoing), context)?;
            found.extend(others.into_iter().map(|other| (change.name().into(), other)));
        }
        Ok(found)
    }

    /// dnf has no one command for both halves, so it is asked about what comes, and rpm about what then has to go.
    fn casualties(&self, moves: &[Move], undoing: &Undoing, context: &Context) -> Result<Vec<String>> {
        let (mut touched, incoming) = (Vec::new(), specs(moves, Move::incoming));
        if !incoming.is_empty() {
            let preview = Context { intent: Intent::Preview, ..*context };
            let effects = undoing.perform(&task(State::Present, incoming).into_task(), &preview)?.effects;
            for effect in effects.into_iter().filter(|effect| effect.kind() != Kind::Create) {
                if let Some(Claim::Package(name)) = effect.claim.and_then(|claim| claim.kind) {
                    touched.push(name);
                }
            }
        }
        let goes = |change: &&Move| change.incoming().is_empty() && !touched.iter().any(|name| name == change.name());
        let going = Vec::from_iter(moves.iter().filter(goes).copied());
        touched.extend(needing(&specs(&going, Move::outgoing), context)?);
        touched.retain(|name| moves.iter().all(|change| change.name() != name));
        Ok(touched)
    }

    fn files(&self, name: &str, context: &Context) -> String {
        let listed = rpm::rpm("/", context).and_then(|rpm| rpm.args(["--list", "--", name]).check());
        listed.map(|output| output.stdout).unwrap_or_default()
    }

    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()> {
        let casualties = self.casualties(moves, undoing, door)?;
        if !casualties.is_empty() {
            refuse!("{}", taking_along(&casualties));
        }
        // The second finds nothing to do for a version that the first has replaced.
        for (state, names) in
            [(State::Present, specs(moves, Move::incoming)), (State::Absent, specs(moves, Move::outgoing))]
        {
            if !names.is_empty() {
                undoing.perform(&task(state, names).into_task(), door)?;
            }
        }
        Ok(())
    }
}

fn version(package: &Package) -> String {
    package.to_string().split_off(package.name.len() + 1)
}

fn specs<'a>(moves: &'a [Move<'a>], versions: fn(&'a Move<'a>) -> Vec<&'a str>) -> Vec<String> {
    moves.iter().flat_map(|change| versions(change).into_iter().map(|one| format!("{}-{one}", change.name()))).collect()
}

fn task(state: State, name: Vec<String>) -> proto::Dnf {
    proto::Dnf {
        name,
        state: Some(state.into()),
        installroot: Some("/".into()),
        allow_downgrade: Some(true),
        allowerasing: Some(true),
        install_weak_deps: Some(false),
        lock_timeout: Some(600),
        // The run may have lifted them, as it does for Kubernetes' packages.
        disable_excludes: Some("all".into()),
        ..Default::default()
    }
}

/// The names of the other packages that cannot do without these.
fn needing(specs: &[String], context: &Context) -> Result<Vec<String>> {
    if specs.is_empty() {
        return Ok(Vec::new());
    }
    let said = Program::tool("rpm", context)?.args(["--erase", "--test", "--"]).args(specs).run()?.stderr;
    let packages = said.lines().filter_map(|line| Some(line.split_once(" is needed by (installed) ")?.1));
    let mut names = Vec::from_iter(packages.filter_map(|package| package.rsplitn(3, '-').nth(2)).map(String::from));
    names.sort();
    names.dedup();
    Ok(names)
}
