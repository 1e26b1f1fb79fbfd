//! One write to one object. The server's dry run of that same request is its preview.

use std::collections::BTreeSet;

use hostwright_host::Context;
use hostwright_host::failure::Result;
use serde_json::{Value, json};

use crate::api::{self, Answer, Api, Rejection, Resource};
use crate::json::{self, LAST_APPLIED, slot, text};
use crate::owners::{self, MANAGER, Operation, Owner};
use crate::shown;

pub(super) const STRATEGIC: &str = "strategic-merge-patch+json";
pub(super) const MERGE: &str = "merge-patch+json";
/// The code of our own rejection of a kind that the cluster does not serve.
pub(super) const NO_KIND: u16 = 1;
/// How often an object that changes under a look is looked at again.
const LOOKS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Write {
    /// The definition as a patch, of the first of these types that the kind takes.
    Merge(Vec<&'static str>),
    Replace,
    Apply,
    ServerSide {
        manager: String,
        force: bool,
    },
    /// Another document than the definition, with its type.
    Patch(&'static str, Value),
    Delete(Value),
}

#[derive(Clone, Debug)]
pub(super) struct Edit {
    /// It has at least a version, a kind and a name.
    pub(super) object: Value,
    pub(super) write: Write,
    /// A missing object is made. Only such an edit, which holds all that is wanted, takes one over.
    pub(super) creates: bool,
    /// The server's `fieldValidation`.
    pub(super) validation: &'static str,
}

/// An object as it is, and as an edit would leave it. Null is no object.
#[derive(Clone)]
pub(super) struct Sight {
    pub(super) resource: Option<Resource>,
    pub(super) live: Value,
    pub(super) foreseen: Answer,
    /// What a server-side apply that met a conflict would have done by force.
    forced: Option<Value>,
    /// The owners that it is taken from.
    taken: Vec<Owner>,
}

impl Edit {
    pub(super) fn of(object: Value, write: Write) -> Self {
        Self { object, write, creates: false, validation: "Warn" }
    }

    pub(super) fn deletes(&self) -> bool {
        matches!(self.write, Write::Delete(_))
    }

    pub(super) fn lacks_namespace(&self, sight: &Sight) -> bool {
        sight.resource.as_ref().is_some_and(Resource::is_namespaced)
            && text(&self.object["metadata"]["namespace"]).is_empty()
    }

    /// It fails only if the cluster cannot be asked.
    pub(super) fn look(&self, api: &Api, take_over: &[String], context: &Context) -> Result<Sight> {
        let (version, kind) = (text(&self.object["apiVersion"]), text(&self.object["kind"]));
        let message = format!(
            "the cluster serves no kind {kind} in {version}: install its definition first, or see `kubectl api-resources`"
        );
        let foreseen = Err(Rejection { code: NO_KIND, message });
        let mut sight = Sight {
            resource: api.resource(version, kind, context)?,
            live: Value::Null,
            foreseen,
            forced: None,
            taken: Vec::new(),
        };
        let Some(resource) = sight.resource.clone() else { return Ok(sight) };
        if self.lacks_namespace(&sight) && (self.creates || !self.deletes()) {
            return Ok(Sight {
                foreseen: Err(Rejection { code: 400, message: "it needs a `namespace`".into() }),
                ..sight
            });
        }
        for _ in 0..LOOKS {
            if !text(&self.object["metadata"]["name"]).is_empty() {
                match api.get(&resource.path_of(&self.object), context) {
                    Err(rejection) if rejection.code != 0 => return Ok(Sight { foreseen: Err(rejection), ..sight }),
                    live => sight.live = live?,
                }
            }
            let owners = owners::of(&sight.live);
            sight.taken = owners.iter().filter(|owner| self.creates && owner.is_among(take_over)).cloned().collect();
            sight.foreseen = self.request(api, &sight, true, false, context);
            let is_conflict = sight.foreseen.as_ref().is_err_and(|rejection| rejection.code == 409);
            if is_conflict && !owners.is_empty() && matches!(self.write, Write::ServerSide { .. }) {
                sight.forced = self.request(api, &sight, true, true, context).ok();
            }
            let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
            let has_moved = match &sight.foreseen {
                Ok(after) => !self.deletes() && !sight.live.is_null() && version(after) != version(&sight.live),
                Err(_) => is_conflict && self.write == Write::Replace,
            };
            if !has_moved {
                break;
            }
        }
        if let Ok(after) = &mut sight.foreseen {
            let patch = owners::hand_over(after, &sight.taken, false);
            if patch.is_object() {
                json::merge(after, &patch);
            }
        }
        Ok(sight)
    }

    pub(super) fn perform(&self, api: &Api, sight: &Sight, context: &Context) -> Answer {
        let written = self.request(api, sight, false, false, context)?;
        match (owners::hand_over(&written, &sight.taken, false), &sight.resource) {
            (patch @ Value::Object(_), Some(resource)) => api.send(
                "PATCH",
                &format!("{}?fieldManager={MANAGER}", resource.path_of(&written)),
                Some((MERGE, &patch)),
                context,
            ),
            _ => Ok(written),
        }
    }

    fn request(&self, api: &Api, sight: &Sight, is_dry: bool, by_force: bool, context: &Context) -> Answer {
        let Some(resource) = sight.resource.as_ref().filter(|_| self.creates || !sight.live.is_null()) else {
            return Ok(Value::Null);
        };
        let mut object = self.object.clone();
        resource.stamp(&mut object);
        if !resource.is_namespaced() {
            json::remove(&mut object, "/metadata", "namespace");
        }
        let query = format!("fieldValidation={}{}", self.validation, if is_dry { "&dryRun=All" } else { "" });
        let own = format!("{}?{query}&fieldManager=", resource.path_of(&object));
        let patch = |types: &[&str], body: &Value| {
            let mut answers = types.iter().map(|kind| {
                let mut body = body.clone();
                if *kind == STRATEGIC {
                    leave_out_unchanged_ports(&mut body, &sight.live);
                }
                api.send("PATCH", &format!("{own}{MANAGER}"), Some((kind, &body)), context)
            });
            let message = "its kind does not take that `merge_type`".into();
            answers
                .find(|answer| !matches!(answer, Err(Rejection { code: 415, .. })))
                .unwrap_or(Err(Rejection { code: 415, message }))
        };
        if self.write == Write::Apply {
            // In a hand-over the record is the earlier owner's, and going by it would remove what only that has set.
            let recorded =
                sight.live["metadata"]["annotations"][LAST_APPLIED].as_str().filter(|_| sight.taken.is_empty());
            let is_same =
                |last: &str| json::parse(last).is_ok_and(|last| json::content(&last) == json::content(&object));
            if recorded.is_some_and(|last| !is_same(last)) {
                return self.apply_with_kubectl(api, &object, is_dry, context);
            }
            // With nothing to remove, applying is patching, which needs no further process.
            let record = recorded.map_or_else(|| object.to_string(), Into::into);
            *slot(&mut object, &["metadata", "annotations", LAST_APPLIED]) = record.into();
        }
        match &self.write {
            Write::ServerSide { manager, force } => {
                let force = *force || by_force || !sight.taken.is_empty();
                api.send(
                    "PATCH",
                    &format!("{own}{}&force={force}", api::escape(manager)),
                    Some(("apply-patch+yaml", &object)),
                    context,
                )
            }
            _ if sight.live.is_null() => {
                let all = resource.path(text(&object["metadata"]["namespace"]), "");
                api.send("POST", &format!("{all}?{query}&fieldManager={MANAGER}"), Some(("json", &object)), context)
            }
            Write::Merge(types) => patch(types, &object),
            Write::Apply => patch(&[STRATEGIC, MERGE], &object),
            Write::Patch(kind, body) => patch(&[kind], body),
            Write::Replace => {
                let version = slot(&mut object, &["metadata", "resourceVersion"]);
                *version = Some(version.take())
                    .filter(Value::is_string)
                    .unwrap_or(sight.live["metadata"]["resourceVersion"].clone());
                api.send("PUT", &format!("{own}{MANAGER}"), Some(("json", &object)), context)
            }
            Write::Delete(given) => {
                let mut options = json!({"apiVersion": "v1", "kind": "DeleteOptions"});
                if given.is_object() {
                    json::merge(&mut options, given);
                }
                // With a body, the server reads its options from there alone.
                options["dryRun"] = if is_dry { json!(["All"]) } else { json!([]) };
                match api.send("DELETE", &resource.path_of(&object), Some(("json", &options)), context) {
                    Err(Rejection { code: 404, .. }) => Ok(Value::Null),
                    answer => answer,
                }
            }
        }
    }

    fn apply_with_kubectl(&self, api: &Api, object: &Value, is_dry: bool, context: &Context) -> Answer {
        let validate = format!("--validate={}", self.validation.to_lowercase());
        let apply = api.kubectl.program(context)?.args([
            "apply",
            "--filename=-",
            "--output=json",
            "--show-managed-fields",
            &validate,
        ]);
        let output = apply.args(is_dry.then_some("--dry-run=server")).input(object.to_string()).run()?;
        // kubectl quotes the whole patch, secrets too, before the line that it ends with `for: "STDIN": CAUSE`.
        let complaint = shown::without_quotes(&output.complaint());
        let message = complaint.rsplit_once("for: \"STDIN\": ").map_or(&*complaint, |(_, cause)| cause).to_owned();
        if output.rc == 0 { Ok(json::parse(&output.stdout)?) } else { Err(Rejection { code: 400, message }) }
    }
}

/// The server merges ports by number alone, so it garbles those that share one, as DNS's do for UDP and TCP.
fn leave_out_unchanged_ports(patch: &mut Value, live: &Value) {
    let is_there = |port: &Value| {
        json::items(&live["ports"]).iter().any(|now| json::entries(port).all(|(key, value)| now[key] == *value))
    };
    if patch["ports"].as_array().is_some_and(|ports| ports.iter().all(is_there)) {
        let ports = json::items(&patch["ports"]);
        let numbers = ports.iter().map(|port| port["port"].as_i64().or(port["containerPort"].as_i64()));
        if BTreeSet::from_iter(numbers).len() < ports.len() {
            json::remove(patch, "", "ports");
        }
    }
    match patch {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, inner)| leave_out_unchanged_ports(inner, &live[key]))
        }
        Value::Array(list) => {
            for item in list {
                if let Some(now) =
                    json::items(live).iter().find(|now| now["name"].is_string() && now["name"] == item["name"])
                {
                    leave_out_unchanged_ports(item, now);
                }
            }
        }
        _ => {}
    }
}

