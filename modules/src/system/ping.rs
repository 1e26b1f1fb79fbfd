//! `ping`: proof that the agent answers.

use hostwright_proto as proto;

use crate::Context;
use crate::driver::{Query, Report};
use crate::failure::{Result, refuse};

impl Query for proto::Ping {
    type Returns = proto::PingResult;

    fn read(&self, _: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        if self.data() == "crash" {
            refuse!("boom");
        }
        report.returns.ping.clone_from(&self.data);
        Ok(())
    }
}
