//! `hostwright inventory`, in the layouts of `ansible-inventory`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, exit, with_suggestion};
use hostwright_inventory::{Inventory, Layer, Name, VarFiles};
use hostwright_lang::{Error, Map, Result, Scope, Value, json, yaml};
use hostwright_playbook::Project;
use hostwright_playbook::vars::Variables;
use hostwright_screen::{Masker, disarm};

use super::flags::ProjectFlags;
use super::session::{Purpose, Session, load_config};

/// Variables that say where a host came from, not what it is.
const BOOKKEEPING: [&str; 2] = ["inventory_file", "inventory_dir"];
/// A group is drawn once under each of its parents, so a few dozen can make a graph without end.
const GRAPH_LIMIT: usize = 500_000;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub(super) struct Arguments {
    /// Print every group and host, with the hosts' variables
    #[arg(long, group = "what")]
    list: bool,
    /// Draw the groups as a tree
    #[arg(long, group = "what")]
    graph: bool,
    /// Print one host's variables
    #[arg(long, group = "what")]
    host: Option<String>,
    /// Show every definition of a host's variable, and which one wins
    #[arg(long, group = "what", num_args = 2, value_names = ["HOST", "VAR"])]
    explain: Vec<String>,
    /// With --graph, the group to start from
    #[arg(default_value = "all")]
    group: String,
    /// Print YAML, not JSON
    #[arg(short, long)]
    yaml: bool,
    /// With --graph, show variables too
    #[arg(long)]
    vars: bool,
    /// Keep groups' variables with their groups
    #[arg(long)]
    export: bool,
    /// Write to this file, with nothing masked
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also read the group_vars and host_vars in this folder
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
}

pub(super) fn main(arguments: Arguments) -> Outcome<u8> {
    let mut config = load_config()?;
    config.turn_on(Setting::InventoryExport, arguments.export);
    config.set(Setting::PlaybookDir, arguments.playbook_dir.as_ref().map(|folder| folder.display()));
    let session = Session::open(config, &arguments.project, Purpose::Run { check_mode: false })?;
    let (mut hosts, mut world) = session.hosts(false)?;
    let folder = session.project.config.path(Setting::PlaybookDir);
    hosts.move_to(&mut world, &folder.unwrap_or_else(|| hostwright_common::paths::absolute(".".as_ref())));
    let view = View {
        project: &session.project,
        inventory: world.inventory(),
        files: hosts.var_files(),
        shown: hosts.select(&world, &["all".to_owned()])?.into_iter().collect(),
        masker: arguments.output.is_none().then(|| session.screen.masker()),
    };
    let find = |name: &String| {
        let error = with_suggestion(
            Error::new(format!("there is no host '{name}'")),
            name,
            view.inventory.host_names().map(|host| &**host),
        );
        view.inventory.find_host(name).ok_or_else(|| Fault::bad_options(error))
    };
    let dump = |value: Value| if arguments.yaml { yaml::dump(&value) } else { json::dump(&value, Some(4), true) };

    let text = if let [host, name] = &arguments.explain[..] {
        let host = find(host)?;
        view.explain(&host, name, Variables::for_host(&std::sync::Arc::new(world.clone()), &host)?.into_scope())?
    } else if let Some(host) = &arguments.host {
        dump(view.host_vars(&find(host)?)?.into())?
    } else if arguments.graph {
        let unknown = || Fault::bad_options(Error::new(format!("there is no group '{}'", arguments.group)));
        let mut lines = Vec::new();
        view.inventory.group(&arguments.group).ok_or_else(unknown)?;
        view.graph(&arguments.group.as_str().into(), 0, arguments.vars, &mut lines)?;
        lines.join("\n")
    } else if arguments.yaml {
        dump(Value::map([("all", view.tree(&"all".into(), &mut HashSet::new())?)]))?
    } else {
        dump(view.list()?.into())?
    };
    let text = format!("{}\n", text.trim_end());
    let Some(path) = &arguments.output else { return Ok(super::print_data(disarm(&text).as_bytes())) };
    std::fs::write(path, text)
        .map_err(|error| Fault::failed(Error::new(format!("cannot write {}: {error}", path.display()))))?;
    Ok(exit::OK)
}

