//! The cluster modules: reads their definitions, and passes `--take-over` on.

use hostwright_catalog::Bound;
use hostwright_engine::{
    Action, Connection, Context, Execution, INLINE_LIMIT, Performed, Request, Status, Stop, TaskResult, offer_bytes,
};
use hostwright_lang::{Error, FileOptions, Map, Result, Source, Value, find_file, json, yaml};
use hostwright_proto::{self as proto, request};
use hostwright_screen::Screen;
use hostwright_transport::{Offer, Target};

use crate::cluster_secrets::{hide_by_key, hide_credentials};

/// Playbooks pass these as `{{ name | default('') }}`, which kubernetes.core takes for no argument.
const UNSET_IF_EMPTY: [&str; 10] = [
    "binary_path",
    "container",
    "kubectl",
    "output_dir",
    "plugin_version",
    "post_renderer",
    "release_name",
    "release_namespace",
    "resource_version",
    "timeout",
];

/// It holds what is to be done with the module's result.
pub(crate) struct Cluster(pub(crate) Finish);

type Finish = fn(&mut TaskResult, &Screen) -> Result<()>;

impl Action for Cluster {
    fn adjust(&self, context: &Context, arguments: &Map) -> Option<Map> {
        let filled = without_blanks(arguments);
        hide_credentials(&filled, context.screen());
        Some(filled)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(run(context, bound, self.0))
    }
}

