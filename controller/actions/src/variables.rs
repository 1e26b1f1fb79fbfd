//! `set_fact`, `set_stats`, `add_host` and `group_by`.

use std::sync::Arc;

use hostwright_catalog::Bound;
use hostwright_engine::{Context, Directive, TaskResult};
use hostwright_inventory::split_port;
use hostwright_lang::{AnsibleVersion, Error, Map, Result, Text, Value};
use hostwright_playbook::vars::{Update, check_name};
use hostwright_proto as proto;

pub(crate) fn set_fact(context: &Context, bound: &Bound) -> Result<TaskResult> {
    bound.rest.keys().try_for_each(check_name)?;
    let options = context.templar().options();
    let converts_words = options.version < AnsibleVersion::V2_19 && !options.jinja2_native;
    let word = |text: &Text| (converts_words && text.len() <= "false".len()).then(|| text.to_lowercase());
    let typed = |value: &Value| match value.as_text().and_then(word).as_deref() {
        Some("true" | "yes") => true.into(),
        Some("false" | "no") => false.into(),
        _ => value.clone(),
    };
    let vars: Arc<Map> = Arc::new(bound.rest.iter().map(|(name, value)| (name.clone(), typed(value))).collect());
    if vars.is_empty() && context.task().arguments.named.keys().all(|name| name.as_str() == Some("cacheable")) {
        return Err(Error::new("set_fact needs at least one variable"));
    }
    let mut result = TaskResult::of([("ansible_facts", Value::Map(vars.clone()))]);
    if bound.typed::<proto::SetFact>()?.cacheable() {
        result.directives.push(Directive::Learn(None, Update::Cacheable(vars.clone())));
    }
    Ok(result.with_directive(Directive::Learn(None, Update::Set(vars))))
}

pub(crate) fn set_stats(_: &Context, bound: &Bound) -> Result<TaskResult> {
    let arguments: proto::SetStats = bound.typed()?;
    let Some(Value::Map(data)) = bound.values.get("data").cloned() else {
        return Err(Error::new("`data` must be a mapping"));
    };
    data.keys().try_for_each(check_name)?;
    let (per_host, aggregate) = (arguments.per_host(), arguments.aggregate());
    let about = Value::map([
        ("data", Value::Map(data.clone())),
        ("per_host", per_host.into()),
        ("aggregate", aggregate.into()),
    ]);
    Ok(TaskResult::of([("ansible_stats", about)]).with_directive(Directive::SetStats { data, per_host, aggregate }))
}

pub(crate) fn add_host(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let proto::AddHost { name, groups, .. } = bound.typed()?;
    let name = name.filter(|name| !name.trim().is_empty()).ok_or_else(|| Error::new("the host's name is empty"))?;
    let (inventory, (host, port)) = (context.inventory(), split_port(&name));
    let groups: Vec<String> =
        groups.iter().map(|group| group.trim().into()).filter(|g: &String| !g.is_empty()).collect();
    let mut vars: Map = port.map(|port| ("ansible_ssh_port", i64::from(port))).into_iter().collect();
    vars.extend(bound.rest.clone());
    let known_groups = inventory.groups_of(host);
    let changed = !inventory.lists(host)
        || groups.iter().any(|group| group != "all" && !known_groups.iter().any(|known| **known == **group))
        || vars.iter().any(|(key, value)| inventory.inline_host_var(host, &key.to_string()) != Some(value));
    let about =
        [("host_name", host.into()), ("groups", Value::list(groups.clone())), ("host_vars", vars.clone().into())];
    let result = TaskResult { changed, ..TaskResult::of([("add_host", Value::map(about))]) };
    Ok(result.with_directive(Directive::AddHost { name: host.to_owned(), groups, vars: Arc::new(vars) }))
}

pub(crate) fn group_by(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let arguments: proto::GroupBy = bound.typed()?;
    let named =
        |name: &str| if context.version() < AnsibleVersion::V2_22 { name.replace(' ', "-") } else { name.into() };
    let group = named(arguments.key());
    let parents: Vec<String> = arguments.parents.iter().map(|parent| named(parent)).collect();
    let inventory = context.inventory();
    let is_child_of = |parent: &String| inventory.is_child(parent, &group);
    let changed = !inventory.is_in(context.host(), &group) || !parents.iter().all(is_child_of);
    let result = TaskResult::of([
        ("add_group", group.replace(' ', "-").into()),
        ("parent_groups", Value::list(parents.clone())),
    ]);
    Ok(TaskResult { changed, ..result }.with_directive(Directive::JoinGroup { group, parents }))
}
