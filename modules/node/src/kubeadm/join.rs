//! `kubeadm_join`, on the host that joins. The controller has filled in the cluster, and the invitation if one is needed.

use std::net::IpAddr;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together};
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::kubeadm_join::Role;
use proto::kubeadm_join_result::Found;
use serde_json::json;

use super::config::{self, Config, INIT, JOIN};
use super::evidence::{BOOTSTRAP_CONF, CA, Evidence};
use super::node::Wanted;
use super::{addresses, launch, standing};
use crate::Nodes;
use crate::kubernetes::Version;

pub(crate) struct Observed {
    host: Evidence,
    /// Only of a host that has yet to join, or may have to again.
    tools: Option<Tools>,
}

/// What a host enters a cluster with.
pub(super) struct Tools {
    pub(super) kubeadm: Option<Version>,
    pub(super) kubelet: Option<Version>,
    pub(super) addresses: Vec<(String, IpAddr)>,
}

impl Tools {
    pub(super) fn find(context: &Context) -> Result<Self> {
        let (kubeadm, kubelet) = (Version::of_program("kubeadm", context)?, Version::of_program("kubelet", context)?);
        Ok(Self { kubeadm, kubelet, addresses: addresses::of_host() })
    }

    pub(super) fn check<R>(&self, cluster: Option<Version>, report: &mut Report<R>) -> Result<()> {
        match (self.kubeadm, self.kubelet) {
            (Some(kubeadm), Some(kubelet)) => launch::check_skew(kubeadm, kubelet, cluster.unwrap_or(kubeadm))?,
            _ => {
                let msg = "kubeadm or the kubelet is missing, which hostwright.node.kubernetes installs";
                report.unmet.push(Failure::lacks_program("kubeadm", msg.into()));
            }
        }
        Ok(())
    }
}

pub(crate) enum Change {
    /// What a failed join left that would fail the next. None of it is the host's own.
    Tidy(Vec<&'static str>),
    Join(Config),
    Register(Step),
    Forget,
}

impl StateModule<Nodes> for proto::KubeadmJoin {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::KubeadmJoinResult;

    /// The cluster would not go back with the files.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let host = Evidence::gather(self.registration.as_ref().and_then(|given| given.node_name.as_deref()))?;
        Config::given(self.registration.as_ref())?.check_spelling(context)?;
        Ok(Observed {
            tools: (!host.has_kubelet_conf || self.rejoin()).then(|| Tools::find(context)).transpose()?,
            host,
        })
    }

    fn decide(&self, Observed { host, tools }: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (cluster, is_control_plane) = (self.cluster.clone().unwrap_or_default(), self.role() == Role::ControlPlane);
        let standing = standing::of(host, &cluster, is_control_plane);
        // The controller sends `rejoin` only with a preview, and sees to the reset itself.
        let (found, resets) = (standing.found, self.rejoin() && standing.needs_reset(&cluster, is_control_plane));
        report.returns = proto::KubeadmJoinResult {
            found: Some(found.into()),
            node_name: Some(host.node_name.clone()),
            reset: self.rejoin().then_some(resets),
        };
        match standing.refusal {
            Some(refusal) if !resets => return Err(refusal.into()),
            Some(_) if host.is_control_plane() && !is_control_plane => {
                refuse!("{} is a control plane: to join it afresh, give `role: control_plane`", host.node_name)
            }
            Some(_) if is_control_plane && !cluster.has_shared_endpoint => {
                refuse!("the cluster has no controlPlaneEndpoint, so a control plane that is reset cannot join again")
            }
            _ => {}
        }
        let (given, node) =
            (Config::given(self.registration.as_ref())?, Wanted::of(&self.node.clone().unwrap_or_default())?);
        let Some(tools) = tools.as_ref().filter(|_| resets || !host.has_kubelet_conf) else {
            if found == Found::Deleted {
                report.warnings.push(format!("{} was deleted from the cluster, so it registers again", host.node_name));
                return Ok(vec![Change::Register(Step::new("systemctl restart kubelet"))]);
            }
            return Ok(Vec::from_iter(host.failure.as_ref().map(|_| Change::Forget)));
        };
        tools.check(Version::parse(&cluster.version), report)?;
        if let Some(unmet) = report.unmet.last().filter(|_| resets) {
            refuse!("{}, so the host is not reset", unmet.msg);
        }
        addresses::check_subnets(&cluster.pod_subnet, &cluster.service_subnet, &tools.addresses)?;
        let address = self.registration.as_ref().and_then(|given| given.advertise_address.as_deref());
        address.map(|address| addresses::advertised(Some(address), &tools.addresses)).transpose()?;

        let mut config = Config::default();
        let bootstrap = json!({ "apiServerEndpoint": cluster.endpoint, "caCertHashes": [cluster.ca_hash] });
        let registration = config::node_registration(&host.node_name, address, node.first_taints(is_control_plane));
        config.add(JOIN, &json!({ "discovery": { "bootstrapToken": bootstrap }, "nodeRegistration": registration }));
        // One `configuration` can then serve the control plane that makes a cluster and those that join it.
        let init = given.get(INIT);
        config.add(JOIN, &json!({ "nodeRegistration": init["nodeRegistration"], "patches": init["patches"], "timeouts": init["timeouts"] }));
        if is_control_plane {
            let local = json!({ "advertiseAddress": address, "bindPort": init["localAPIEndpoint"]["bindPort"] });
            config.add(JOIN, &json!({ "controlPlane": { "localAPIEndpoint": local } }));
        }
        config.overlay(&given, |kind| kind == JOIN);

        let mut changes = Vec::new();
        if found == Found::HalfJoined && !resets {
            report
                .warnings
                .extend(host.failure.as_ref().map(|failure| format!("the host is half-joined. Earlier, {failure}")));
            changes.push(Change::Tidy([BOOTSTRAP_CONF].into_iter().chain((!is_control_plane).then_some(CA)).collect()));
        }
        changes.push(Change::Join(config));
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        match change {
            Change::Tidy(files) => shown_together(
                files.iter().map(|file| Effect::delete(claim::file(file)).journalled()),
                Step::new("rm -f").args(files).diff(),
            ),
            Change::Join(config) => {
                vec![
                    Effect::create(resource("cluster", "membership"))
                        .irreversible()
                        .shown_as(launch::diff("join", config)),
                ]
            }
            Change::Register(step) => {
                vec![Effect::restart(Claim::UnitState("kubelet.service".into())).shown_as(step.diff())]
            }
            Change::Forget => Vec::new(),
        }
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Tidy(files) => {
                Step::new("systemctl stop kubelet").check(door)?;
                files.iter().try_for_each(|file| door.remove_file(file).map(drop).cannot("remove", file))
            }
            Change::Join(config) => {
                let invitation =
                    self.invitation.as_ref().ok_or("the host has changed since it was looked at: run again")?;
                let keys = invitation.certificate_key.as_ref().map(|key| json!({ "certificateKey": key }));
                let mut config = config.clone();
                config.add(
                    JOIN,
                    &json!({ "discovery": { "bootstrapToken": { "token": invitation.token } }, "controlPlane": keys }),
                );
                launch::enter("join", &config, door)
            }
            Change::Register(step) => step.check(door).map(drop),
            Change::Forget => launch::forget(door),
        }
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named("kubeadm".into())]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Nodes> for proto::KubeadmJoin {
    fn healing(&self) -> Healing {
        super::NOT_PINNED
    }
}
