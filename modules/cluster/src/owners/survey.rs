//! `cluster_owners`: the objects with more than one owner, and where those differ.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use hostwright_core_modules::driver::kinds::QueryModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use hostwright_proto::cluster_owners_result::{Field, Object};
use serde_json::Value;

use super::fields::{self, Fields};
use super::{HELM_LABEL, Owner, RANCHER, Tool, managers};
use crate::Clusters;
use crate::api::{self, Api, Resource};
use crate::json::{self, text};
use crate::shown::MASK;

/// The owners' own marks differ by nature.
const MARKS: [&str; 6] = ["toolkit.fluxcd.io/", "meta.helm.sh/", "argoproj.io/", "config.k8s.io/", RANCHER, HELM_LABEL];
const UNPACKED_LIMIT: u64 = 64 << 20;

/// By the object's group, kind and name: each release that lists one, with its copy.
type Released = BTreeMap<String, Vec<(Owner, Value)>>;

impl QueryModule<Clusters> for proto::ClusterOwners {
    type Returns = proto::ClusterOwnersResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let api = Api::open(&self.access, &self.login, context)?;
        let (mut resources, mut seen) = (Vec::new(), BTreeSet::new());
        for (version, _) in api.versions(context)? {
            match api.kinds_of(&version, context) {
                Ok(kinds) => {
                    resources.extend(kinds.into_iter().filter(|one| seen.insert(key(&one.api_version, one.kind(), ""))))
                }
                Err(rejection) => report.warnings.push(format!("{version} was not looked at: {}", rejection.message)),
            }
        }
        if let Some(unknown) = self.kinds.iter().find(|kind| !resources.iter().any(|one| one.answers_to(kind))) {
            refuse!("the cluster has no kind {unknown}; `kubectl api-resources` lists them");
        }
        let released = releases(&api, &mut report.warnings, context)?;
        for resource in resources.iter().filter(|resource| covers(self, resource)) {
            match api.list(resource, self.namespace(), "", context) {
                Ok(objects) => {
                    report.returns.objects.extend(objects.iter().filter_map(|object| dispute(object, &released)))
                }
                Err(failure) => report.warnings.push(format!("{} was not looked at: {}", resource.kind(), failure.msg)),
            }
        }
        report.msg = Some(format!("objects with more than one owner: {}", report.returns.objects.len()));
        Ok(())
    }
}

fn covers(task: &proto::ClusterOwners, resource: &Resource) -> bool {
    let is_usual = task.kinds.is_empty() && resource.kind() != "Event";
    let can = |verb: &str| resource.described.verbs.iter().any(|own| own == verb);
    can("list")
        && can("patch")
        && (is_usual || task.kinds.iter().any(|kind| resource.answers_to(kind)))
        && (task.namespace.is_none() || resource.is_namespaced())
}

fn key(api_version: &str, kind: &str, name: &str) -> String {
    format!("{} {kind} {name}", api_version.rsplit_once('/').unwrap_or_default().0)
}

fn key_of(object: &Value) -> String {
    key(text(&object["apiVersion"]), text(&object["kind"]), text(&object["metadata"]["name"]))
}

fn decode(encoded: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()
}

/// JSON that was compressed and then encoded.
fn unpack(encoded: &str) -> Option<Value> {
    let packed = decode(encoded)?;
    json::parse(&std::io::read_to_string(flate2::read::GzDecoder::new(&*packed).take(UNPACKED_LIMIT)).ok()?).ok()
}