impl Sight {
    /// Whether the object's content changes, if that is known.
    pub(super) fn changes(&self, edit: &Edit) -> Option<bool> {
        let after = self.foreseen.as_ref().ok()?;
        Some(if edit.deletes() {
            !after.is_null()
        } else {
            json::content(after) != json::content(&self.live) || !self.taken.is_empty()
        })
    }

    /// Whether a write that changes no content is still owed, since it changes who holds which fields.
    pub(super) fn is_owed(&self, edit: &Edit) -> bool {
        let records = |object: &Value| {
            let holders = json::items(&object["metadata"]["managedFields"]).iter();
            (
                Vec::from_iter(holders.map(|entry| json::without(entry, &["time".into()]))),
                object["metadata"]["annotations"].clone(),
            )
        };
        !edit.deletes()
            && owners::of(&self.live).is_empty()
            && self.foreseen.as_ref().is_ok_and(|after| records(after) != records(&self.live))
    }

    /// Refuses what another owner would undo, and returns the warnings.
    pub(super) fn judge(&self, edit: &Edit, take_over: &[String]) -> Result<Vec<String>> {
        match (&edit.write, self.forced.as_ref().or(self.foreseen.as_ref().ok())) {
            (Write::Delete(_), _) => owners::judge(&self.live, &Operation::Delete, take_over),
            _ if self.changes(edit) == Some(false) => Ok(self.second_copy(edit)),
            (Write::Replace, _) => owners::judge(&self.live, &Operation::Replace, take_over),
            (_, Some(after)) => owners::judge(&self.live, &Operation::Change(after), take_over),
            (_, None) => Ok(Vec::new()),
        }
    }

    /// Two copies that agree today drift apart in silence.
    fn second_copy(&self, edit: &Edit) -> Vec<String> {
        let has_content =
            json::entries(&edit.object).any(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&&**key));
        let warn = |owner: &Owner| {
            format!("{} is also managed by {}: keep it in one place", json::title(&self.live), owner.title())
        };
        if edit.creates && has_content { owners::of(&self.live).iter().map(warn).collect() } else { Vec::new() }
    }
}
