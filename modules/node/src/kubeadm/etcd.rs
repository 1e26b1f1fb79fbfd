//! A control plane's own member of etcd, through etcd's JSON gateway, since a host has no etcdctl.

use std::time::Duration;

use hostwright_core_modules::net::http::{Body, Request};
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use proto::kubeadm_reading_result::Member;
use serde_json::{Value, json};

use super::cluster::flag;

const PATIENCE: Duration = Duration::from_secs(10);

fn ask(url: &str, body: Option<&Value>, context: &Context) -> Result<Value> {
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
    let answer: Value = serde_json::from_str(&said).map_err(|_| format!("{url} answers {said:.200}"))?;
    answer["message"].as_str().map_or(Ok(answer.clone()), |refusal| Err(format!("etcd says: {refusal}").into()))
}

fn call(verb: &str, body: &Value, context: &Context) -> Result<Value> {
    let urls = flag("etcd", "--advertise-client-urls=")?;
    ask(&format!("{}/v3/cluster/member/{verb}", urls.split(',').next().unwrap_or_default()), Some(body), context)
}

pub(super) fn members(with_health: bool, context: &Context) -> Result<Vec<Member>> {
    let answer = call("list", &json!({}), context)?;
    let Some(all) = answer["members"].as_array() else { refuse!("etcd lists no members") };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let member = |one: &Value| Member {
        id: text(&one["ID"]),
        name: text(&one["name"]),
        peer_urls: one["peerURLs"].as_array().into_iter().flatten().map(text).collect(),
        is_learner: one["isLearner"] == true,
        flaw: with_health.then(|| check(one, context).err()).flatten().map(|failure| failure.msg),
    };
    Ok(all.iter().map(member).collect())
}

fn check(member: &Value, context: &Context) -> Result<()> {
    let Some(url) = member["clientURLs"][0].as_str() else { refuse!("it has never started") };
    match ask(&format!("{url}/health"), None, context)? {
        answer if answer["health"] == "true" => Ok(()),
        answer => refuse!("it says {}", answer["reason"]),
    }
}

pub(super) fn remove(id: &str, context: &Context) -> Result<()> {
    if members(false, context)?.iter().any(|member| member.id == id) {
        call("remove", &json!({ "ID": id }), context)?;
    }
    Ok(())
}
