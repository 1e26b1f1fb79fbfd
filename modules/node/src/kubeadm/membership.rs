//! What the healer watches of a node. It asks no API, and repairs nothing.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Result;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::certificates;
use super::evidence::{Evidence, STATIC_PODS};
use crate::Nodes;

impl StateModule<Nodes> for proto::KubeadmMembership {
    /// Everything that is wrong.
    type Observed = Vec<String>;
    type Change = String;
    type Returns = proto::PartResult;

    /// The cluster would not go back with the files.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, _: &Context) -> Result<Vec<String>> {
        let host = Evidence::gather(None)?;
        let mut flaws = Vec::from_iter(if !host.has_kubelet_conf {
            Some("the host is in no cluster".into())
        } else if host.ca_hash.as_ref() != Some(&self.ca_hash) {
            Some("the host is in another cluster".into())
        } else {
            host.is_expired.then(|| "the kubelet's certificate has expired".to_owned())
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

    fn effects(&self, flaw: &String, _: &Vec<String>, _: &Context) -> Vec<Effect> {
        vec![Effect::update(resource("cluster", "membership")).because(flaw)]
    }

    fn apply(&self, flaw: &String, _: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        Err(format!("{flaw}, and only a run puts that right").into())
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("cluster", "membership")]
    }
}

impl Healable<Nodes> for proto::KubeadmMembership {
    fn healing(&self) -> Healing {
        Healing::Watched("cluster membership")
    }
}
