//! The `constructed` plugin: variables and groups worked out from what earlier sources said.

use std::sync::Arc;

use hostwright_lang::yaml::Node;
use hostwright_lang::{Error, Map, Result, Scope, Templar, Value};

use super::{Reader, clean_group_name};
use crate::model::Name;
use crate::var_files::VarFiles;

pub(super) const OPTIONS: [&str; 8] = [
    "plugin",
    "strict",
    "compose",
    "groups",
    "keyed_groups",
    "leading_separator",
    "use_extra_vars",
    "use_vars_plugins",
];

struct Recipe<'a> {
    root: &'a Node,
    templar: &'a Templar,
}

impl Recipe<'_> {
    fn flag(&self, name: &str, default: bool) -> bool {
        self.root.get(name).and_then(|node| node.to_value().to_bool()).unwrap_or(default)
    }

    fn entries(&self, name: &str) -> &[(Node, Node)] {
        self.root.get(name).and_then(Node::as_map).unwrap_or_default()
    }

    /// None where it cannot be worked out for this host and `strict` is off.
    fn evaluate(&self, expression: &Node, scope: &Arc<dyn Scope>) -> Result<Option<Value>> {
        let value = match expression.to_value() {
            Value::Str(text) => self.templar.evaluate(&text, scope),
            constant => Ok(constant),
        };
        if self.flag("strict", false) { value.map(Some) } else { Ok(value.ok()) }
    }
}

impl Reader<'_> {
    pub(super) fn construct(&mut self, root: &Node) -> Result<()> {
        let mut keys = root.as_map().unwrap_or_default().iter().map(|(key, _)| key);
        if let Some(key) = keys.find(|key| !OPTIONS.contains(&key.as_str().unwrap_or_default())) {
            self.warn(Error::new(format!("'{}' is not an option of constructed", key.to_value())).at(&key.pos));
        }
        self.construct_for(root, self.inventory.host_names().cloned().collect())
    }

    /// Applies `compose`, `groups` and `keyed_groups` to these hosts.
    pub(super) fn construct_for(&mut self, root: &Node, hosts: Vec<Name>) -> Result<()> {
        let recipe = Recipe { root, templar: &self.options.templar };
        let folders = if recipe.flag("use_vars_plugins", false) { &self.folders[..] } else { &[] };
        let files =
            VarFiles::new(folders, None, self.options.templar.clone()).with_foreign(self.options.foreign.clone());
        self.inventory.reconcile();

        for host in hosts {
            let scope = self.scope(&host, &files, &recipe)?;
            let mut composed = Map::new();
            for (name, expression) in recipe.entries("compose") {
                composed.extend(recipe.evaluate(expression, &scope)?.map(|value| (name.to_value(), value)));
            }
            self.inventory.set_host_vars(&host, Arc::new(composed));

            let scope = self.scope(&host, &files, &recipe)?;
            for (name, condition) in recipe.entries("groups") {
                if recipe.evaluate(condition, &scope)?.is_some_and(|holds| holds.is_truthy()) {
                    self.inventory.join(&host, &clean_group_name(&name.to_value().to_string()));
                }
            }
            for keyed in root.get("keyed_groups").and_then(Node::as_list).unwrap_or_default() {
                self.join_keyed(&host, keyed, &recipe, &scope).map_err(|error| error.at(&keyed.pos))?;
            }
        }
        Ok(())
    }

    fn scope(&self, host: &Name, files: &VarFiles, recipe: &Recipe) -> Result<Arc<dyn Scope>> {
        let layers = files.host_layers(&self.inventory, host)?;
        let extra = recipe.flag("use_extra_vars", false).then_some(&self.options.extra_vars);
        let maps = layers.iter().map(|layer| &layer.vars).chain(extra);
        let mut vars: Map =
            maps.flat_map(|map| map.iter()).map(|(name, value)| (name.clone(), value.clone())).collect();
        vars.extend(self.inventory.names_of(host));
        Ok(Arc::new(vars))
    }

    fn join_keyed(&mut self, host: &Name, keyed: &Node, recipe: &Recipe, scope: &Arc<dyn Scope>) -> Result<()> {
        let text = |name| keyed.get(name).filter(|node| !node.is_null()).map(|node| node.to_value().to_string());
        let key = keyed.get("key").ok_or_else(|| Error::new("a keyed group needs `key`"))?;
        let Some(key) = recipe.evaluate(key, scope)? else { return Ok(()) };
        let (prefix, separator) = (text("prefix").unwrap_or_default(), text("separator").unwrap_or_else(|| "_".into()));
        let default = text("default_value");
        let or_default = |value: &Value| match (&default, value.to_string()) {
            (Some(default), shown) if shown.is_empty() || value.is_null() => default.clone(),
            (_, shown) => shown,
        };
        let trailing = keyed.get("trailing_separator").and_then(|node| node.to_value().to_bool()).unwrap_or(true);
        let names: Vec<String> = match &key {
            _ if !key.is_truthy() && (default.is_none() || key.as_list().is_some() || key.as_map().is_some()) => {
                let empty = key.is_null() || key.as_str().is_some();
                let refusal = Error::new(format!("the key is empty for {host}"));
                return if empty && recipe.flag("strict", false) { Err(refusal) } else { Ok(()) };
            }
            Value::Str(_) | Value::Null => vec![or_default(&key)],
            Value::List(items) => items.iter().map(or_default).collect(),
            Value::Map(map) => map
                .iter()
                .map(|(name, value)| match or_default(value) {
                    value if value.is_empty() && !trailing => name.to_string(),
                    value => format!("{name}{separator}{value}"),
                })
                .collect(),
            _ => return Err(Error::new(format!("the key is {} for {host}: add `| string`", key.repr()))),
        };
        let parent = match keyed.get("parent_group").map(|node| recipe.templar.render(&node.to_value(), scope)) {
            Some(Err(_)) if !recipe.flag("strict", false) => return Ok(()),
            parent => parent.transpose()?.filter(Value::is_truthy),
        };
        let lead = if prefix.is_empty() && !recipe.flag("leading_separator", true) { "" } else { &separator };
        for name in names {
            let group = clean_group_name(&format!("{prefix}{lead}{name}"));
            self.inventory.join(host, &group);
            if let Some(parent) = &parent {
                self.inventory.add_child(&clean_group_name(&parent.to_string()), &group)?;
            }
        }
        Ok(())
    }
}
