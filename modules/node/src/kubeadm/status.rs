//! What `status` shows of a node.

use hostwright_host::{Context, Intent};
use hostwright_proto as proto;

use super::certificates::Expiries;
use super::evidence::{self, KUBELET_CLIENT};
use crate::kubernetes::{KUBELET_CONF, Version};

/// `None` for a host that is in no cluster. What cannot be read is left out.
pub fn node_status() -> Option<proto::NodeStatus> {
    std::fs::metadata(KUBELET_CONF).ok()?;
    let mut status = Expiries::read().unwrap_or_default().to_status();
    let client = evidence::certificate(KUBELET_CLIENT).ok().flatten();
    status.certificates.extend(client.map(|summary| ("kubelet".into(), summary.expires.as_second())));
    status.kubelet = Version::of_program("kubelet", &Context::unlinked(Intent::Preview))
        .ok()
        .flatten()
        .map(|version| version.to_string());
    Some(status)
}
