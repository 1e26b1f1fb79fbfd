//! Loads a role with its dependencies, and works out which variables its tasks see.

use std::path::PathBuf;
use std::sync::Arc;

use hostwright_catalog::keywords::Place;
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome};
use hostwright_common::{guessing, paths};
use hostwright_inventory::find_vars_files;
use hostwright_lang::yaml::Node;
use hostwright_lang::{AnsibleVersion, Error, List, Map, Value};
use hostwright_proto::module_spec::Flow;

use super::locate::{self, FoundRole};
use super::{Context, Item, Keyword, Loader, Role, RoleIdentity, Task};

/// How many uses of roles one play or include may hold. A dependency counts once for each way that leads to it.
const ROLE_LIMIT: usize = 10_000;

/// How a role is asked for.
#[derive(Default)]
struct Request {
    name: String,
    /// The arguments of `include_role` or `import_role`.
    options: Map,
    /// The keywords beside the name in `roles:` or `dependencies:`.
    keywords: Vec<(Node, Node)>,
    parameters: Arc<Map>,
    /// What else makes this use differ from another of the same role.
    distinction: Value,
}

/// A role's files, and those of its dependencies.
struct Definition {
    request: Request,
    found: FoundRole,
    meta: Option<Node>,
    dependencies: Vec<(Node, Definition)>,
    own_defaults: Vec<Arc<Map>>,
    own_vars: Vec<Arc<Map>>,
}

impl Definition {
    /// One kind of variable file of its dependencies, at any depth.
    fn inherited(&self, part: fn(&Self) -> &Vec<Arc<Map>>) -> Vec<Arc<Map>> {
        let of = |(_, dependency): &(Node, Self)| [dependency.inherited(part), part(dependency).clone()].concat();
        without_repeats(self.dependencies.iter().flat_map(of).collect())
    }
}

