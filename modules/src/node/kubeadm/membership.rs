//! What the healer watches of a node. It asks no API, and repairs nothing.

use hostwright_proto as proto;

use super::certificates;
use super::evidence::{Evidence, STATIC_PODS};
use crate::driver::{Claim, Module, Report, resource};
use crate::failure::Result;
use crate::{Context, Environment, Healing};

impl Module for proto::KubeadmMembership {
    /// Everything that is wrong.
    type Observed = Vec<String>;
    type Change = String;
    type Returns = proto::PartResult;

    fn observe(&self, _: &Context) -> Result<Vec<String>> {
        let host = Evidence::gather(None)?;
        let mut flaws = Vec::from_iter(match () {
            () if !host.has_kubelet_conf => Some("the host is in no cluster".into()),
            () if host.ca_hash.as_ref() != Some(&self.ca_hash) => Some("the host is in another cluster".into()),
            () => host.is_expired.then(|| "the kubelet's certificate has expired".to_owned()),
        });
        if self.is_control_plane && flaws.is_empty() {
            let absent = STATIC_PODS[..3].iter().filter(|pod| !host.static_pods.contains(pod));
            flaws.extend(absent.map(|pod| format!("the manifest of {pod} is missing")));
            let lacking = certificates::lacking(&self.cert_sans)?;
            flaws.extend(lacking.iter().map(|name| format!("the API's certificate lacks {name}")));
            flaws.extend(certificates::Expiries::read()?.soonest(self.least_days));
        }
        Ok(flaws)
    }

    fn decide(&self, flaws: &Vec<String>, _: &mut Report<Self::Returns>) -> Result<Vec<String>> {
        Ok(flaws.clone())
    }

    fn apply(&self, flaw: &String, _: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        Err(format!("{flaw}, and only a run puts that right").into())
    }

    fn drift(&self, flaw: &String) -> Option<String> {
        Some(flaw.clone())
    }

    fn healing(&self) -> Healing {
        Healing::Watched("cluster membership")
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("cluster", "membership")]
    }
}
