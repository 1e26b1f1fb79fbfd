//! `dpkg_selections`.

use std::fs;

use hostwright_proto as proto;
use proto::dpkg_selections::Selection;

use super::state::fields;
use super::{STATUS, tools};
use crate::driver::{Claim, Module, Report, resource};
use crate::failure::{Attempt, Failure, Result};
use crate::host::config_file::one_line;
use crate::host::program::Program;
use crate::locks::Lock;
use crate::{Context, Environment, Healing};

impl Module for proto::DpkgSelections {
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
            return Err(Failure::missing(format!(
                "dpkg does not know the package '{}': install it first",
                self.name()
            )));
        };
        report.returns = proto::DpkgSelectionsResult { before: Some(mark.clone()), after: Some(word(self).into()) };
        Ok((mark != word(self)).then(|| mark.clone()).into_iter().collect())
    }

    fn apply(&self, _: &String, context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        tools::wait_for_dpkg(context)?;
        let line = format!("{} {}\n", one_line("name", self.name())?, word(self));
        Program::tool("dpkg", context)?.arg("--set-selections").input(line).check().map(drop)
    }

    fn diff(&self, old: &String, _: &Context) -> Option<proto::Diff> {
        let line = |mark: &str| format!("{} {mark}\n", self.name());
        Some(proto::Diff { before: line(old), after: line(word(self)), ..Default::default() })
    }

    fn drift(&self, old: &String) -> Option<String> {
        Some(format!("{} is marked {old}", self.name()))
    }

    fn healing(&self) -> Healing {
        match self.selection() {
            Selection::Deinstall | Selection::Purge => crate::packages::REMOVAL,
            _ => Healing::Repaired,
        }
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("dpkg selection", self.name())]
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