impl Loader<'_> {
    /// An entry of a play's `roles`.
    pub(super) fn role_by_entry(&mut self, entry: &Node, context: &Arc<Context>) -> Outcome<Vec<Item>> {
        let definition = self.define(self.request(entry, context)?, context, None)?;
        self.publish(&definition, !self.project.config.flag(Setting::PrivateRoleVars));
        add_name(&mut self.vars.listed_roles, &definition);
        self.compile(&definition, context, true)
    }

    /// An `import_role` or `include_role`, with its bound arguments.
    pub(super) fn role_by_task(&mut self, task: &Task, options: &Map, context: &Arc<Context>) -> Outcome<Vec<Item>> {
        let name = options.get("name").map(Value::to_string).unwrap_or_default();
        let from = ["tasks_from", "vars_from", "defaults_from", "handlers_from"].map(|option| options.get(option));
        let vars: Map = context.var_layers(false).iter().flat_map(|layer| Map::clone(layer)).collect();
        let distinction = Value::list([Value::list(from), vars.into()]);
        let mut request = Request { name, options: options.clone(), distinction, ..Request::default() };
        if self.project.templar.options().version < AnsibleVersion::V2_22 {
            request.options.remove("rescuable");
        }
        let definition = self.define(request, context, None)?;
        let imported = task.flow() == Flow::ImportRole;
        let public = options.get("public").and_then(Value::to_bool);
        let public = public.unwrap_or(imported && !self.project.config.flag(Setting::PrivateRoleVars));
        self.publish(&definition, public);
        add_name(&mut self.vars.listed_roles, &definition);
        self.compile(&definition, context, false)
    }

    fn request(&self, entry: &Node, context: &Context) -> Outcome<Request> {
        let name = if entry.as_map().is_some() { entry.get("role").or(entry.get("name")) } else { Some(entry) };
        let name = name.or(entry.get("src")).filter(|name| name.as_scalar().is_some_and(|name| !name.is_null()));
        let name = name.ok_or_else(|| Error::new("this entry names no role").hint("write `- role: NAME`"))?;
        let is_keyword = |(key, _): &(Node, Node)| Place::Role.allows(key.as_str().unwrap_or_default());
        let (keywords, parameters): (Vec<_>, Vec<_>) =
            entry.as_map().unwrap_or_default().iter().cloned().partition(is_keyword);
        let parameters: Map = parameters.iter().map(|(key, value)| (key.to_value(), value.to_value())).collect();
        let conditions = ["when", "tags", "vars"].map(|key| entry.get(key).map(Node::to_value));
        let distinction = Value::list([parameters.clone().into(), Value::list(conditions)]);
        let name = self.render(&name.to_value(), context)?.to_string();
        Ok(Request { name, keywords, parameters: Arc::new(parameters), distinction, ..Request::default() })
    }

    fn define(&mut self, request: Request, context: &Context, near: Option<&FoundRole>) -> Outcome<Definition> {
        self.role_count += 1;
        if self.role_count > ROLE_LIMIT {
            return Err(Error::new(format!("roles and their dependencies are used over {ROLE_LIMIT} times")).into());
        }
        let found = locate::role(self.project, &self.vars.folder, &request.name, context, near)?;
        let folders = &self.project.python.folders;
        if !guessing::is_guessing() {
            folders.add_role(&found.folder);
        } else if folders.has_new_plugins(&found.folder) {
            guessing::refuse_guess()?;
        }
        let files = &self.project.files;
        let mut read_vars = |part| -> Outcome<Vec<Arc<Map>>> {
            let paths = part_files(&found, part, &request.options)?;
            Ok(paths.iter().filter_map(|file| self.pass_over(files.vars(file))).collect())
        };
        let (own_defaults, own_vars) = (read_vars("defaults")?, read_vars("vars")?);
        let meta = part_files(&found, "meta", &Map::new())?.first().and_then(|file| self.pass_over(files.yaml(file)));

        let entries = self.list(meta.as_ref().and_then(|meta| meta.get("dependencies")), "roles").to_vec();
        let mut searched = context.clone();
        searched.keywords.extend(collections(meta.as_ref()));
        let dependencies = self.nested(&found.folder, |loader| {
            let mut dependencies = Vec::new();
            for entry in entries {
                let defined =
                    loader.request(&entry, context).and_then(|next| loader.define(next, &searched, Some(&found)));
                // Past the limit the whole tree is given up, with one error.
                let defined = if loader.role_count > ROLE_LIMIT { Ok(defined?) } else { defined };
                dependencies.extend(loader.recover(defined, &entry.pos).map(|definition| (entry, definition)));
            }
            Ok(dependencies)
        })?;
        Ok(Definition { request, found, meta, dependencies, own_defaults, own_vars })
    }

    /// Lets the whole play see a role's defaults and variables.
    fn publish(&mut self, definition: &Definition, public: bool) {
        if !public {
            return;
        }
        let merges = self.project.config.is(Setting::HashBehaviour, "merge");
        let add = |layers: &mut Vec<Arc<Map>>, part: fn(&Definition) -> &Vec<Arc<Map>>| {
            let more = [definition.inherited(part), part(definition).clone()].concat();
            match layers.first_mut() {
                // As one layer, they cost a task nothing for each role.
                Some(all) if !merges => more.iter().for_each(|layer| Arc::make_mut(all).extend(&**layer)),
                None if !merges => layers.push(Arc::new(more.iter().flat_map(|layer| &**layer).collect())),
                _ => *layers = without_repeats([&layers[..], &more].concat()),
            }
        };
        add(&mut self.vars.role_defaults, |definition| &definition.own_defaults);
        add(&mut self.vars.role_vars, |definition| &definition.own_vars);
    }

    /// `is_listed` is for a role in the play's `roles`, and its dependencies.
    fn compile(&mut self, definition: &Definition, outer: &Arc<Context>, is_listed: bool) -> Outcome<Vec<Item>> {
        let Definition { request, found, meta, .. } = definition;
        let mut context = self.level(&request.keywords, Place::Role, outer);
        context.keywords.extend(collections(meta.as_ref()));
        let entry_vars = context.vars.take();
        context.role = Some(Arc::new(role(definition, outer.role.clone(), entry_vars)));
        let context = Arc::new(context);

        let mut items = Vec::new();
        for (entry, dependency) in &definition.dependencies {
            add_name(&mut self.vars.dependent_roles, dependency);
            let compiled = self.compile(dependency, &context, is_listed);
            items.extend(self.recover(compiled, &entry.pos).into_iter().flatten());
        }
        for file in part_files(found, "handlers", &request.options)? {
            let handlers = self.pass_over(self.project.files.yaml(&file));
            self.add_handlers(handlers.as_ref(), &context, is_listed);
        }
        let validation = self.validation(definition, &context);
        let mut own: Vec<Item> = self.pass_over(validation).flatten().into_iter().collect();
        for file in part_files(found, "tasks", &request.options)? {
            if self.pass_over(self.project.files.yaml(&file)).is_some() {
                own.extend(self.file(&file, &context)?);
            }
        }
        items.extend(context.role.clone().map(|role| Item::Role(role, own.into())));
        Ok(items)
    }

    /// The task that checks the role's arguments, if it has a specification for this entry point.
    fn validation(&mut self, definition: &Definition, context: &Arc<Context>) -> Outcome<Option<Item>> {
        let Definition { request, found, meta, .. } = definition;
        let own_file = find_vars_files(&found.folder.join("meta/argument_specs"), false)?;
        let holder = own_file.first().map(|file| self.project.files.yaml(file)).transpose()?.or_else(|| meta.clone());
        let entry_point = request.options.get("tasks_from").map_or_else(|| "main".to_owned(), Value::to_string);
        let wanted = request.options.get("rolespec_validate").and_then(Value::to_bool).unwrap_or(true);
        let spec = holder.as_ref().and_then(|holder| holder.get("argument_specs")?.get(&entry_point));
        let Some(spec) = spec.filter(|spec| wanted && spec.to_value().is_truthy()) else { return Ok(None) };

        let summary = spec.get("short_description").map(|text| format!(" - {}", text.to_value())).unwrap_or_default();
        let name = format!("Validating arguments against arg spec '{entry_point}'{summary}");
        let path = found.folder.display().to_string();
        let about = [("type", "role"), ("name", &found.name), ("argument_spec_name", &entry_point), ("path", &path)];
        let arguments = [
            // Descriptions and defaults are documentation, and may mention templates that cannot be rendered here.
            (
                "argument_spec",
                spec.get("options").map_or_else(|| Map::new().into(), |options| options.to_value().to_inert()),
            ),
            ("provided_arguments", Value::Map(request.parameters.clone())),
            ("validate_args_context", Value::map(about)),
        ];
        let mut context = context.child();
        context.tags = context.tags.iter().cloned().chain(["always".to_owned()]).collect();
        let selected = self.project.tags.selects(&context.tags);
        let task =
            self.implicit("validate_argument_spec", name.into(), arguments.into_iter().collect(), &spec.pos, context);
        Ok(selected.then(|| Item::Task(Arc::new(task))))
    }
}

