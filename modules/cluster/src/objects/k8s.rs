//! `k8s`.

use std::rc::Rc;

use hostwright_core_modules::driver::report::Report;
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use hostwright_proto::k8s::{Merge, State};
use serde_json::{Value, json};

use super::edit::{Edit, MERGE, STRATEGIC, Write};
use super::plan::{Plan, Rules, Shape, Wanted, planned};
use super::readiness::Wait;
use super::{definitions, selector};
use crate::api::{self, Api};
use crate::json::{self, text};

planned!(proto::K8s, plan);

fn plan(task: &proto::K8s, context: &Context) -> Result<Rc<Plan>> {
    let objects = definitions::all(&task.definitions, &task.object, context)?;
    let is_defined =
        task.definitions.as_ref().is_some_and(|given| given.objects.is_some() || given.objects_blob.is_some());
    let api = Api::open(&task.access, &task.login, context)?;
    let (mut wanted, mut shape) = (Vec::new(), Shape::Methods);
    for mut object in objects {
        let has_name = !text(&object["metadata"]["name"]).is_empty();
        if !has_name && task.state() == State::Absent {
            let by_labels = !task.label_selectors.is_empty();
            let found = match by_labels || (task.delete_all() && !is_defined) {
                true => matching(&api, &object, &task.label_selectors, context)?,
                false => Vec::new(),
            };
            if !is_defined && (found.is_empty() || !task.delete_all()) {
                shape = Shape::Deleted;
            }
            for object in found {
                wanted.push(Wanted::Edit(edit_of(task, object)?));
            }
            continue;
        }
        if task.append_hash() {
            definitions::append_hash(&mut object);
        }
        if !has_name {
            definitions::fill(&mut object, &["metadata", "generateName"], task.generate_name());
            if object["metadata"]["generateName"].is_null() || task.apply() || task.state() == State::Patched {
                refuse!("a {} has no name: give `name`, or `metadata.name`", text(&object["kind"]));
            }
        }
        wanted.push(match selector::selects(&task.label_selectors, &object["metadata"]["labels"])? {
            false if is_defined || task.state() != State::Absent => Wanted::Done(filtered(&object)),
            _ => Wanted::Edit(edit_of(task, object)?),
        });
    }
    let (take_over, hidden_fields) = (task.take_over.clone(), task.hidden_fields.clone());
    let rules = Rules {
        take_over,
        hidden_fields,
        continue_on_error: task.continue_on_error(),
        wait: Wait::of(&task.waiting),
        shape,
        returns_status: false,
    };
    Plan::new(api, wanted, rules, context)
}

fn edit_of(task: &proto::K8s, object: Value) -> Result<Edit> {
    let types = task.merge_type().map(|kind| if kind == Merge::Merge { MERGE } else { STRATEGIC });
    let write = match &task.server_side_apply {
        _ if task.state() == State::Absent => Write::Delete(json::given(&task.delete_options)?),
        Some(given) if task.apply() => {
            Write::ServerSide { manager: given.field_manager().into(), force: given.force_conflicts() }
        }
        _ if task.apply() => Write::Apply,
        _ if task.force() => Write::Replace,
        _ if task.merge_type.is_empty() => Write::Merge(vec![STRATEGIC, MERGE]),
        _ => Write::Merge(types.collect()),
    };
    let validation = match &task.validate {
        Some(given) if !given.strict() => "Ignore",
        Some(given) if given.fail_on_error() => "Strict",
        _ => "Warn",
    };
    Ok(Edit { object, write, creates: task.state() == State::Present, validation })
}

/// The objects of the same kind and namespace that have these labels.
pub(super) fn matching(api: &Api, like: &Value, selectors: &[String], context: &Context) -> Result<Vec<Value>> {
    let (kind, namespace) = (text(&like["kind"]), text(&like["metadata"]["namespace"]));
    if selectors.iter().any(|selector| selector.trim().is_empty()) {
        refuse!("an empty entry in `label_selectors` would choose every {kind}: give it a label, or leave it out");
    }
    match api.resource(text(&like["apiVersion"]), kind, context)? {
        Some(resource) if resource.is_namespaced() && namespace.is_empty() => {
            refuse!("choosing among objects of the kind {kind} needs a `namespace`")
        }
        Some(resource) => api.list(&resource, namespace, &api::selecting("label", selectors), context),
        None => refuse!(
            "the cluster serves no kind {kind} in {}; `kubectl api-resources` lists them",
            text(&like["apiVersion"])
        ),
    }
}

fn filtered(object: &Value) -> Value {
    let [kind, name, namespace] =
        [&object["kind"], &object["metadata"]["name"], &object["metadata"]["namespace"]].map(text);
    let msg = format!("resource 'kind={kind},name={name},namespace={namespace}' filtered by label_selectors.");
    json!({"changed": false, "result": {}, "msg": msg})
}