/// An object bears the marks of one release only, so the others are found in Helm's own records.
fn releases(api: &Api, warnings: &mut Vec<String>, context: &Context) -> Result<Released> {
    let mut released = Released::new();
    let Some(secrets) = api.resource("v1", "Secret", context)? else { return Ok(released) };
    let records = api.list(&secrets, "", &api::selecting("label", &["owner=helm,status=deployed".into()]), context);
    for record in records
        .inspect_err(|failure| warnings.push(format!("Helm's records were not read: {}", failure.msg)))
        .unwrap_or_default()
    {
        let Some(release) =
            decode(text(&record["data"]["release"])).and_then(|inner| unpack(str::from_utf8(&inner).ok()?))
        else {
            warnings.push(format!("Helm's record {} cannot be read, and is left out", json::title(&record)));
            continue;
        };
        let namespace = text(&release["namespace"]);
        for mut object in api::objects_in(text(&release["manifest"]))? {
            let by_flux = super::of(&object).into_iter().find(|owner| owner.tool == Tool::FluxRelease);
            let owner = by_flux.unwrap_or_else(|| Owner::release(namespace, text(&release["name"])));
            if text(&object["metadata"]["namespace"]).is_empty() {
                *json::slot(&mut object, &["metadata", "namespace"]) = namespace.into();
            }
            released.entry(key_of(&object)).or_default().push((owner, object));
        }
    }
    Ok(released)
}

/// What an owner wants: its own copy where the cluster has one, and else the fields that it holds.
fn wish(owner: &Owner, object: &Value) -> Fields {
    let note = |key: &str| text(&object["metadata"]["annotations"][key]);
    let copy = match owner.tool {
        Tool::Rke2 => unpack(note(&format!("{RANCHER}/applied"))),
        Tool::ArgoCd | Tool::Kubectl => json::parse(note(json::LAST_APPLIED)).ok(),
        _ => None,
    };
    copy.map_or_else(|| fields::within(&fields::sets(owner, object), object), |copy| fields::flatten(&copy))
}

pub(super) fn dispute(object: &Value, released: &Released) -> Option<Object> {
    let namespace = object["metadata"]["namespace"].as_str();
    let copies = released.get(&key_of(object)).into_iter().flatten();
    let copies =
        copies.filter(|(_, copy)| namespace.is_none_or(|namespace| copy["metadata"]["namespace"] == namespace));
    let mut wishes: Vec<(Owner, Fields)> = copies.map(|(owner, copy)| (owner.clone(), fields::flatten(copy))).collect();
    let mut marked = super::of(object);
    let is_recorded = |owner: &Owner| managers(object).any(|(manager, _)| owner.is_manager(manager));
    let kubectl = Owner { tool: Tool::Kubectl, name: String::new() };
    if is_recorded(&kubectl) && marked.iter().any(is_recorded) {
        marked.push(kubectl);
    }
    marked.retain(|owner| wishes.iter().all(|(known, _)| known != owner));
    if wishes.len() + marked.len() < 2 {
        return None;
    }
    wishes.extend(marked.into_iter().map(|owner| (owner.clone(), wish(&owner, object))));
    let paths: BTreeSet<&String> = wishes.iter().flat_map(|(_, fields)| fields.keys()).collect();
    let is_mark = |path: &str| path.starts_with("metadata.") && MARKS.iter().any(|mark| path.contains(mark));
    let differs =
        |path: &&String| !is_mark(path) && wishes.iter().any(|(_, fields)| fields.get(*path) != wishes[0].1.get(*path));
    let field = |path: &String| {
        let is_secret = object["kind"] == "Secret" && !path.starts_with("metadata.");
        let shown = |value: &Value| json::returned(&if is_secret { MASK.into() } else { value.clone() });
        let values = wishes.iter().filter_map(|(owner, fields)| Some((owner.id(), shown(fields.get(path)?))));
        Field { path: Some(path.clone()), values: values.collect() }
    };
    let word = |value: &Value| value.as_str().map(str::to_owned);
    Some(Object {
        api_version: word(&object["apiVersion"]),
        kind: word(&object["kind"]),
        namespace: namespace.map(Into::into),
        name: word(&object["metadata"]["name"]),
        owners: wishes.iter().map(|(owner, _)| owner.id()).collect(),
        fields: paths.into_iter().filter(differs).map(field).collect(),
    })
}