fn role(definition: &Definition, parent: Option<Arc<Role>>, entry_vars: Option<Arc<Map>>) -> Role {
    let Definition { request, found, meta, own_defaults, own_vars, .. } = definition;
    let from_parent = |part: fn(&Role) -> &Vec<Arc<Map>>| parent.as_deref().map(part).cloned().unwrap_or_default();
    let defaults =
        [definition.inherited(|d| &d.own_defaults), from_parent(|p| &p.chain_defaults), own_defaults.clone()];
    let vars = [from_parent(|p| &p.chain_vars), definition.inherited(|d| &d.own_vars), own_vars.clone()];
    let entry_vars: Vec<Arc<Map>> = entry_vars.into_iter().collect();
    let repeats = request.options.get("allow_duplicates").cloned();
    let repeats = repeats.or_else(|| Some(meta.as_ref()?.get("allow_duplicates")?.to_value()));
    let own_parameters = Some(request.parameters.clone()).filter(|parameters| !parameters.is_empty());
    let identity = vec![(&found.name).into(), paths::to_value(&found.folder), request.distinction.clone()];
    Role {
        name: found.name.clone(),
        collection: found.collection.clone(),
        folder: found.folder.clone(),
        defaults: without_repeats(defaults.concat()),
        vars: without_repeats([vars.concat(), entry_vars.clone()].concat()),
        parameters: from_parent(|p| &p.parameters).into_iter().chain(own_parameters).collect(),
        chain_defaults: without_repeats([from_parent(|p| &p.chain_defaults), own_defaults.clone()].concat()),
        chain_vars: without_repeats([from_parent(|p| &p.chain_vars), entry_vars, own_vars.clone()].concat()),
        identity: RoleIdentity::of(identity.into()),
        repeats: repeats.and_then(|flag| flag.to_bool()).unwrap_or(false),
        by_task: !request.options.is_empty(),
        parent,
    }
}

fn add_name(names: &mut List, definition: &Definition) {
    *names = names.concat(&vec![definition.found.full_name().into()].into());
}

fn collections(meta: Option<&Node>) -> Option<(Keyword, Value)> {
    Some((Keyword::Collections, meta?.get("collections")?.to_value()))
}

/// The files of a part such as `tasks`: `main`, or what `tasks_from` names, which must then exist.
fn part_files(role: &FoundRole, part: &str, options: &Map) -> Outcome<Vec<PathBuf>> {
    let chosen = options.get(&format!("{part}_from")).map(Value::to_string);
    let stem = role.folder.join(part).join(chosen.as_deref().unwrap_or("main"));
    if !paths::absolute(&stem).starts_with(&role.folder) {
        return Err(Error::new(format!("{part}_from leads out of the role '{}'", role.name)).into());
    }
    // Only variables may be a folder of files.
    let files = match part {
        "defaults" | "vars" => find_vars_files(&stem, chosen.is_some())?,
        _ => {
            let names = ["yml", "yaml", "json"].map(|extension| stem.with_added_extension(extension));
            names.into_iter().chain([stem]).find(|file| file.is_file()).into_iter().collect()
        }
    };
    match chosen.filter(|name| files.is_empty() && name != "main") {
        Some(name) => {
            let error = Error::new(format!("the role '{}' has no {part}/{name}", role.name));
            // Only an include has this option.
            Err(if options.contains_key("rescuable") { Fault::failed(error) } else { error.into() })
        }
        None => Ok(files),
    }
}

/// Keeps the last, and so the strongest, place of each file.
fn without_repeats(layers: Vec<Arc<Map>>) -> Vec<Arc<Map>> {
    let mut seen = std::collections::HashSet::new();
    let mut kept: Vec<Arc<Map>> = layers.into_iter().rev().filter(|layer| seen.insert(Arc::as_ptr(layer))).collect();
    kept.reverse();
    kept
}
