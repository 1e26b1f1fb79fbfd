//! `dpkg_selections`.

use std::fs;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::one_line;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result};
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::dpkg_selections::Selection;

use super::state::fields;
use super::{STATUS, tools};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

impl StateModule for proto::DpkgSelections {
    /// The package's mark, if dpkg knows the package.
    type Observed = Option<String>;
    /// The mark that is replaced.
    type Change = String;
    type Returns = proto::DpkgSelectionsResult;

    fn observe(&self, _: &Context) -> Result<Option<String>> {
        let status = fs::read(STATUS).cannot("read dpkg's database", STATUS)?;
        let status = String::from_utf8_lossy(&status);
        let mut records = status.split("\n\n").map(|record| fields(record, ["Package", "Architecture", "Status"]));
        let record = records
            .find(|[name, architecture, _]| *name == self.name() || format!("{name}:{architecture}") == self.name());
        Ok(record.and_then(|[.., status]| status.split(' ').next()).map(Into::into))
    }

    fn decide(&self, mark: &Option<String>, report: &mut Report<Self::Returns>) -> Result<Vec<String>> {
        let Some(mark) = mark else {
            return Err(Failure::lacks(
                Claim::Package(self.name().into()),
                format!("dpkg does not know the package '{}': install it first", self.name()),
            ));
        };
        report.returns = proto::DpkgSelectionsResult { before: Some(mark.clone()), after: Some(word(self).into()) };
        Ok((mark != word(self)).then(|| mark.clone()).into_iter().collect())
    }

    fn effects(&self, old: &String, _: &Self::Observed, _: &Context) -> Vec<Effect> {
        let [before, after] = [old.as_str(), word(self)].map(|mark| format!("{} {mark}\n", self.name()));
        let effect = Effect::update(resource("dpkg selection", self.name())).changing("selection", old, word(self));
        vec![effect.because(format!("{} is marked {old}", self.name())).shown_as(proto::Diff {
            before,
            after,
            ..Default::default()
        })]
    }

    fn apply(&self, _: &String, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        tools::wait_for_dpkg(door)?;
        let line = format!("{} {}\n", one_line("name", self.name())?, word(self));
        Program::tool("dpkg", door)?.arg("--set-selections").input(line).check().map(drop)
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("dpkg selection", self.name())]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::DpkgSelections {
    fn healing(&self) -> Healing {
        match self.selection() {
            Selection::Deinstall | Selection::Purge => crate::packages::REMOVAL,
            _ => Healing::Repaired,
        }
    }
}

fn word(task: &proto::DpkgSelections) -> &'static str {
    match task.selection() {
        Selection::Hold => "hold",
        Selection::Deinstall => "deinstall",
        Selection::Purge => "purge",
        Selection::Install | Selection::Unspecified => "install",
    }
}
