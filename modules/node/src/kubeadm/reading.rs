//! What the controller reads of a cluster to plan an upgrade or a removal.

use hostwright_core_modules::driver::kinds::QueryModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_proto as proto;

use super::cluster::Api;
use super::etcd;
use crate::Nodes;

impl QueryModule<Nodes> for proto::KubeadmReading {
    type Returns = proto::KubeadmReadingResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let (api, found) = (Api::local(context)?, &mut report.returns);
        found.server = api.server.to_string();
        match self.paths.iter().map(|path| Ok(api.get(path)?.to_string())).collect::<Result<_>>() {
            Ok(answers) => found.answers = answers,
            Err(failure) => found.silence = Some(failure.msg),
        }
        match self.with_etcd.then(|| etcd::members(true, context)).transpose() {
            Ok(members) => found.members = members.unwrap_or_default(),
            Err(failure) => found.etcd_silence = Some(failure.msg),
        }
        Ok(())
    }
}
