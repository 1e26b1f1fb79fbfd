//! The `k8s` lookup: `k8s_info` or `k8s_cluster_info`, run in the controller's own process.

use std::collections::BTreeMap;
use std::io;

use hostwright_catalog as catalog;
use hostwright_engine::{Status, TaskResult};
use hostwright_host::{Context, Intent, Link, Stream};
use hostwright_lang::{Error, Map, Result, Value, yaml};
use hostwright_proto as proto;
use hostwright_screen::Screen;

use crate::cluster_secrets;

/// A read sends no file and has no live output.
struct Unlinked;

impl Link for Unlinked {
    fn fetch(&self, _: &proto::Blob, _: &mut dyn io::Write) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn output(&self, _: Stream, _: &[u8]) {}

    fn cancelled(&self) -> bool {
        false
    }
}

pub fn look_up(options: &Map, screen: &Screen) -> Result<Vec<Value>> {
    let mut arguments = options.clone();
    cluster_secrets::hide_credentials(&arguments, screen);
    if let Some(wanted) = arguments.remove("cluster_info") {
        let module = catalog::builtin("k8s_cluster_info");
        let access = arguments.iter().filter(|(name, _)| module.arg(&name.to_string()).is_some());
        let read =
            read("k8s_cluster_info", &access.map(|(name, value)| (name.clone(), value.clone())).collect(), screen)?;
        let group = |version: &Value| version.to_string().rsplit_once('/').unwrap_or_default().0.to_owned();
        let mut groups =
            Vec::from_iter(read.get("apis").and_then(Value::as_map).into_iter().flat_map(Map::keys).map(group));
        groups.dedup();
        return match wanted.as_str() {
            Some("version") => {
                Ok(Vec::from_iter(read.get("version").and_then(|version| version.get("server")).cloned()))
            }
            Some("api_groups") => Ok(vec![Value::list(groups)]),
            _ => Err(Error::new("cluster_info is `version` or `api_groups`")),
        };
    }
    for (ours, theirs) in
        [("name", "resource_name"), ("label_selectors", "label_selector"), ("field_selectors", "field_selector")]
    {
        let given = arguments.remove(theirs).map(|value| if ours == "name" { value } else { Value::list([value]) });
        arguments.extend(given.map(|value| (ours, value)));
    }
    let text = match (arguments.remove("src"), arguments.remove("resource_definition")) {
        (Some(path), _) => std::fs::read_to_string(path.to_string())
            .map_err(|error| Error::new(format!("cannot read {path}: {error}")))?
            .into(),
        (None, given) => given.unwrap_or_default(),
    };
    let definition = text.as_str().map_or(Ok(text.clone()), yaml::load)?;
    let metadata = definition.get("metadata").cloned().unwrap_or_default();
    for (argument, from, key) in [
        ("kind", &definition, "kind"),
        ("api_version", &definition, "apiVersion"),
        ("name", &metadata, "name"),
        ("namespace", &metadata, "namespace"),
    ] {
        arguments.extend(from.get(key).map(|value| (argument, value.clone())));
    }
    let read = read("k8s_info", &arguments, screen)?;
    match read.get("msg") {
        Some(no_such_kind) => Err(Error::new(no_such_kind.to_string())),
        None => Ok(read.get("resources").and_then(Value::as_list).unwrap_or_default().to_vec()),
    }
}

fn read(module: &str, arguments: &Map, screen: &Screen) -> Result<Map> {
    let module = catalog::builtin(module);
    module.secrets_in(arguments).iter().for_each(|secret| screen.hide(secret));
    let context = Context { intent: Intent::Preview, diff: false, environment: &BTreeMap::new(), link: &Unlinked };
    let result = TaskResult::from_outcome(hostwright_modules::run(&module.bind(arguments)?.task()?, &context))?;
    if result.status == Status::Failed {
        return Err(Error::new(result.values.get("msg").map(Value::to_string).unwrap_or_default()));
    }
    result.values.values().for_each(|value| screen.hide_cluster_secrets(value, false));
    Ok(result.values)
}
