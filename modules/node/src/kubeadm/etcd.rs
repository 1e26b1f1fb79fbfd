//! A control plane's own member of etcd, through etcd's JSON gateway, since a host has no etcdctl.

use std::time::Duration;

use hostwright_core_modules::net::http::{Body, Request};
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use proto::kubeadm_reading_result::Member;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::flag;

const PATIENCE: Duration = Duration::from_secs(10);

/// The gateway's answer to any of our requests. It leaves out what is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    /// Why it refuses.
    message: Option<String>,
    members: Option<Vec<Listed>>,
    health: String,
    reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    #[serde(rename = "ID")]
    id: String,
    name: String,
    #[serde(rename = "peerURLs")]
    peer_urls: Vec<String>,
    #[serde(rename = "clientURLs")]
    client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    is_learner: bool,
}

fn ask(url: &str, body: Option<&Value>, context: &Context) -> Result<Answer> {
    let file = |name: &str| format!("/etc/kubernetes/pki/etcd/{name}");
    let options = proto::HttpOptions {
        client_cert: Some(file("healthcheck-client.crt")),
        client_key: Some(file("healthcheck-client.key")),
        use_proxy: Some(false),
        ..Default::default()
    };
    let text = body.map(Value::to_string);
    let request = Request {
        method: if body.is_some() { "POST" } else { "GET" },
        options,
        body: text.as_deref().map(|text| Body::Bytes(text.as_bytes())),
        authorities: Some(file("ca.crt").into()),
        patience: PATIENCE,
        ..Request::default()
    };
    let said = request.send(url, context).and_then(|response| std::io::read_to_string(response.body));
    let said = said.map_err(|error| format!("{url} does not answer: {error}"))?;
    match serde_json::from_str(&said) {
        Ok(Answer { message: Some(refusal), .. }) => refuse!("etcd says: {refusal}"),
        Ok(answer) => Ok(answer),
        Err(_) => refuse!("{url} answers {said:.200}"),
    }
}

fn call(verb: &str, body: &Value, context: &Context) -> Result<Answer> {
    let urls = flag("etcd", "--advertise-client-urls=")?;
    ask(&format!("{}/v3/cluster/member/{verb}", urls.split(',').next().unwrap_or_default()), Some(body), context)
}

pub(super) fn members(with_health: bool, context: &Context) -> Result<Vec<Member>> {
    let Some(all) = call("list", &json!({}), context)?.members else { refuse!("etcd lists no members") };
    let member = |listed: Listed| {
        let flaw = if with_health { check(&listed, context).err().map(|failure| failure.msg) } else { None };
        Member { id: listed.id, name: listed.name, peer_urls: listed.peer_urls, is_learner: listed.is_learner, flaw }
    };
    Ok(all.into_iter().map(member).collect())
}

fn check(member: &Listed, context: &Context) -> Result<()> {
    let Some(url) = member.client_urls.first() else { refuse!("it has never started") };
    match ask(&format!("{url}/health"), None, context)? {
        answer if answer.health == "true" => Ok(()),
        answer => refuse!("it says {:?}", answer.reason),
    }
}

pub(super) fn remove(id: &str, context: &Context) -> Result<()> {
    if members(false, context)?.iter().any(|member| member.id == id) {
        call("remove", &json!({ "ID": id }), context)?;
    }
    Ok(())
}
