//! `tempfile`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use hostwright_ostext::from_os;
use hostwright_proto as proto;
use proto::tempfile::State;

use super::node;
use crate::driver::{Claim, Module, Report};
use crate::failure::{Attempt, Result};
use crate::host::expand;
use crate::{Context, Environment, Healing, Intent};

impl Module for proto::Tempfile {
    type Observed = PathBuf;
    type Change = PathBuf;
    type Returns = proto::TempfileResult;

    fn observe(&self, context: &Context) -> Result<PathBuf> {
        let usual = || expand::variable("TMPDIR", context.environment).map_or_else(std::env::temp_dir, Into::into);
        Ok(self.path.as_deref().map_or_else(usual, |path| expand::path(path, context.environment)))
    }

    fn decide(&self, folder: &PathBuf, _: &mut Report<Self::Returns>) -> Result<Vec<PathBuf>> {
        Ok(vec![folder.clone()])
    }

    fn apply(&self, folder: &PathBuf, _: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(self.prefix()).suffix(self.suffix()).rand_bytes(8);
        let made = match self.state() {
            State::Directory => {
                builder.permissions(PermissionsExt::from_mode(0o700)).tempdir_in(folder).map(|made| made.keep())
            }
            _ => builder.tempfile_in(folder).and_then(|made| Ok(made.keep()?.1)),
        };
        let path = made.cannot("make something in", folder)?;
        report.returns = proto::TempfileResult { info: node::info(&path), path: Some(from_os(&path)) };
        Ok(())
    }

    fn describe(&self, _: &PathBuf, context: &Context, report: &mut Report<Self::Returns>) {
        if context.intent == Intent::Preview {
            report.skip("a temporary name cannot be foretold");
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn healing(&self) -> Healing {
        Healing::Uncovered("a temporary path")
    }
}
