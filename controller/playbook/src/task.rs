//! Loads one task: which of its keys is the module, and what its arguments and loop are.

use std::sync::Arc;

use hostwright_catalog::keywords::Place;
use hostwright_catalog::{self as catalog, Module};
use hostwright_common::fault::{Outcome, with_suggestion};
use hostwright_common::paths;
use hostwright_lang::yaml::{Kind, Node};
use hostwright_lang::{Error, Map, Pos, Result, Text, Value, suggest};
use hostwright_proto::module_spec::Flow;

use super::{Action, Arguments, Context, Item, Keyword, Loader, Loop, Origin, Register, Task, TextForm, pairs};
use crate::callee::{self, Candidate};

const LOOP_CONTROLS: [&str; 7] =
    ["loop_var", "index_var", "label", "pause", "extended", "extended_allitems", "break_when"];

/// A module's name and where it stands, with what was written after it.
struct Call {
    name: Value,
    pos: Pos,
    arguments: Vec<Value>,
}

impl Loader<'_> {
    /// The task, if the tags select it; or what it imports.
    pub(super) fn task(&mut self, entry: &Node, keys: &[(Node, Node)], parent: &Arc<Context>) -> Outcome<Vec<Item>> {
        self.task_count += 1;
        let (call, keys) = self.find_call(entry, keys)?;
        let (action, arguments) = self
            .action(&call, entry.get("args"), &with_collections(entry, parent))
            .map_err(|error| error.at(&call.pos))?;
        let flow = action.spec().flow();
        let place = if matches!(flow, Flow::IncludeTasks | Flow::IncludeRole) { Place::Include } else { Place::Task };

        let mut context = self.level(&keys, place, parent);
        if entry.get("local_action").is_some() {
            context.keywords.insert(0, (Keyword::DelegateTo, "localhost".into()));
        }
        if matches!(flow, Flow::ImportTasks | Flow::ImportRole) {
            let is_for_one_task = |(keyword, _): &mut (Keyword, Value)| !Place::Block.allows(keyword.name());
            for (keyword, _) in context.keywords.extract_if(.., is_for_one_task) {
                self.warn(Error::new(format!("`{}` has no effect on an import", keyword.name())).at(&entry.pos));
            }
        }
        if flow == Flow::ImportTasks {
            context.including_folder = Some(paths::folder_of(entry.pos.path()));
        }
        let listen = entry.get("listen").filter(|topics| !topics.is_null());
        if let Some(topics) = listen.filter(|_| self.origin != Origin::Handler) {
            return Err(Error::new("only a handler can `listen`").at(&topics.pos).into());
        }
        let task = Task {
            pos: entry.pos.clone(),
            name: entry.get("name").map(Node::to_value),
            origin: self.origin,
            written_action: call.name.to_string(),
            call_pos: call.pos,
            action,
            arguments,
            register: register(entry)?,
            reads_own_result: mentions_task(entry),
            repeat: repeat(entry, &keys)?,
            listen: listen.iter().flat_map(|l| l.one_or_many()).map(Node::to_value).collect(),
            magic: task_magic(&entry.pos, &context, &self.vars.folder),
            context: Arc::new(context),
        };
        self.place(task)
    }

    fn place(&mut self, task: Task) -> Outcome<Vec<Item>> {
        let short_name = task.module().map_or("", |module| module.short_name());
        let flow = task.flow();
        let is_import = matches!(flow, Flow::ImportTasks | Flow::ImportRole);
        if let Some(module) = task.module().filter(|_| flow != Flow::Unspecified) {
            let complete = task.arguments.mappings.is_empty();
            if let Some(mistake) = module.mistakes_in(&task.arguments.named, complete).into_iter().next() {
                return Err(mistake.into());
            }
        }
        if self.origin == Origin::Handler && matches!(flow, Flow::IncludeRole | Flow::ImportRole) {
            return Err(Error::new(format!("a handler cannot be {short_name}")).into());
        }
        let Some(module) = task.module().filter(|_| is_import) else {
            let selected = self.origin == Origin::Handler || self.project.tags.selects(&task.context.tags);
            let task = Arc::new(task);
            if self.origin != Origin::Handler {
                self.written.push(task.clone());
            }
            return Ok(if selected { vec![Item::Task(task)] } else { Vec::new() });
        };
        if task.repeat.is_some() {
            let include = short_name.replace("import", "include");
            return Err(Error::new(format!("{short_name} cannot loop")).hint(format!("use {include}")).into());
        }
        let arguments = self.render(&task.arguments.named.clone().into(), &task.context)?;
        let arguments = module.bind(arguments.as_map().unwrap_or(&Map::new()))?.values;
        if flow == Flow::ImportRole {
            return self.role_by_task(&task, &arguments, &task.context);
        }
        let name = arguments.get("file").map(Value::to_string).unwrap_or_default();
        Ok(self.named_file(&task, &name, &task.context)?.0)
    }

    /// The call, and the other keys.
    fn find_call(&mut self, entry: &Node, keys: &[(Node, Node)]) -> Result<(Call, Vec<(Node, Node)>)> {
        let name_of = |key: &Node| key.as_str().unwrap_or_default().to_owned();
        let is_action = |key: &Node| matches!(key.as_str(), Some("action" | "local_action"));
        let mut candidates: Vec<&(Node, Node)> =
            keys.iter().filter(|(key, _)| is_action(key) || !Place::Task.allows(&name_of(key))).collect();
        // Of several strange keys, the module is the one that we know, or else the least like a keyword.
        let is_known = |key: &Node| is_action(key) || catalog::find(&name_of(key)).is_some();
        if candidates.len() > 1 {
            candidates
                .sort_by_key(|(key, _)| (!is_known(key), suggest(&name_of(key), Place::Task.keywords()).is_some()));
        }
        let Some((key, value)) = candidates.first() else {
            return Err(Error::new("this task names no module").at(&entry.pos));
        };
        let module = catalog::find(&name_of(key));
        let mut others: Vec<(Node, Node)> =
            keys.iter().filter(|(other, _)| other.as_scalar() != key.as_scalar()).cloned().collect();
        for (other, _) in &candidates[1..] {
            let (first, second) = (name_of(key), name_of(other));
            let error = if module.is_some_and(|module| module.arg(&second).is_some()) {
                Error::new(format!("'{second}' is not a keyword of a task")).hint(format!("indent it under '{first}'"))
            } else if is_known(other) {
                Error::new(format!("this task names two modules, '{first}' and '{second}'"))
                    .hint("start a new task with `- `")
            } else {
                continue;
            };
            self.faults.push(error.at(&other.pos).into());
            others.retain(|(kept, _)| kept.as_scalar() != other.as_scalar());
        }

        let pos = key.pos.clone();
        if !is_action(key) {
            return Ok((Call { name: key.to_value(), pos, arguments: vec![value.to_value()] }, others));
        }
        let (line, named) = match value.to_value() {
            Value::Map(named) => {
                let mut named = Arc::unwrap_or_clone(named);
                (
                    named.remove("module").unwrap_or_default(),
                    vec![named.remove("args").unwrap_or_default(), named.into()],
                )
            }
            line => (line, Vec::new()),
        };
        let line = line.as_text().ok_or_else(|| Error::new("`action` needs a module's name").at(&pos))?;
        let (name, rest) = pairs::first_word(line);
        Ok((Call { name: name.into(), pos, arguments: [vec![rest.into()], named].concat() }, others))
    }

    fn action(&self, call: &Call, args: Option<&Node>, context: &Context) -> Result<(Action, Arguments)> {
        let name = call.name.to_string();
        let mut arguments = Arguments::default();
        match catalog::without_builtin_prefix(&name) {
            "include" => {
                return Err(
                    Error::new("`include` has been removed from Ansible").hint("use include_tasks or import_tasks")
                );
            }
            "import_playbook" => {
                return Err(Error::new("`import_playbook` is not a task").hint("line it up with the plays"));
            }
            _ => {}
        }
        let action = if call.name.has_template() {
            call.arguments.iter().skip(1).try_for_each(|given| arguments.add_weaker(given, None))?;
            Action::Templated(call.name.clone(), call.arguments.first().and_then(Value::as_text).cloned())
        } else {
            let (action, form) = match callee::candidate(self.project, &self.vars.folder, context, &name)? {
                Candidate::Own(module) => (Action::Module(module), TextForm::of(module)),
                Candidate::Bridged(bridged) => (Action::Bridged(bridged), TextForm::bridged(&name)),
            };
            call.arguments.iter().try_for_each(|given| arguments.add_weaker(given, Some(&form)))?;
            action
        };
        args.iter()
            .try_for_each(|args| arguments.add_weaker(&args.to_value(), None).map_err(|error| error.at(&args.pos)))?;
        if let Action::Module(module) = &action
            && module.spec.lenient
        {
            self.pass_over_unknown(module, &mut arguments.named);
        }
        Ok((action, arguments))
    }

    fn pass_over_unknown(&self, module: &Module, named: &mut Map) {
        let is_unknown = |name: &&Value| !name.has_template() && module.arg(&name.to_string()).is_none();
        for key in named.keys().filter(is_unknown).cloned().collect::<Vec<_>>() {
            let name = key.to_string();
            let warning = Error::new(format!("{} has no argument '{name}', so it has no effect", module.short_name()));
            self.warn(with_suggestion(warning.at_any(key.pos()), &name, module.args().iter().map(|arg| &*arg.name)));
            named.remove(&name);
        }
    }

    /// A task that no file holds.
    pub(super) fn implicit(&self, module: &str, name: Value, named: Map, pos: &Pos, context: Context) -> Task {
        Task {
            pos: pos.clone(),
            name: Some(name),
            origin: self.origin,
            action: Action::Module(catalog::builtin(module)),
            written_action: module.to_owned(),
            call_pos: pos.clone(),
            arguments: Arguments { named, mappings: Vec::new() },
            register: None,
            reads_own_result: false,
            repeat: None,
            listen: Vec::new(),
            magic: task_magic(pos, &context, &self.vars.folder),
            context: Arc::new(context),
        }
    }
}

