//! `ping`: proof that the agent answers.

use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;

use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;

impl QueryModule for proto::Ping {
    type Returns = proto::PingResult;

    fn read(&self, _: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        if self.data() == "crash" {
            refuse!("boom");
        }
        report.returns.ping.clone_from(&self.data);
        Ok(())
    }

    fn may_be_look(&self) -> bool {
        true
    }
}
