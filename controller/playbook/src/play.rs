//! Loads a playbook's plays, and the playbooks that it imports.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_catalog as catalog;
use hostwright_catalog::keywords::Place;
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, with_suggestion};
use hostwright_common::paths;
use hostwright_inventory::find_vars_files;
use hostwright_lang::yaml::Node;
use hostwright_lang::{Error, Map, Value};

use super::{Context, Items, Keyword, Loader, Origin, Play, Project, Task, locate};
use crate::vars::PlayVars;

const PLAY_LIMIT: usize = 10_000;
const PROMPT_OPTIONS: [&str; 9] =
    ["name", "prompt", "default", "private", "confirm", "encrypt", "salt_size", "salt", "unsafe"];

pub struct Playbook {
    pub path: PathBuf,
    pub plays: Vec<Play>,
    /// If there are any, the plays are incomplete and must not run.
    pub faults: Vec<Fault>,
}

/// Loads a file, or a collection's playbook by its full name.
pub fn load_playbook(project: &Project, name: &Path) -> Playbook {
    let here = paths::absolute(Path::new("."));
    let in_collection = || locate::collection_playbook(project, &here, name.to_str()?);
    let root = match in_collection().filter(|_| !name.exists()) {
        Some(path) => Ok(path),
        None if name.is_dir() => {
            Err(Fault::failed(Error::new(format!("{} is a folder, not a playbook", name.display()))))
        }
        None if name.exists() => Ok(paths::absolute(name)),
        None => locate::file(&[here], &hostwright_ostext::from_os(name)),
    };
    match root.and_then(|path| Ok(project.files.yaml(&path)?)) {
        Ok(root) => {
            Playbook { path: name.to_owned(), ..load_plays(project, &root, &paths::folder_of(root.pos.path())) }
        }
        Err(fault) => Playbook { path: name.to_owned(), plays: Vec::new(), faults: vec![fault] },
    }
}

/// Loads a list of plays as if it stood in a file in `folder`.
pub fn load_plays(project: &Project, root: &Node, folder: &Path) -> Playbook {
    let mut playbook = Playbook { path: root.pos.path().to_owned(), plays: Vec::new(), faults: Vec::new() };
    let mut reader = Reader { project, playbook: &mut playbook, open: vec![root.pos.path().to_owned()], entries: 0 };
    reader.entries(root, folder, &Arc::default());
    playbook
}

struct Reader<'a> {
    project: &'a Project,
    playbook: &'a mut Playbook,
    /// The playbooks being imported, outermost first.
    open: Vec<PathBuf>,
    entries: usize,
}

