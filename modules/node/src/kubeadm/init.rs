//! `kubeadm_init` on one host: it makes a cluster there, or looks after a control plane's certificates.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together, summary};
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::certificates::{self, Expiries};
use super::cluster::{Api, State};
use super::config::{CLUSTER, Config};
use super::evidence::{self, ADMIN_CONF, Evidence};
use super::found::{self, Ground};
use super::node::Wanted;
use super::{addresses, launch, standing};
use crate::Nodes;
use crate::kubernetes::Version;

/// With fewer days left, a certificate that is not renewed gets a warning.
const WARNING_DAYS: u32 = 30;
const AUTHORITY_WARNING_DAYS: u32 = 365;

pub(crate) enum Seen {
    Blank(Ground),
    Joining,
    Member(Box<Member>),
}

pub(crate) struct Member {
    /// Why not, if its API server does not answer.
    cluster: std::result::Result<State, String>,
    /// What the task's `image_repository` and `advertise_address` say, and the cluster does not have.
    differences: Vec<String>,
    expiries: Expiries,
    lacking: Vec<String>,
    can_sign: bool,
    is_restart_owed: bool,
}

pub(crate) enum Change {
    Found(Config),
    Renew,
    Restart,
    AddNames { names: Vec<String>, node_name: String },
    ListNames(Vec<String>),
}

impl StateModule<Nodes> for proto::KubeadmInit {
    type Observed = (Evidence, Config, Seen);
    type Change = Change;
    type Returns = proto::KubeadmInitResult;

    /// The cluster would not go back with the files.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        addresses::check_sans(&self.cert_sans)?;
        let given = Config::given(self.registration.as_ref())?;
        let host = Evidence::gather(self.registration.as_ref().and_then(|given| given.node_name.as_deref()))?;
        given.check_spelling(context)?;
        let seen = if host.has_kubelet_conf {
            let cluster = Api::local(context).and_then(|api| api.state(&host.node_name, true));
            let differences = match &cluster {
                Ok(state) => differences(self, &given, state, context)?,
                Err(_) => Vec::new(),
            };
            Seen::Member(Box::new(Member {
                differences,
                cluster: cluster.map_err(|failure| failure.msg),
                expiries: Expiries::read()?,
                lacking: certificates::lacking(&self.cert_sans)?,
                can_sign: certificates::can_sign(),
                is_restart_owed: certificates::is_restart_owed(),
            }))
        } else if self.cluster.is_some() {
            Seen::Joining
        } else {
            Seen::Blank(Ground::observe(self, &given, context)?)
        };
        Ok((host, given, seen))
    }

    fn decide(&self, (host, given, seen): &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        report.returns.node_name = Some(host.node_name.clone());
        Wanted::of(&self.node.clone().unwrap_or_default())?;
        match seen {
            Seen::Blank(ground) => Ok(vec![Change::Found(ground.plan(self, host, given, report)?)]),
            Seen::Joining => {
                check_unchangeable(self, &self.cluster.clone().unwrap_or_default(), report).map(|()| Vec::new())
            }
            Seen::Member(member) => upkeep(self, host, member, report),
        }
    }

    fn effects(&self, change: &Change, _: &Self::Observed, _: &Context) -> Vec<Effect> {
        let cluster = |part: &str| resource("cluster", part);
        match change {
            Change::Found(config) => {
                vec![
                    Effect::create(cluster("membership")).irreversible().shown_as(launch::diff(found::COMMAND, config)),
                ]
            }
            Change::Renew => {
                vec![Effect::update(cluster("certificates")).shown_as(Step::new("kubeadm certs renew all").diff())]
            }
            Change::Restart => {
                let line = "+ restart the API server, the controller manager and the scheduler\n";
                vec![Effect::restart(cluster("control plane")).shown_as_text(line)]
            }
            Change::AddNames { names, .. } => {
                let line = format!("+ in the API's certificate: {}\n", names.join(", "));
                shown_together(certificates::replacement_effects(), summary(line))
            }
            Change::ListNames(names) => {
                let line = format!("+ in kubeadm-config's certSANs: {}\n", names.join(", "));
                vec![Effect::update(cluster("configuration")).shown_as_text(line)]
            }
        }
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Found(config) => found::apply(config, door),
            Change::Renew => certificates::renew(door),
            Change::Restart => certificates::restart(door),
            Change::AddNames { names, node_name } => certificates::add_names(names, node_name, door),
            Change::ListNames(names) => certificates::list_names(names, door),
        }
    }

    fn describe(&self, _: &Self::Observed, _: &Context, report: &mut Report<Self::Returns>) {
        report.returns.certificates = Expiries::read().unwrap_or_default().by_name();
        report.returns.kubeconfig =
            evidence::read(ADMIN_CONF).ok().flatten().and_then(|text| String::from_utf8(text).ok());
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named("kubeadm".into())]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Nodes> for proto::KubeadmInit {
    fn healing(&self) -> Healing {
        super::NOT_PINNED
    }
}

