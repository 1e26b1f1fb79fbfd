//! A control plane honours a token for one host's join, and forgets it afterwards.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{ActModule, Ending, Forecast};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::Context;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_kubeapi::{self as kubeapi, Object};
use hostwright_proto as proto;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::cluster::Api;
use super::config::{CLUSTER, Config, INIT};
use super::launch;
use crate::Nodes;

/// If the controller dies. A control plane pulls its images before it is done with the token.
const LIFETIME: SignedDuration = SignedDuration::from_mins(30);
const KEYS: &str = "kubeadm-certs";

impl ActModule<Nodes> for proto::KubeadmInvitation {
    type Prepared = ();
    type Returns = proto::PartResult;

    fn prepare(&self, _: &Context, _: &mut Report<Self::Returns>) -> Result<Option<()>> {
        Ok(Some(()))
    }

    fn forecast(&self, (): &(), _: &Context, _: &mut Report<Self::Returns>) -> Result<Forecast> {
        Ok(Forecast::Change)
    }

    fn run(&self, (): &(), door: &Door, _: &mut Report<Self::Returns>) -> Result<Ending> {
        // The cluster would not go back with the files.
        if let Some(witness) = door.link.witness() {
            witness.look_away();
        }
        carry_out(self, door).map(|()| Ending::Changed)
    }

    fn healing(&self) -> Healing {
        super::NOT_PINNED
    }
}

fn carry_out(task: &proto::KubeadmInvitation, door: &Door) -> Result<()> {
    let api = Api::local(door)?;
    let (id, secret) = task.token.split_once('.').unwrap_or_default();
    if task.revoke {
        let mut secrets = vec![secret_of(id)];
        if task.certificate_key.is_some() {
            // kubeadm makes a second token, whose expiry would take the keys away.
            let keys = api.get(&format!("/api/v1/namespaces/kube-system/secrets/{KEYS}"))?;
            if let Some(Object { metadata }) = kubeapi::read(&keys)? {
                secrets.extend(metadata.owner_references.first().map(|token| token.name.clone()));
            }
            secrets.push(KEYS.into());
        }
        return delete(&api, &secrets);
    }
    // `kubeadm token create` would take it as an argument.
    let token = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "bootstrap.kubernetes.io/token",
        "metadata": { "name": secret_of(id) },
        "stringData": {
            "description": "hostwright, for one join",
            "token-id": id,
            "token-secret": secret,
            "expiration": (Timestamp::now() + LIFETIME).strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    });
    api.kubectl()?.args(["create", "--validate=false", "--filename=-"]).input(token.to_string()).check()?;
    let Some(key) = &task.certificate_key else { return Ok(()) };
    let mut config = Config::default();
    config.add(INIT, &json!({ "certificateKey": key, "localAPIEndpoint": api.local_endpoint() }));
    config.add(CLUSTER, &api.config()?.1);
    launch::check("init phase upload-certs --upload-certs --skip-certificate-key-print", &config, door)
}

pub(super) fn secret_of(token_id: &str) -> String {
    format!("bootstrap-token-{token_id}")
}

pub(super) fn delete(api: &Api, secrets: &[String]) -> Result<()> {
    api.kubectl()?
        .args(["delete", "secret", "--ignore-not-found", "--wait=false", "--"])
        .args(secrets)
        .check()
        .map(drop)
}