/// The task's own `collections` has a say in which module it names.
fn with_collections(entry: &Node, parent: &Arc<Context>) -> Arc<Context> {
    let Some(listed) = entry.get("collections").filter(|listed| !listed.is_null()) else { return parent.clone() };
    Arc::new(Context { keywords: vec![(Keyword::Collections, listed.to_value())], ..parent.child() })
}

fn register(entry: &Node) -> Result<Option<Register>> {
    let Some(node) = entry.get("register").filter(|node| !node.is_null()) else { return Ok(None) };
    let check_name = |name: &Node| crate::vars::check_name(&name.to_value()).map_err(|error| error.at(&name.pos));
    let Some(entries) = node.as_map() else {
        check_name(node)?;
        return Ok(Some(Register::Name(node.to_value().to_string())));
    };
    let mut projections = Map::new();
    for (name, expression) in entries {
        check_name(name)?;
        let text = expression.as_str().filter(|text| !text.trim().is_empty() && !text.trim().starts_with("{{"));
        let text = text.ok_or_else(|| {
            let error = Error::new("`register` needs an expression here").at(&expression.pos);
            error.hint("write it without braces, as in `_task.result.stdout`")
        })?;
        projections.insert(name.to_value(), Text::authored(format!("{{{{ {text} }}}}"), expression.pos.clone()));
    }
    Ok(Some(Register::Projections(projections)))
}