fn differences(task: &proto::KubeadmInit, given: &Config, state: &State, context: &Context) -> Result<Vec<String>> {
    let mut all = Vec::new();
    let repository = task.image_repository.as_deref().filter(|_| given.get(CLUSTER)["imageRepository"].is_null());
    if repository.is_some_and(|wanted| state.config["imageRepository"] != wanted) {
        all.push("image_repository".into());
    }
    let address = task.registration.as_ref().and_then(|given| given.advertise_address.as_deref()?.parse().ok());
    if address.is_some() && address != Some(Api::local(context)?.server.ip()) {
        all.push("advertise_address".into());
    }
    Ok(all)
}

fn upkeep(
    task: &proto::KubeadmInit,
    host: &Evidence,
    member: &Member,
    report: &mut Report<proto::KubeadmInitResult>,
) -> Result<Vec<Change>> {
    if !host.is_control_plane() && host.failure.is_none() {
        refuse!("{} is a worker, and kubeadm_init is for control planes", host.node_name);
    }
    let days = task.renew_within_days();
    let due = member.expiries.soonest(days).filter(|_| days > 0 && member.can_sign);
    let renews = due.is_some() || member.is_restart_owed;
    let mut unlisted = task.cert_sans.clone();
    match &member.cluster {
        _ if host.failure.as_ref().is_some_and(|failure| failure.starts_with("`kubeadm init")) => {
            let flaw =
                format!("`kubeadm init` did not finish (if it was finished by hand, remove {})", launch::FAILURE);
            return Err(standing::half(host, &flaw, false).into());
        }
        Ok(State { config, view }) => {
            standing::of(host, view, true).refusal.map_or(Ok(()), Err)?;
            check_unchangeable(task, view, report)?;
            if !member.differences.is_empty() {
                let names = member.differences.join(" and ");
                refuse!("the cluster does not have the task's {names}, which cannot change: give the task its value");
            }
            unlisted = certificates::unlisted(&task.cert_sans, config);
        }
        Err(why) if host.failure.is_some() || host.static_pods.len() < 3 => {
            return Err(standing::half(host, why, true).into());
        }
        // Its certificates may be why.
        Err(_) if renews => {}
        Err(why) => refuse!("{why}\nThis host is a control plane, so it is left as it is: see `journalctl -u kubelet`"),
    }
    if !member.lacking.is_empty() && !member.can_sign {
        refuse!(
            "the API's certificate lacks {}, and the authority's key is not on this host",
            member.lacking.join(", ")
        );
    }
    report.warnings.extend(member.expiries.soonest_authority(AUTHORITY_WARNING_DAYS));
    report.warnings.extend(member.expiries.soonest(WARNING_DAYS).filter(|_| due.is_none()));
    report.msg = due.as_ref().map(|due| format!("renewed, since {due}"));

    let (names, node_name) = (member.lacking.clone(), host.node_name.clone());
    let changes = [
        due.map(|_| Change::Renew),
        renews.then_some(Change::Restart),
        (!names.is_empty()).then_some(Change::AddNames { names, node_name }),
        (!unlisted.is_empty() && !task.names_are_listed).then_some(Change::ListNames(unlisted)),
    ];
    Ok(changes.into_iter().flatten().collect())
}

/// Refuses arguments that differ from what a cluster was made with.
fn check_unchangeable(
    task: &proto::KubeadmInit,
    cluster: &proto::KubeadmCluster,
    report: &mut Report<proto::KubeadmInitResult>,
) -> Result<()> {
    let port = cluster.endpoint.rsplit(':').next().and_then(|port| port.parse().ok()).unwrap_or_default();
    let is_same_endpoint = |given: &str, own: &str| addresses::endpoint(given, port).is_ok_and(|given| given == own);
    let arguments = [
        ("endpoint", &task.endpoint, &cluster.endpoint, &is_same_endpoint as &dyn Fn(&str, &str) -> bool),
        ("pod_subnet", &task.pod_subnet, &cluster.pod_subnet, &addresses::are_same_subnets),
        ("service_subnet", &task.service_subnet, &cluster.service_subnet, &addresses::are_same_subnets),
    ];
    for (name, given, own, is_same) in arguments {
        if let Some(given) = given.as_ref().filter(|given| !is_same(given, own)) {
            refuse!("{name} is {given}, but the cluster was made with '{own}', and that cannot be changed");
        }
    }
    let version = Version::parse(&cluster.version);
    if let Some((wanted, own)) = task.version.as_deref().map(Version::given).transpose()?.zip(version)
        && !wanted.covers(own)
    {
        report.warnings.push(format!("the cluster is {own} and stays so: version {wanted} counts only for a new one"));
    }
    (report.returns.endpoint, report.returns.version) =
        (Some(cluster.endpoint.clone()), version.map(|own| own.to_string()));
    Ok(())
}
