//! Making a new cluster on a blank host.

use std::net::SocketAddr;
use std::time::Duration;

use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::net::http::Request;
use hostwright_host::Context;
use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::checksum::hex;
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::cluster::Api;
use super::config::{self, CLUSTER, Config, INIT, JOIN};
use super::evidence::Evidence;
use super::join::Tools;
use super::node::Wanted;
use super::{addresses, invitation, launch, standing};
use crate::kubernetes::Version;

pub(super) const COMMAND: &str = "init --skip-token-print";
const PORT: u16 = 6443;

pub(crate) struct Ground {
    tools: Tools,
    server: SocketAddr,
    endpoint: String,
    /// An API server answers at the endpoint.
    is_taken: bool,
}

impl Ground {
    pub(super) fn observe(task: &proto::KubeadmInit, given: &Config, context: &Context) -> Result<Self> {
        let (tools, local) = (Tools::find(context)?, &given.get(INIT)["localAPIEndpoint"]);
        let address =
            addresses::advertised(advertise_address(task).or(local["advertiseAddress"].as_str()), &tools.addresses)?;
        let server =
            SocketAddr::new(address, local["bindPort"].as_u64().and_then(|port| port.try_into().ok()).unwrap_or(PORT));
        let shared = given.get(CLUSTER)["controlPlaneEndpoint"].as_str().or(task.endpoint.as_deref());
        let endpoint = shared.map_or(Ok(server.to_string()), |shared| addresses::endpoint(shared, server.port()))?;
        Ok(Self { is_taken: shared.is_some() && is_an_api_server(&endpoint, context), tools, server, endpoint })
    }

    /// kubeadm's configuration, or a refusal.
    pub(super) fn plan(
        &self,
        task: &proto::KubeadmInit,
        host: &Evidence,
        given: &Config,
        report: &mut Report<proto::KubeadmInitResult>,
    ) -> Result<Config> {
        if let Some(remains) = standing::remains(host) {
            return Err(standing::half(host, &remains, false).into());
        } else if !task.may_found {
            refuse!("this host is in no cluster");
        } else if self.is_taken {
            refuse!(
                "an API server answers at {} already, so no second cluster is made: name its hosts in control_planes",
                self.endpoint
            );
        }
        let version = match (task.version.as_deref().map(Version::given).transpose()?, self.tools.kubeadm) {
            (Some(wanted), Some(kubeadm)) if wanted.covers(kubeadm) => Some(kubeadm),
            (Some(wanted @ Version { patch: None, .. }), Some(kubeadm)) => {
                refuse!("kubeadm is {kubeadm}, so version needs a patch number, as in {wanted}.0")
            }
            (wanted, kubeadm) => wanted.or(kubeadm),
        };
        self.tools.check(version, report)?;

        let taints = Wanted::of(&task.node.clone().unwrap_or_default())?.first_taints(!task.schedulable());
        let mut config = Config::default();
        let init = json!({
            "localAPIEndpoint": { "advertiseAddress": self.server.ip().to_string() },
            "nodeRegistration": config::node_registration(&host.node_name, advertise_address(task), taints),
        });
        config.add(INIT, &init);
        let cluster = json!({
            "kubernetesVersion": version.map(|version| format!("v{version}")),
            "controlPlaneEndpoint": self.endpoint,
            "imageRepository": task.image_repository,
            "apiServer": { "certSANs": task.cert_sans },
            "networking": {
                "podSubnet": task.pod_subnet.as_deref().unwrap_or("10.244.0.0/16").replace(' ', ""),
                "serviceSubnet": task.service_subnet.as_deref().unwrap_or("10.96.0.0/12").replace(' ', ""),
            },
        });
        config.add(CLUSTER, &cluster);
        config.overlay(given, |kind| kind != JOIN);
        let subnet = |name: &str| config.get(CLUSTER)["networking"][name].as_str().unwrap_or_default();
        addresses::check_subnets(subnet("podSubnet"), subnet("serviceSubnet"), &self.tools.addresses)?;
        (report.returns.endpoint, report.returns.version) =
            (Some(self.endpoint.clone()), version.map(|one| one.to_string()));
        Ok(config)
    }
}

fn advertise_address(task: &proto::KubeadmInit) -> Option<&str> {
    task.registration.as_ref()?.advertise_address.as_deref()
}

/// A load balancer with nothing behind it also takes connections, so it goes by a header of the answer.
fn is_an_api_server(endpoint: &str, context: &Context) -> bool {
    let options = proto::HttpOptions { validate_certs: Some(false), use_proxy: Some(false), ..Default::default() };
    let request = Request { method: "GET", options, patience: Duration::from_secs(3), ..Request::default() };
    request
        .send(&format!("https://{endpoint}/version"), context)
        .is_ok_and(|answer| answer.headers.contains_key("audit-id"))
}

/// kubeadm always makes a token. Unless the playbook asked for one, it gets one that we can delete.
pub(super) fn apply(config: &Config, door: &Door) -> Result<()> {
    if config.get(INIT)["bootstrapTokens"].as_array().is_some_and(|tokens| !tokens.is_empty()) {
        return launch::enter(COMMAND, config, door);
    }
    let random: [u8; 11] = hostwright_host::random()?;
    let (id, secret) = (hex(&random[..3]), hex(&random[3..]));
    let token: Value = json!({ "token": format!("{id}.{secret}"), "ttl": "5m" });
    let mut config = config.clone();
    config.add(INIT, &json!({ "bootstrapTokens": [token] }));
    launch::enter(COMMAND, &config, door)?;
    invitation::delete(&Api::local(door)?, &[invitation::secret_of(&id)])
}
