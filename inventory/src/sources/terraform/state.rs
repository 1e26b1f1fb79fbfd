//! A state file of version 4, or the output of `show -json`, as one list of resource instances.
//!
//! Both hold secrets in clear text, so no error quotes them.

use hostwright_lang::{Error, Result, Value, json};

/// One instance of a resource.
pub(super) struct Instance {
    /// Such as `module.cluster["a"]`, or empty in the root module.
    pub module: String,
    pub is_managed: bool,
    pub kind: String,
    pub name: String,
    /// From `count` or `for_each`.
    pub index: Value,
    pub is_tainted: bool,
    pub attributes: Value,
    /// The parts of the attributes that are marked as sensitive.
    pub sensitive: Vec<Value>,
}

pub(super) struct Output {
    pub name: String,
    pub value: Value,
    pub is_sensitive: bool,
}

pub(super) struct State {
    pub instances: Vec<Instance>,
    pub outputs: Vec<Output>,
}

pub(super) fn items<'v>(value: &'v Value, name: &str) -> &'v [Value] {
    value.get(name).and_then(Value::as_list).unwrap_or_default()
}

/// A member that is text and not empty.
pub(super) fn text<'v>(value: &'v Value, name: &str) -> Option<&'v str> {
    value.get(name)?.as_str().filter(|text| !text.is_empty())
}

fn flag(value: &Value, name: &str) -> bool {
    value.get(name).is_some_and(Value::is_truthy)
}

/// Whether text is state, even if it is damaged. An inventory's first key is a group's name, and none of these.
pub(in crate::sources) fn looks_like_state(text: &str) -> bool {
    let has = |keys: &[&str]| keys.iter().all(|key| text.contains(&format!("\"{key}\":")));
    let first =
        text.trim_start().strip_prefix('{').and_then(|rest| rest.trim_start().strip_prefix('"')?.split_once('"'));
    match first {
        Some(("format_version" | "terraform_version", _)) => true,
        Some(("version" | "serial", _)) => has(&["lineage"]) || has(&["terraform_version"]),
        _ => has(&["terraform_version", "lineage", "serial"]) || has(&["format_version", "root_module"]),
    }
}

impl State {
    pub(super) fn parse(text: &str) -> Result<State> {
        if text.trim().is_empty() {
            return Err(missing());
        }
        let root = json::parse(text)?;
        let (mut instances, outputs) = match (root.get("version"), root.get("format_version").map(Value::to_string)) {
            _ if root.get("encrypted_data").is_some() => {
                return Err(Error::new("OpenTofu has encrypted this state")
                    .hint("name its folder as project_path in a source file, so that `tofu` decrypts it"));
            }
            _ if root.get("planned_values").is_some() => {
                return Err(Error::new("this is a plan, not a state").hint("run `tofu show -json` with no plan file"));
            }
            _ if root.get("backend").is_some() => {
                return Err(Error::new("this file only says where the state is kept")
                    .hint("name its project's folder as project_path in a source file"));
            }
            // What `state pull` and `show -json` print, with no complaint, when the backend has no such state.
            (Some(Value::Int(4)), _) if is_blank(&root) => return Err(missing()),
            (None, Some(version)) if version.starts_with(['0', '1']) && root.get("values").is_none() => {
                return Err(missing());
            }
            (Some(Value::Int(4)), _) => {
                (items(&root, "resources").iter().flat_map(stored).collect(), root.get("outputs"))
            }
            (_, Some(version)) if version.starts_with("1.") || version.starts_with("0.") => {
                let values = root.get("values");
                let instances = values.and_then(|values| values.get("root_module")).map(shown);
                (instances.unwrap_or_default(), values.and_then(|values| values.get("outputs")))
            }
            (Some(version @ Value::Int(_)), _) => {
                return Err(Error::new(format!("the state has version {version}, and only version 4 is supported"))
                    .hint("give the output of `tofu show -json` instead"));
            }
            (_, Some(version)) => {
                return Err(Error::new(format!("`show -json` has format {version}, and only 1.x is supported")));
            }
            _ => return Err(Error::new("this is neither a state nor the output of `show -json`")),
        };
        // `show` sorts by text, where 10 comes before 2.
        instances.sort_by_cached_key(|one: &Instance| (one.resource(), one.index.as_int(), one.index.to_string()));
        let outputs = outputs.and_then(Value::as_map).into_iter().flatten().map(|(name, output)| Output {
            name: name.to_string(),
            value: output.get("value").into(),
            is_sensitive: flag(output, "sensitive"),
        });
        Ok(State { instances, outputs: outputs.collect() })
    }

