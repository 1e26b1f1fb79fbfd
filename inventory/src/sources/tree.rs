//! The YAML format: groups with `hosts`, `vars` and `children`.

use std::sync::Arc;

use hostwright_lang::yaml::Node;
use hostwright_lang::{Error, Map, Result, Value};

use super::Reader;

impl Reader<'_> {
    pub(super) fn read_tree(&mut self, root: &Node) -> Result<()> {
        root.as_map().unwrap_or_default().iter().try_for_each(|(name, body)| self.read_group(name, body).map(drop))
    }

    fn read_group(&mut self, name: &Node, body: &Node) -> Result<Option<String>> {
        let group = self.group_name(&name.to_value().to_string());
        if body.as_map().is_none() && !body.is_null() {
            self.warn(Error::new(format!("'{group}' is passed over: a group must be a mapping")).at(&name.pos));
            return Ok(None);
        }
        self.inventory.add_group(&group);
        for (key, section) in body.as_map().unwrap_or_default() {
            match key.as_str() {
                Some("vars") => {
                    let vars = Arc::unwrap_or_clone(variables(section)?);
                    self.inventory.set_group_vars(&group, vars).map_err(|error| error.at(&section.pos))?;
                }
                Some("hosts") => {
                    for (pattern, vars) in entries(section)? {
                        self.add_hosts(&pattern.to_value().to_string(), &group, variables(&vars)?, &pattern.pos)?;
                    }
                }
                Some("children") => {
                    for (name, body) in entries(section)? {
                        if let Some(child) = self.read_group(&name, &body)? {
                            self.inventory.add_child(&group, &child).map_err(|error| error.at(&name.pos))?;
                        }
                    }
                }
                _ => self.warn(
                    Error::new(format!("'{}' in the group '{group}' is passed over", key.to_value()))
                        .at(&key.pos)
                        .hint("a group holds only `hosts`, `vars` and `children`"),
                ),
            }
        }
        Ok(Some(group))
    }
}

/// A section's entries. A single name may stand alone.
fn entries(section: &Node) -> Result<Vec<(Node, Node)>> {
    match section.as_map() {
        Some(entries) => Ok(entries.to_vec()),
        None if section.is_null() => Ok(Vec::new()),
        None if section.as_str().is_some() => {
            let nothing = Node { pos: section.pos.clone(), kind: hostwright_lang::yaml::Kind::Scalar(Value::Null) };
            Ok(vec![(section.clone(), nothing)])
        }
        None => Err(Error::new("hosts and children are mappings, not lists")
            .at(&section.pos)
            .hint("write `name:` for `- name`")),
    }
}

fn variables(node: &Node) -> Result<Arc<Map>> {
    match node.to_value() {
        Value::Map(vars) => Ok(vars),
        empty if !empty.is_truthy() => Ok(Arc::default()),
        other => Err(Error::new(format!("variables must be a mapping, not a {}", other.type_name())).at(&node.pos)),
    }
}
