//! What the controller asks a host before it decides who makes or joins what.

use hostwright_proto as proto;

use super::certificates;
use super::cluster::Api;
use super::evidence::Evidence;
use crate::Context;
use crate::driver::{Query, Report};
use crate::failure::Result;

impl Query for proto::KubeadmSurvey {
    type Returns = proto::KubeadmSurveyResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let host = Evidence::gather(self.node_name.as_deref())?;
        let serves = host.has_kubelet_conf && host.is_control_plane();
        report.returns = proto::KubeadmSurveyResult {
            is_member: host.has_kubelet_conf,
            is_control_plane: host.is_control_plane(),
            lacks_names: serves && !certificates::lacking(&self.cert_sans)?.is_empty(),
            node_name: host.node_name,
            ca_hash: host.ca_hash,
            cluster: None,
        };
        if let Some(node) = self.about.as_deref().filter(|_| serves) {
            report.returns.cluster = Some(Api::local(context)?.state(node, self.with_etcd)?.view);
        }
        Ok(())
    }
}
