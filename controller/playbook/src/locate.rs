//! Where roles, task files and collections are looked for.

use std::path::{Path, PathBuf};

use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, with_suggestion};
use hostwright_common::paths;
use hostwright_lang::{Error, Value};

use super::{Context, Keyword, Project};

pub(super) struct FoundRole {
    pub(super) name: String,
    pub(super) collection: Option<String>,
    pub(super) folder: PathBuf,
}

impl FoundRole {
    pub(super) fn full_name(&self) -> String {
        self.collection.iter().chain([&self.name]).map(String::as_str).collect::<Vec<_>>().join(".")
    }
}

/// `near` is the folder of the role that depends on this one.
pub(super) fn role(
    project: &Project,
    top: &Path,
    name: &str,
    context: &Context,
    near: Option<&FoundRole>,
) -> Outcome<FoundRole> {
    let searched = context.accumulated(Keyword::Collections).into_iter().rev().map(Value::to_string);
    let own = near.map_or(context.role.as_ref().map(|role| &role.collection), |role| Some(&role.collection));
    let mut candidates: Vec<String> = vec![name.to_owned()];
    candidates.extend(
        own.cloned().flatten().into_iter().chain(collection_of(top)).chain(searched).map(|c| format!("{c}.{name}")),
    );
    for (collection, rest) in candidates.iter().filter_map(|full| split_collection(full)) {
        let folder =
            collection_folder(project, top, collection).map(|root| root.join("roles").join(rest.replace('.', "/")));
        if let Some(folder) = folder.filter(|folder| folder.is_dir()) {
            return Ok(FoundRole { name: rest.to_owned(), collection: Some(collection.to_owned()), folder });
        }
    }

    let mut places = role_folders(project, top);
    places.extend(near.and_then(|role| role.folder.parent()).map(Path::to_owned));
    places.extend([top.to_owned(), PathBuf::new()]);
    let relative = paths::expand(name);
    if let Some(folder) = places.iter().map(|place| paths::absolute(&place.join(&relative))).find(|path| path.is_dir())
    {
        return Ok(FoundRole { name: name.to_owned(), collection: None, folder });
    }
    places.pop();
    places.dedup();
    let known: Vec<String> = places.iter().flat_map(|place| paths::names_in(place)).collect();
    let shown: Vec<String> = places.iter().map(|place| place.display().to_string()).collect();
    let error = Error::new(format!("the role '{name}' was not found in {}", shown.join(", ")));
    Err(Fault::failed(with_suggestion(error, name, known.iter().map(String::as_str))))
}

pub(crate) fn role_folders(project: &Project, top: &Path) -> Vec<PathBuf> {
    [vec![top.join("roles")], project.config.search_path(Setting::RolesPath, "roles")].concat()
}

/// Where a task's `include_tasks` or `import_tasks` looks, in order. `here` is the folder of the task's own file.
pub(crate) fn task_folders(top: &Path, here: &Path, context: &Context) -> Vec<PathBuf> {
    let mut folders = vec![here.to_owned()];
    folders.extend(context.levels().filter_map(|level| level.including_folder.clone()));
    folders.extend(context.role.iter().flat_map(|role| [role.folder.join("tasks"), role.folder.clone()]));
    folders.extend([top.to_owned(), top.join("tasks")]);
    // This folder need not exist, so in a role `../name` can mean a file beside the including one.
    folders.extend(context.role.as_ref().map(|_| here.join("tasks")));
    folders
}

/// The folders that Ansible tries before the including file's own, nearest as that may be.
pub(super) fn preferred_task_folders(top: &Path, context: &Context, is_import: bool) -> Vec<PathBuf> {
    let role = |level: &Context| level.role.as_ref().map(|role| role.folder.clone());
    let reached_by = context.levels().take_while(|level| role(level) == role(context));
    match (role(context), reached_by.filter_map(|level| level.written_folder.as_ref()).next()) {
        (Some(_), Some(_)) if is_import => Vec::new(),
        (Some(role), _) => vec![role.join("tasks")],
        (None, Some(written)) => vec![top.join(written), top.to_owned()],
        (None, None) => Vec::new(),
    }
}

pub(super) fn file(folders: &[PathBuf], name: &str) -> Outcome<PathBuf> {
    let relative = paths::expand(name);
    let candidates: Vec<PathBuf> = folders.iter().map(|folder| paths::absolute(&folder.join(&relative))).collect();
    candidates.iter().find(|path| path.is_file()).cloned().ok_or_else(|| {
        let expected = candidates.first().unwrap_or(&relative);
        let beside = paths::names_in(&paths::folder_of(expected));
        let error = Error::new(format!("the file '{name}' was not found: there is no {}", expected.display()));
        let written = relative.file_name().unwrap_or_default().to_string_lossy();
        Fault::failed(with_suggestion(error, &written, beside.iter().map(String::as_str)))
    })
}

/// The file that `namespace.collection.playbook` names.
pub(super) fn collection_playbook(project: &Project, top: &Path, name: &str) -> Option<PathBuf> {
    let (collection, rest) = split_collection(name)?;
    let folder = collection_folder(project, top, collection)?.join("playbooks");
    let stem = folder.join(rest.replace('.', "/"));
    [stem.with_added_extension("yml"), stem.with_added_extension("yaml"), folder.join(rest)]
        .into_iter()
        .find(|f| f.is_file())
}

pub(super) fn split_collection(name: &str) -> Option<(&str, &str)> {
    let (second_dot, _) = name.match_indices('.').nth(1).filter(|_| !name.contains('/'))?;
    Some((&name[..second_dot], &name[second_dot + 1..]))
}

pub(super) fn collection_folder(project: &Project, top: &Path, collection: &str) -> Option<PathBuf> {
    let enclosing = top.ancestors().find(|folder| folder.ends_with("ansible_collections")).map(Path::to_owned);
    let roots = [top.join("collections")].into_iter().chain(enclosing);
    // It is looked for once, and a task before the real one may yet install it.
    let ansible = if hostwright_common::guessing::is_guessing() { None } else { project.python.installation() };
    roots
        .chain(project.config.search_path(Setting::CollectionsPath, "collections"))
        .chain(ansible.into_iter().flat_map(|found| found.libraries().to_vec()))
        .map(|root| if root.ends_with("ansible_collections") { root } else { root.join("ansible_collections") })
        .map(|root| root.join(collection.replace('.', "/")))
        .find(|folder| folder.is_dir())
}

/// The collection that a playbook's folder is in.
pub(super) fn collection_of(top: &Path) -> Option<String> {
    let mut parts = top.iter().skip_while(|part| *part != "ansible_collections").skip(1);
    Some(format!("{}.{}", parts.next()?.to_str()?, parts.next()?.to_str()?))
}