impl Reader<'_> {
    /// `outer` holds the `when`, `tags` and `vars` of the imports that led here.
    fn entries(&mut self, root: &Node, folder: &Path, outer: &Arc<Context>) {
        let Some(entries) = root.as_list().filter(|entries| !entries.is_empty()) else {
            let error =
                Error::new("a playbook must be a list of plays").hint("start each play with `- hosts: PATTERN`");
            return self.playbook.faults.push(error.at(&root.pos).into());
        };
        self.project.python.folders.add_playbook(folder);
        for entry in entries {
            self.entries += 1;
            let mut loader = Loader::new(self.project, PlayVars::new(folder, outer.var_layers(false)));
            let keys = entry.as_map().unwrap_or_default();
            let is_import =
                |key: &Node| catalog::without_builtin_prefix(key.as_str().unwrap_or_default()) == "import_playbook";
            let read = match keys.iter().find(|(key, _)| is_import(key)) {
                Some((key, file)) => {
                    let others: Vec<_> =
                        keys.iter().filter(|(other, _)| other.as_scalar() != key.as_scalar()).cloned().collect();
                    let context = Arc::new(loader.level(&others, Place::Block, outer));
                    self.import(&loader, file, &context)
                }
                None => loader.play(entry, outer).map(|play| self.playbook.plays.push(play)),
            };
            loader.recover(read, &entry.pos);
            self.playbook.faults.append(&mut loader.faults);
        }
    }

    fn import(&mut self, loader: &Loader, file: &Node, context: &Arc<Context>) -> Outcome<()> {
        let mut name = loader.render(&file.to_value(), context)?.to_string();
        let folder = &loader.vars.folder;
        // Older Ansible drops what follows the name.
        if let Some((first, rest)) = name.trim().split_once(char::is_whitespace)
            && rest.contains('=')
            && !folder.join(name.trim()).is_file()
        {
            let warning = Error::new(format!("'{rest}' after a playbook's name has no effect"));
            loader.warn(warning.hint("write variables under `vars`").at(&file.pos));
            name = first.to_owned();
        }
        let in_collection = locate::collection_playbook(self.project, folder, name.trim());
        let path = in_collection.map_or_else(|| locate::file(std::slice::from_ref(folder), name.trim()), Ok)?;
        if self.open.contains(&path) || self.entries > PLAY_LIMIT {
            let cause = format!("{} imports itself, or there are over {PLAY_LIMIT} plays", path.display());
            return Err(Fault::failed(Error::new(cause)));
        }
        let root = self.project.files.yaml(&path)?;
        self.open.push(path.clone());
        self.entries(&root, &paths::folder_of(&path), context);
        self.open.pop();
        Ok(())
    }
}