struct View<'a> {
    project: &'a Project,
    inventory: &'a Inventory,
    files: VarFiles,
    /// The hosts within `--limit`.
    shown: HashSet<Name>,
    /// Only variables' values are masked, so that the listing stays an inventory.
    masker: Option<Masker<'a>>,
}

impl View<'_> {
    fn exports(&self) -> bool {
        self.project.config.flag(Setting::InventoryExport)
    }

    fn combine<'m>(&self, layers: impl Iterator<Item = &'m Map>) -> Map {
        let mut vars = Map::new();
        for layer in layers {
            if self.project.config.is(Setting::HashBehaviour, "merge") {
                vars.merge_recursive(layer)
            } else {
                vars.extend(layer.clone())
            }
        }
        BOOKKEEPING.iter().for_each(|name| drop(vars.remove(name)));
        match self.masker {
            Some(masker) => masker.named(&vars),
            None => vars,
        }
    }

    fn masked(&self, value: &Value) -> Value {
        self.masker.map_or_else(|| value.clone(), |masker| masker.value(value))
    }

    fn host_vars(&self, host: &Name) -> Result<Map> {
        let layers = self.files.host_layers(self.inventory, host)?;
        let layers = layers.iter().filter(|layer| layer.group.is_none() || !self.exports()).map(|layer| &*layer.vars);
        Ok(self.combine(layers.chain((!self.exports()).then_some(&*self.project.extra_vars))))
    }

    fn group_vars(&self, group: &Name) -> Result<Map> {
        Ok(self.combine(self.files.group_layers(self.inventory, group)?.iter().map(|layer| &*layer.vars)))
    }

    /// A group's own hosts. Those of `all` are shown where else they belong.
    fn hosts_of(&self, name: &str) -> Vec<&Name> {
        let hosts = self.inventory.group(name).filter(|_| name != "all").into_iter().flat_map(|group| group.hosts());
        hosts.filter(|host| self.shown.contains(*host)).collect()
    }

    fn children_of(&self, name: &str) -> Vec<&Name> {
        self.inventory.group(name).into_iter().flat_map(|group| group.children()).collect()
    }

    fn list(&self) -> Result<Map> {
        let names = |names: Vec<&Name>| Value::list(names.into_iter().map(|name| &**name));
        let mut listing = Map::new();
        for (name, _) in self.inventory.groups() {
            let vars = if self.exports() { self.group_vars(name)? } else { Map::new() };
            let parts = [
                ("hosts", names(self.hosts_of(name))),
                ("children", names(self.children_of(name))),
                ("vars", mark_unsafe(&vars.into())),
            ];
            listing.insert(&**name, without_empty(parts));
        }
        let hostvars = self.shown.iter().map(|host| Ok((&**host, mark_unsafe(&self.host_vars(host)?.into()))));
        let mut meta: Map = [("hostvars", without_empty(hostvars.collect::<Result<Vec<_>>>()?))].into_iter().collect();
        let is_recent = !matches!(self.project.config.text(Setting::AnsibleVersion), Some("2.17" | "2.18"));
        if is_recent {
            meta.insert("profile", "inventory_legacy");
        }
        listing.insert("_meta", meta);
        Ok(without_empty(listing))
    }

    /// Each group's content and each host's variables stand only at their first mention.
    fn tree(&self, group: &Name, seen: &mut HashSet<(bool, Name)>) -> Result<Value> {
        if !seen.insert((true, group.clone())) {
            return Ok(Map::new().into());
        }
        let (mut children, mut hosts) = (Map::new(), Map::new());
        for child in self.children_of(group) {
            let is_repeat = seen.contains(&(true, child.clone()));
            children
                .extend(Some((&**child, self.tree(child, seen)?)).filter(|(_, tree)| is_repeat || tree.is_truthy()));
        }
        for host in self.hosts_of(group) {
            hosts.insert(&**host, if seen.insert((false, host.clone())) { self.host_vars(host)? } else { Map::new() });
        }
        let vars = if self.exports() { self.group_vars(group)? } else { Map::new() };
        let parts = [("children", children.into()), ("hosts", hosts.into()), ("vars", vars.into())];
        Ok(without_empty(parts).into())
    }

    fn graph(&self, group: &Name, depth: usize, with_vars: bool, lines: &mut Vec<String>) -> Result<()> {
        let line =
            |depth: usize, text: &str| format!("{}{}{text}", "  |".repeat(depth), if depth > 0 { "--" } else { "" });
        let var_lines = |depth, vars: Map| {
            let mut shown: Vec<String> =
                vars.iter().map(|(name, value)| line(depth, &format!("{{{name} = {}}}", sealed(value)))).collect();
            shown.sort();
            shown
        };
        if lines.len() > GRAPH_LIMIT {
            let error = Error::new(format!("the graph has over {GRAPH_LIMIT} lines"));
            return Err(error.hint("name a group to start from, or use --list"));
        }
        lines.push(line(depth, &format!("@{group}:")));
        for child in self.children_of(group) {
            self.graph(child, depth + 1, with_vars, lines)?;
        }
        for host in self.hosts_of(group) {
            lines.push(line(depth + 1, host));
            lines.extend(
                with_vars
                    .then(|| self.host_vars(host))
                    .transpose()?
                    .into_iter()
                    .flat_map(|vars| var_lines(depth + 2, vars)),
            );
        }
        lines.extend(
            with_vars
                .then(|| self.group_vars(group))
                .transpose()?
                .into_iter()
                .flat_map(|vars| var_lines(depth + 1, vars)),
        );
        Ok(())
    }

    fn explain(&self, host: &Name, name: &str, scope: std::sync::Arc<dyn Scope>) -> Outcome<String> {
        let layers = self.files.host_layers(self.inventory, host)?;
        let owner = |layer: &Layer| {
            layer.group.as_ref().map_or_else(|| format!("host {host}"), |group| format!("group {group}"))
        };
        let owned = layers
            .iter()
            .map(|layer| (owner(layer), &layer.vars))
            .chain([("--extra-vars".to_owned(), &self.project.extra_vars)]);
        let rendered = scope.get(name).map(|raw| (self.project.templar.render(&raw, &scope), raw));
        let mut lines: Vec<String> = Vec::new();
        for (owner, vars) in owned {
            if let Some((key, value)) = vars.iter().find(|(key, _)| key.as_str() == Some(name)) {
                let place = key
                    .as_text()
                    .and_then(|key| key.pos())
                    .map(|pos| format!(", {}:{}", pos.path().display(), pos.line()));
                let shown = if matches!(value, Value::Vault(_)) {
                    "!vault".to_owned()
                } else {
                    self.masked(&sealed(value)).repr()
                };
                lines.push(format!("{shown}  ({owner}{})", place.unwrap_or_default()));
            }
        }
        let Some((rendered, raw)) = rendered else {
            let error = Error::new(format!("the inventory does not define '{name}' for {host}"));
            return Err(Fault::failed(with_suggestion(error, name, scope.names().iter().map(String::as_str))));
        };
        let value = match rendered {
            Ok(value) => self.masked(&value).repr(),
            Err(error) => self.masked(&format!("{} (not rendered: {error})", raw.repr()).into()).to_string(),
        };
        let count = lines.len();
        let lines = lines.iter().enumerate().map(|(index, line)| {
            format!("\n  {} {line}", if index + 1 == count { "wins:      " } else { "overridden:" })
        });
        Ok(format!("{name} = {value}{}", lines.collect::<String>()))
    }
}

fn without_empty<K: Into<Value>>(parts: impl IntoIterator<Item = (K, Value)>) -> Map {
    parts.into_iter().filter(|(_, value)| value.is_truthy()).collect()
}

/// Marks `!unsafe` text in the way that inventory scripts do.
fn mark_unsafe(value: &Value) -> Value {
    map_scalars(value, &|scalar| match scalar {
        Value::Str(text) if text.pos().is_none() && ["{{", "{%", "{#"].iter().any(|tag| text.contains(tag)) => {
            Value::map([("__ansible_unsafe", scalar.clone())])
        }
        _ => scalar.clone(),
    })
}

/// For showing on one line, with a word in place of each vault value.
fn sealed(value: &Value) -> Value {
    map_scalars(value, &|scalar| if matches!(scalar, Value::Vault(_)) { "!vault".into() } else { scalar.clone() })
}

fn map_scalars(value: &Value, change: &dyn Fn(&Value) -> Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(|item| map_scalars(item, change)).collect(),
        Value::Map(map) => Value::map(map.iter().map(|(key, item)| (key.clone(), map_scalars(item, change)))),
        scalar => change(scalar),
    }
}