fn mentions_task(node: &Node) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    match &node.kind {
        Kind::Scalar(value) => value.as_str().is_some_and(|text| {
            text.match_indices("_task")
                .any(|(at, word)| !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word))
        }),
        Kind::List(items) => items.iter().any(mentions_task),
        Kind::Map(entries) => entries.iter().any(|(_, value)| mentions_task(value)),
    }
}

fn repeat(entry: &Node, keys: &[(Node, Node)]) -> Result<Option<Loop>> {
    let mut loops = keys.iter().filter_map(|(key, terms)| match key.as_str()? {
        "loop" => (!terms.is_null()).then_some((key, None, terms)),
        name => Some((key, Some(name.strip_prefix("with_")?), terms)),
    });
    let Some((key, lookup, terms)) = loops.next() else { return Ok(None) };
    if let Some((second, ..)) = loops.next() {
        return Err(Error::new("a task can have only one loop").at(&second.pos));
    }
    if terms.is_null() {
        return Err(Error::new("this loop has nothing to go over").at(&key.pos));
    }
    let mut control = Map::new();
    if let Some(node) = entry.get("loop_control").filter(|node| !node.is_null()) {
        for (key, value) in node.as_map().ok_or_else(|| Error::new("`loop_control` must be a mapping").at(&node.pos))? {
            let name = key.to_value().to_string();
            if !LOOP_CONTROLS.contains(&name.as_str()) {
                let error = Error::new(format!("`loop_control` has no option '{name}'")).at(&key.pos);
                return Err(with_suggestion(error, &name, LOOP_CONTROLS));
            }
            control.insert(name, value.to_value());
        }
    }
    Ok(Some(Loop { lookup: lookup.map(str::to_owned), terms: terms.to_value(), control }))
}

fn task_magic(pos: &Pos, context: &Context, top: &std::path::Path) -> Arc<Map> {
    let roles = || context.role.iter().flat_map(|role| role.chain());
    let mut search_path: Vec<Value> = roles().map(|role| paths::to_value(&role.folder)).collect();
    for folder in [paths::to_value(&paths::folder_of(pos.path())), paths::to_value(top)] {
        search_path.extend(Some(folder).filter(|folder| !search_path.contains(folder)));
    }
    let mut magic = crate::vars::role_magic(context);
    magic.insert("ansible_search_path", search_path);
    Arc::new(magic)
}