fn without_blanks(arguments: &Map) -> Map {
    let is_blank = |name: &Value, value: &Value| {
        value.as_str() == Some("") && name.as_str().is_some_and(|name| UNSET_IF_EMPTY.contains(&name))
    };
    arguments
        .iter()
        .filter(|(name, value)| !is_blank(name, value))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

async fn run(context: &Context<'_>, bound: &Bound, finish: Finish) -> Performed {
    let (mut filled, mut offer, screen) = (bound.clone(), Offer::new(), context.screen());
    filled.set_texts("take_over", &context.options().take_over)?;
    if bound.module.message().get_field_by_name("access").is_some()
        && let Some(path) = in_project(context, bound, "kubeconfig")?
    {
        let source = Source::read(&path, &context.templar().options().secrets)?;
        let config = if source.is_decrypted() {
            yaml::parse(&source)?.root.to_value()
        } else {
            path.display().to_string().into()
        };
        hide_by_key(&config, screen);
        filled.set_message("access.kubeconfig", Some(&proto::Json { text: json::dump(&config, None, false)? }))?;
    }
    if bound.module.arg("resource_definition").is_some() {
        let objects = match read_definitions(context, bound).await {
            Err(Unread::Stop(stop)) => return Err(stop),
            Err(Unread::Failed(result)) => return Ok(*result),
            Ok(objects) => objects,
        };
        let definitions = objects.map(|objects| pack(bound, objects, &mut offer, screen)).transpose()?;
        filled.set_message("definitions", definitions.as_ref())?;
    }
    let mut result = context.run(Request { task: filled.task()?, offer }).await?;
    finish(&mut result, screen)?;
    result.values.values().for_each(|value| screen.hide_cluster_secrets(value, false));
    if let Some(values) = result.values.get("status").and_then(|status| status.get("values")) {
        hide_by_key(values, screen);
    }
    Ok(result)
}

fn pack(bound: &Bound, objects: Vec<Value>, offer: &mut Offer, screen: &Screen) -> Result<proto::Definitions> {
    for object in &objects {
        let kind = object.get("kind").or(bound.values.get("kind")).map(|kind| ("kind".into(), kind.clone()));
        let fields = object.as_map().into_iter().flat_map(Map::iter).map(|(key, value)| (key.clone(), value.clone()));
        screen.hide_cluster_secrets(&Value::map(fields.chain(kind)), true);
    }
    let text = json::dump(&objects.into(), None, false)?;
    if text.len() <= INLINE_LIMIT {
        return Ok(proto::Definitions { objects: Some(text), ..Default::default() });
    }
    let blob = offer_bytes(text.into_bytes(), offer)?;
    Ok(proto::Definitions { objects_blob: Some(blob), ..Default::default() })
}

/// With a local connection, a file may be one of the project's.
fn in_project(
    context: &Context,
    bound: &Bound,
    argument: &str,
) -> std::result::Result<Option<std::path::PathBuf>, Stop> {
    let Some(path) = bound.values.get(argument).and_then(Value::as_str).filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let is_local = matches!(Connection::of(context)?.target()?, Target::Local { .. });
    let found = find_file(&context.search_path(), "files", path)
        .ok()
        .filter(|found| is_local && std::fs::File::open(found).is_ok());
    // `~` means the home of whoever the task becomes.
    Ok(found
        .filter(|found| found.is_file() && !path.starts_with('~'))
        .map(|found| hostwright_common::paths::absolute(&found)))
}

enum Unread {
    Stop(Stop),
    Failed(Box<TaskResult>),
}

impl<E: Into<Stop>> From<E> for Unread {
    fn from(error: E) -> Self {
        Self::Stop(error.into())
    }
}

/// `None` if the task has no definitions, and only names an object.
async fn read_definitions(context: &Context<'_>, bound: &Bound) -> std::result::Result<Option<Vec<Value>>, Unread> {
    let mut objects = Vec::new();
    if let Some(given) = bound.values.get("resource_definition") {
        for one in given.one_or_many() {
            objects.extend(one.as_str().map_or(Ok(vec![one.clone()]), |text| documents(text, "the definition"))?);
        }
    } else if let Some(given) = bound.values.get("template") {
        for one in given.one_or_many() {
            objects.extend(render(context, one)?);
        }
    } else if let Some(path) = in_project(context, bound, "src")? {
        let source = Source::read(&path, &context.templar().options().secrets)?;
        objects = documents(&(Vec::from_iter(source.lines()).join("\n") + "\n"), &path.display().to_string())?;
    } else if let Some(src) = bound.values.get("src").map(Value::to_string) {
        let task = proto::K8sSource { src: Some(src.clone()) }.into_task();
        let run = request::Kind::Run(context.request(task)?);
        let outcome = context.send(&Connection::of(context)?, run, &Offer::new()).await?.into_outcome()?;
        let read = TaskResult::from_outcome(outcome)?;
        match read.values.get("text").and_then(Value::as_str).filter(|_| read.status == Status::Ok) {
            Some(text) => objects = documents(text, &src)?,
            None => return Err(Unread::Failed(read.into())),
        }
    } else {
        return Ok(None);
    }
    Ok(Some(objects.into_iter().filter(|object| !object.is_null()).collect()))
}

fn documents(text: &str, origin: &str) -> Result<Vec<Value>> {
    let all = yaml::load_all(text).map_err(|error| error.context(origin))?;
    Ok(all.iter().flat_map(Value::one_or_many).filter(|document| !document.is_null()).cloned().collect())
}

/// One `template`: a path, or a mapping with `path` and options.
fn render(context: &Context, given: &Value) -> Result<Vec<Value>> {
    let mut options = FileOptions::default();
    // Line ends make no difference to YAML.
    let is_option = |name: &Value| !matches!(name.as_str(), Some("path" | "newline_sequence"));
    for (name, value) in given.as_map().into_iter().flat_map(Map::iter).filter(|(name, _)| is_option(name)) {
        options.set(&name.to_string(), value)?;
    }
    let name = given.get("path").unwrap_or(given).as_str().ok_or_else(|| Error::new("`template` needs a path"))?;
    let path = find_file(&context.search_path(), "templates", name)?;
    documents(
        &context.templar().render_file(&path, &options, context.scope())?,
        &format!("what {} renders", path.display()),
    )
}

/// For `helm_template`.
pub(crate) fn hide_manifests(result: &mut TaskResult, screen: &Screen) -> Result<()> {
    let printed = result.values.get("stdout").and_then(Value::as_str).unwrap_or_default();
    screen.hide_cluster_secrets(&documents(printed, "").unwrap_or_default().into(), true);
    Ok(())
}

/// For `helm_info`. Playbooks expect its manifests as Ansible would read them.
pub(crate) fn read_release(result: &mut TaskResult, _: &Screen) -> Result<()> {
    let Some(mut status) = result.values.get("status").and_then(Value::as_map).cloned() else { return Ok(()) };
    for part in ["manifest", "hooks"] {
        let objects = documents(status.get(part).and_then(Value::as_str).unwrap_or_default(), part)?;
        status.insert(part, objects);
    }
    result.values.insert("status", status);
    Ok(())
}