impl Loader<'_> {
    fn play(&mut self, entry: &Node, imports: &Arc<Context>) -> Outcome<Play> {
        let keys = entry.as_map().ok_or_else(|| Error::new("a play must be a mapping"))?;

        let mut outer = imports.child();
        outer.parent = None;
        outer
            .keywords
            .extend(imports.accumulated(Keyword::When).into_iter().rev().map(|when| (Keyword::When, when.clone())));
        outer.keywords.extend(entry.get("user").map(|user| (Keyword::RemoteUser, user.to_value())));
        let vars_files = entry.get("vars_files").filter(|files| !files.is_null());
        let vars_files = vars_files.iter().flat_map(|files| files.one_or_many());
        self.vars.files = vars_files.filter(|file| !file.is_null()).map(Node::to_value).collect();
        let mut context = self.level(keys, Place::Play, &Arc::new(outer));
        // An import's variables override the play's own.
        self.vars.own.splice(0..0, context.vars.take());
        let context = Arc::new(context);
        let hosts = entry.get("hosts").map(Node::to_value).filter(Value::is_truthy);
        let hosts = hosts.ok_or_else(|| Error::new("this play has no `hosts`").into());
        let hosts = self.recover(hosts, &entry.pos).unwrap_or_default();

        let mut main = Vec::new();
        for role in self.list(entry.get("roles"), "roles") {
            let loaded = self.role_by_entry(role, &context);
            main.extend(self.recover(loaded, &role.pos).into_iter().flatten());
        }
        self.add_handlers(entry.get("handlers"), &context, true);
        let before: Items = self.items(entry.get("pre_tasks"), &context).into();
        main.extend(self.items(entry.get("tasks"), &context));
        let after: Items = self.items(entry.get("post_tasks"), &context).into();
        let prompts = self.list(entry.get("vars_prompt"), "prompts").iter();
        let prompts = prompts.filter_map(|entry| self.recover(prompt(entry), &entry.pos)).collect();
        let validation = self.play_validation(entry, &context);
        let validation = self.recover(validation, &entry.pos).flatten().map(Arc::new);
        Ok(Play {
            validation,
            pos: entry.pos.clone(),
            name: entry.get("name").map(Node::to_value).filter(Value::is_truthy),
            hosts,
            gathering: Arc::new(self.gathering(entry, &context)),
            context,
            vars: self.vars.clone(),
            prompts,
            is_whole: !self.has_gaps
                && self.faults.iter().all(|fault| fault.status == hostwright_common::fault::exit::INVALID),
            sections: [before, main.into(), after],
            written: std::mem::take(&mut self.written).into(),
            handlers: std::mem::take(&mut self.handlers),
        })
    }

    fn gathering(&mut self, entry: &Node, play: &Arc<Context>) -> Task {
        let config = &self.project.config;
        let options = [
            (Keyword::GatherSubset, Setting::GatherSubset),
            (Keyword::GatherTimeout, Setting::GatherTimeout),
            (Keyword::FactPath, Setting::FactPath),
        ];
        let given = |(keyword, setting): (Keyword, Setting)| {
            let value = play.values(keyword).next().cloned().or_else(|| config.text(setting).map(Value::from))?;
            Some((keyword.name(), value))
        };

        let task = self.implicit(
            "gather_facts",
            "Gathering Facts".into(),
            options.into_iter().filter_map(given).collect(),
            &entry.pos,
            for_set_up(play),
        );
        Task { origin: Origin::Gathering, ..task }
    }

    /// The task that checks the play's variables against the `.meta` file beside its playbook.
    fn play_validation(&mut self, entry: &Node, play: &Arc<Context>) -> Outcome<Option<Task>> {
        let Some(node) = entry.get("validate_argspec") else { return Ok(None) };
        let refuse = |cause: String| Err(Error::new(cause).at(&node.pos).into());
        let name = match self.render(&node.to_value(), play)? {
            Value::Bool(true) => self.render(&entry.get("name").map(Node::to_value).unwrap_or_default(), play)?,
            Value::Str(name) if !name.is_empty() => name.into(),
            Value::Bool(false) | Value::Str(_) | Value::Null | Value::Omit => return Ok(None),
            other => return refuse(format!("`validate_argspec` must be a boolean or a name, not {}", other.repr())),
        };
        if !name.is_truthy() {
            return refuse("`validate_argspec: true` needs a play with a name".into());
        }
        let stem = entry.pos.path().with_extension("meta");
        let Some(file) = find_vars_files(&stem, false)?.into_iter().next() else {
            return refuse(format!("`validate_argspec` needs the file {}.yml", stem.display()));
        };
        let root = self.project.files.yaml(&file)?;
        let options = root.get("argument_specs").and_then(|specs| specs.get(&name.to_string())?.get("options"));
        let Some(options) = options.filter(|options| options.as_map().is_some()) else {
            return refuse(format!("{} has no `options` under argument_specs.{name}", file.display()));
        };
        let about = [
            ("type", "play".into()),
            ("name", name.clone()),
            ("argument_spec_name", name.clone()),
            ("path", paths::to_value(&file)),
        ];
        let arguments =
            [("argument_spec", options.to_value().to_inert()), ("validate_args_context", Value::map(about).to_inert())];
        let title = format!("Validating arguments against arg spec {name}");
        let task = self.implicit(
            "validate_argument_spec",
            title.into(),
            Map::from_iter(arguments),
            &node.pos,
            for_set_up(play),
        );
        Ok(self.project.tags.selects(&task.context.tags).then_some(task))
    }
}

/// For the tasks that come before a play's own.
fn for_set_up(play: &Arc<Context>) -> Context {
    let mut context = play.child();
    if context.tags.is_empty() {
        context.tags = ["always".to_owned()].into();
    }
    context
}

fn prompt(entry: &Node) -> Outcome<Map> {
    let keys = entry.as_map().filter(|_| entry.get("name").is_some());
    let keys = keys.ok_or_else(|| Error::new("a prompt must be a mapping with a `name`").at(&entry.pos))?;
    for (key, _) in keys {
        let name = key.to_value().to_string();
        if !PROMPT_OPTIONS.contains(&name.as_str()) {
            let error = Error::new(format!("a prompt has no option '{name}'")).at(&key.pos);
            return Err(with_suggestion(error, &name, PROMPT_OPTIONS).into());
        }
    }
    Ok(keys.iter().map(|(key, value)| (key.to_value(), value.to_value())).collect())
}