    pub(super) fn of_kind<'s>(&'s self, kind: &'s str) -> impl Iterator<Item = &'s Instance> {
        self.instances.iter().filter(move |instance| instance.kind == kind)
    }
}

/// A state that was ever stored has a lineage or a serial number, even when all in it has been destroyed.
fn is_blank(root: &Value) -> bool {
    text(root, "lineage").is_none() && ["serial", "resources", "outputs"].iter().all(|name| !flag(root, name))
}

fn missing() -> Error {
    Error::new("the state is empty, or there is none")
        .hint("check the backend's address and the workspace, or run `tofu apply`")
}

fn instance(resource: &Value, module: Option<&str>) -> Instance {
    Instance {
        module: module.unwrap_or_default().to_owned(),
        is_managed: text(resource, "mode") != Some("data"),
        kind: text(resource, "type").unwrap_or_default().to_owned(),
        name: text(resource, "name").unwrap_or_default().to_owned(),
        index: Value::Null,
        is_tainted: false,
        attributes: Value::Null,
        sensitive: Vec::new(),
    }
}

/// A deposed instance has been replaced, and only waits to be destroyed.
fn stored(resource: &Value) -> impl Iterator<Item = Instance> {
    items(resource, "instances").iter().filter(|one| !flag(one, "deposed")).map(move |one| {
        let attributes = Value::from(one.get("attributes"));
        let marked = items(one, "sensitive_attributes").iter().filter_map(|path| {
            let keys = path.as_list()?.iter().filter_map(|step| step.get("value"));
            Some(
                keys.fold(&attributes, |part, key| member(part, key.get("value").unwrap_or(key)).unwrap_or(part))
                    .clone(),
            )
        });
        Instance {
            index: one.get("index_key").into(),
            is_tainted: text(one, "status") == Some("tainted"),
            sensitive: marked.collect(),
            attributes,
            ..instance(resource, text(resource, "module"))
        }
    })
}

fn shown(module: &Value) -> Vec<Instance> {
    let own = items(module, "resources").iter().filter(|one| !flag(one, "deposed_key")).map(|one| {
        let attributes = Value::from(one.get("values"));
        Instance {
            index: one.get("index").into(),
            is_tainted: flag(one, "tainted"),
            sensitive: one.get("sensitive_values").map(|marks| marked(&attributes, marks)).unwrap_or_default(),
            attributes,
            ..instance(one, text(module, "address"))
        }
    });
    own.chain(items(module, "child_modules").iter().flat_map(shown)).collect()
}

/// `marks` has the shape of `value`, with `true` at each sensitive part.
fn marked(value: &Value, marks: &Value) -> Vec<Value> {
    let below = |key: &Value, marks| member(value, key).map(|part| marked(part, marks)).unwrap_or_default();
    match marks {
        Value::Bool(true) => vec![value.clone()],
        Value::Map(map) => map.iter().flat_map(|(key, marks)| below(key, marks)).collect(),
        Value::List(list) => list.iter().enumerate().flat_map(|(index, marks)| below(&index.into(), marks)).collect(),
        _ => Vec::new(),
    }
}

/// An attribute of any type is stored as its `value` beside its `type`.
pub(super) fn without_type(value: &Value) -> &Value {
    let is_typed = value.as_map().is_some_and(|map| map.len() == 2 && map.contains_key("type"));
    value.get("value").filter(|_| is_typed).unwrap_or(value)
}

pub(super) fn member<'v>(value: &'v Value, key: &Value) -> Option<&'v Value> {
    let direct = |value: &'v Value| match value {
        Value::List(items) => items.get(key.to_string().parse::<usize>().ok()?),
        _ => value.get(&key.to_string()),
    };
    direct(value).or_else(|| direct(without_type(value)))
}

impl Instance {
    /// The address without the instance's own index.
    pub(super) fn resource(&self) -> String {
        let parts = [self.module.as_str(), if self.is_managed { "" } else { "data" }, &self.kind, &self.name];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    }

    pub(super) fn address(&self) -> String {
        match &self.index {
            Value::Null => self.resource(),
            Value::Str(key) => format!("{}[\"{key}\"]", self.resource()),
            number => format!("{}[{number}]", self.resource()),
        }
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        text(&self.attributes, name)
    }
}
