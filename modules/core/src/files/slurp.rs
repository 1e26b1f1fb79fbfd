//! `slurp`: a file's content.

use hostwright_host::failure::{Attempt, Failure, Result};
use hostwright_host::files::{links, node};
use hostwright_host::foresight;
use hostwright_host::{Context, expand};
use hostwright_proto as proto;

use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;

const LIMIT: u64 = 64 << 20;

impl QueryModule for proto::Slurp {
    type Returns = proto::SlurpResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let source = expand::text(self.src(), context.environment);
        let path = hostwright_ostext::to_path(&source);
        foresight::note_content(&path, context);
        let Some(file) = links::source(&path)? else {
            return Err(Failure::lacks_file(path, format!("File not found: {source}")));
        };
        let content = node::read(&file.path(), LIMIT).cannot("read", &source)?;
        report.returns =
            proto::SlurpResult { content: Some(content), source: Some(source), encoding: Some("base64".into()) };
        Ok(())
    }

    fn may_be_look(&self) -> bool {
        true
    }
}
