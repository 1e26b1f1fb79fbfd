//! Whose code runs for a task: the project's own, ours, or what the bridge finds. Python is asked only about the last.

use std::path::{Path, PathBuf};

use hostwright_catalog::{self as catalog, Module, Unknown};
use hostwright_lang::{Error, ErrorKind, Map, Result, Value};
use hostwright_proto::module_spec::Flow;
use hostwright_python::{Kind, Resolved};

use crate::{Context, Keyword, Project, locate};

/// Ansible's actions for these run other modules by their short names, so the project's own of those names count too.
const RUN_BY: [(&str, &[&str]); 6] = [
    ("template", &["copy"]),
    ("copy", &["copy"]),
    ("shell", &["command"]),
    ("package", &["apt", "dnf", "dnf5"]),
    ("service", &["systemd"]),
    ("gather_facts", &["setup"]),
];
const MOST_REDIRECTS: usize = 10;

/// As far as the project's files tell.
pub enum Candidate {
    Own(&'static Module),
    Bridged(Bridged),
}

#[derive(Clone)]
pub struct Bridged {
    pub name: String,
    /// Where a short name is looked for first.
    pub collections: Vec<String>,
    /// The project's file that made it so.
    pub own_file: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Callee {
    Own(&'static Module),
    Bridged(Resolved),
}

/// An error is for a name that is plainly a slip.
pub fn candidate(project: &Project, top: &Path, context: &Context, name: &str) -> Result<Candidate> {
    let ours = catalog::find(name);
    if let Some(module) = ours.filter(|module| module.spec.flow() != Flow::Unspecified) {
        return Ok(Candidate::Own(module));
    }
    let collections = searched_collections(top, context);
    let bridged =
        |own_file| Ok(Candidate::Bridged(Bridged { name: name.into(), collections: collections.clone(), own_file }));
    let in_collections = match name.contains('.') {
        true if ours.is_some() => None,
        true => in_collection(project, top, name),
        false => collections.iter().find_map(|collection| in_collection(project, top, &format!("{collection}.{name}"))),
    };
    match in_collections {
        Some(Some(module)) => return Ok(Candidate::Own(module)),
        Some(None) => return bridged(None),
        None => {}
    }
    if let Some(file) = overriding_file(project, name) {
        return bridged(Some(file));
    }
    match (ours, collections.is_empty()) {
        (Some(module), _) => Ok(Candidate::Own(module)),
        (None, true) if let Unknown::Misspelt(error) = catalog::explain_unknown(name) => Err(error),
        (None, _) => bridged(None),
    }
}

/// The project's module or action plugin that takes the place of Ansible's.
pub fn overriding_file(project: &Project, name: &str) -> Option<PathBuf> {
    let folders = &project.python.folders;
    let short = name.strip_prefix("ansible.legacy.").unwrap_or(name);
    let module = |name: &str| folders.named(Kind::Module, name).filter(|file| !is_kubesprays_kube(file));
    let run_by = || RUN_BY.iter().find(|(action, _)| *action == catalog::without_builtin_prefix(name));
    let own = folders.named(Kind::Action, short).or_else(|| module(short));
    own.or_else(|| run_by()?.1.iter().find_map(|other| module(other)))
}

/// It is built in. Another module of that name is the project's own.
fn is_kubesprays_kube(file: &Path) -> bool {
    file.ends_with("kube.py") && std::fs::read_to_string(file).is_ok_and(|text| text.contains("KubeManager"))
}

/// In the order of the search.
pub fn searched_collections(top: &Path, context: &Context) -> Vec<String> {
    let own = context.role.as_ref().and_then(|role| role.collection.clone()).or_else(|| locate::collection_of(top));
    let listed = context.values(Keyword::Collections).flat_map(Value::one_or_many).map(Value::to_string);
    own.into_iter().chain(listed).filter(|collection| collection != "ansible.legacy").collect()
}

/// `None` if the collection is not there or lacks the name. Otherwise our module, if the name leads to one.
fn in_collection(project: &Project, top: &Path, name: &str) -> Option<Option<&'static Module>> {
    let mut current = name.to_owned();
    for redirects in 0..MOST_REDIRECTS {
        if let Some(module) = catalog::find(&current).filter(|_| !current.starts_with("ansible.legacy.")) {
            return Some(Some(module));
        }
        let found = locate::split_collection(&current).and_then(|(collection, rest)| {
            Some((locate::collection_folder(project, top, collection)?, rest.to_owned()))
        });
        let Some((folder, rest)) = found else { return (redirects > 0).then_some(None) };
        match redirect(project, &folder, &rest) {
            Some(target) => current = target,
            None => return (redirects > 0 || holds(project, &folder, &rest)).then_some(None),
        }
    }
    Some(None)
}

fn redirect(project: &Project, collection: &Path, name: &str) -> Option<String> {
    let runtime = project.files.runtime_of(collection);
    let routing = runtime.get("plugin_routing")?;
    let target = ["action", "modules"].iter().find_map(|kind| routing.get(kind)?.get(name)?.get("redirect"))?;
    // A module may be redirected to an action that serves many.
    let is_module_moved = routing.get("modules").and_then(|modules| modules.get(name)?.get("redirect")).is_some();
    (is_module_moved || !holds(project, collection, name)).then(|| target.to_string())
}

fn holds(project: &Project, collection: &Path, name: &str) -> bool {
    ["modules", "action"].iter().any(|kind| {
        let wanted = collection.join("plugins").join(kind).join(name.replace('.', "/"));
        let files = project.files.listing(&hostwright_common::paths::folder_of(&wanted));
        files.iter().any(|file| file.file_stem() == wanted.file_name())
    })
}

impl Bridged {
    /// Asks Ansible, whose redirects may yet lead to a module of ours.
    pub fn resolve(&self, project: &Project) -> Result<Callee> {
        if let Some(file) = &self.own_file {
            let needs = format!("the module '{}' ({}) needs Ansible", self.name, file.display());
            project.python.start().map_err(|error| error.context(needs))?;
        }
        let resolved = project.python.resolve(&self.name, &self.collections)?;
        let is_redirected = self.own_file.is_none() && resolved.name().contains('.');
        Ok(match catalog::find(resolved.name()).filter(|_| is_redirected) {
            Some(module) => Callee::Own(module),
            None => Callee::Bridged(resolved),
        })
    }
}

/// Ansible's module of the same name, if it takes every argument that ours refuses. An error is for arguments that only
/// Ansible's takes, where there is no Ansible.
pub fn substitute(project: &Project, module: &'static Module, arguments: &Map) -> Result<Option<Resolved>> {
    if module.spec.flow() != Flow::Unspecified || module.is_our_own() {
        return Ok(None);
    }
    let mistake = |name: &Value, value: &Value| module.mistakes_in(&Map::from_iter([(name, value)]), false).pop();
    let refused =
        Vec::from_iter(arguments.iter().filter_map(|(name, value)| Some((name, value, mistake(name, value)?))));
    if refused.is_empty() {
        return Ok(None);
    }
    let unsupported = refused.iter().map(|(.., error)| error).find(|error| error.kind() == ErrorKind::Unsupported);
    let resolved = match (project.python.resolve(module.name(), &[]), unsupported) {
        (Ok(resolved), _) => resolved,
        (Err(cause), Some(error)) => {
            let needs = Error::new(format!("{error}, and {cause}")).at_any(error.pos());
            return Err(cause.help().into_iter().fold(needs, Error::hint));
        }
        (Err(_), None) => return Ok(None),
    };
    let documented = project.python.documentation(&resolved)?;
    let takes = |(name, value, error): &(&Value, &Value, Error)| {
        let Some(option) = documented.as_ref().and_then(|documented| documented.option(&name.to_string())) else {
            return error.kind() == ErrorKind::Unsupported;
        };
        let is_choice =
            || value.one_or_many().iter().all(|one| hostwright_python::is_among_choices(option, one) == Some(true));
        error.kind() == ErrorKind::Unsupported || module.arg(&name.to_string()).is_none() || is_choice()
    };
    Ok(refused.iter().all(takes).then_some(resolved))
}
