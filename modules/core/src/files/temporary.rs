//! `tempfile`.

use std::path::PathBuf;

use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::node;
use hostwright_host::{Context, expand};
use hostwright_ostext::from_os;
use hostwright_proto as proto;
use proto::tempfile::State;

use crate::driver::healing::Healing;
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;

impl ActModule for proto::Tempfile {
    /// The folder to make it in.
    type Prepared = PathBuf;
    type Returns = proto::TempfileResult;

    fn prepare(&self, context: &Context, _: &mut Report<Self::Returns>) -> Result<Option<PathBuf>> {
        let usual = || expand::variable("TMPDIR", context.environment).map_or_else(std::env::temp_dir, Into::into);
        Ok(Some(self.path.as_deref().map_or_else(usual, |path| expand::path(path, context.environment))))
    }

    fn forecast(&self, _: &PathBuf, _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        report.msg = Some("a temporary name cannot be foretold".into());
        Ok(Forecast::Unknown)
    }

    fn run(&self, folder: &PathBuf, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(self.prefix()).suffix(self.suffix()).rand_bytes(8);
        let made = match self.state() {
            State::Directory => door.make_unique_folder(&builder, folder),
            _ => door.make_unique_file(&builder, folder).map(|(_, path)| path),
        };
        let path = made.cannot("make something in", folder)?;
        report.returns = proto::TempfileResult { info: node::info(&path), path: Some(from_os(&path)) };
        Ok(Ending::Changed)
    }

    fn healing(&self) -> Healing {
        Healing::Uncovered("a temporary path")
    }
}
