//! The INI format.

use std::sync::Arc;

use hostwright_lang::{Error, Map, Pos, Result, Source, Text, Value, suggest};
use indexmap::IndexMap;

use super::Reader;
use crate::model::UNGROUPED;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Vars,
    Children,
}

/// A group that has been mentioned but has no section of its own yet.
struct Undeclared {
    pos: Pos,
    parents: Vec<String>,
}

impl Reader<'_> {
    pub(super) fn read_ini(&mut self, source: &Arc<Source>) -> Result<()> {
        let (mut group, mut section) = (UNGROUPED.to_owned(), Section::Hosts);
        let mut undeclared = IndexMap::<String, Undeclared>::new();
        for (index, line) in source.lines().enumerate() {
            let pos = Pos::new(source.clone(), index + 1, line.len() - line.trim_start().len() + 1);
            let line = line.trim();
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            let read = if let Some(header) = header(line) {
                header.and_then(|(name, kind)| {
                    (group, section) = (self.group_name(name), kind);
                    self.open_section(&group, section, &mut undeclared, &pos)
                })
            } else {
                match section {
                    Section::Hosts => self.read_host(line, &group, &pos),
                    Section::Vars => self.read_var(line, &group, &pos),
                    Section::Children => self.read_child(line, &group, &mut undeclared, &pos),
                }
            };
            read.map_err(|error| error.at(&pos))?;
        }
        let Some((name, Undeclared { pos, .. })) = undeclared.first() else { return Ok(()) };
        let declared = self.inventory.groups().map(|(name, _)| &**name).filter(|known| known != name);
        let hint = suggest(name, declared)
            .map_or_else(|| format!("add a [{name}] section"), |known| format!("did you mean '{known}'?"));
        Err(Error::new(format!("the group '{name}' is used but never defined")).at(pos).hint(hint))
    }

    fn open_section(
        &mut self,
        group: &str,
        section: Section,
        undeclared: &mut IndexMap<String, Undeclared>,
        pos: &Pos,
    ) -> Result<()> {
        if section == Section::Vars && self.inventory.group(group).is_none() {
            undeclared.entry(group.to_owned()).or_insert(Undeclared { pos: pos.clone(), parents: Vec::new() });
        }
        self.inventory.add_group(group);
        if section != Section::Vars {
            for parent in undeclared.shift_remove(group).into_iter().flat_map(|waiting| waiting.parents) {
                self.inventory.add_child(&parent, group)?;
            }
        }
        Ok(())
    }

    fn read_host(&mut self, line: &str, group: &str, pos: &Pos) -> Result<()> {
        let words = split_words(line)?;
        let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
        if pattern == "---" || (pattern.ends_with(':') && !pattern.ends_with("::")) {
            return Err(Error::new(format!("'{pattern}' is not a host name"))
                .hint("if this is YAML, it must be a mapping of groups in a file named .yml"));
        }
        let mut vars = Map::new();
        for assignment in assignments {
            let (name, value) = assignment.split_once('=').ok_or_else(|| {
                let found = if pos.source().is_decrypted() { String::new() } else { format!(", not '{assignment}'") };
                Error::new(format!("expected name=value after the host{found}"))
                    .hint("quote a value that holds spaces, and write one host a line")
            })?;
            vars.insert(Text::authored(name, pos.clone()), self.value(value, pos));
        }
        self.add_hosts(pattern, group, Arc::new(vars), pos)
    }

    fn read_var(&mut self, line: &str, group: &str, pos: &Pos) -> Result<()> {
        let (name, value) =
            line.split_once('=').ok_or_else(|| Error::new(format!("expected name=value in [{group}:vars]")))?;
        let vars = [(Text::authored(name.trim(), pos.clone()), self.value(value.trim(), pos))];
        self.inventory.set_group_vars(group, vars.into_iter().collect())
    }

    fn value(&self, text: &str, pos: &Pos) -> Value {
        let value = typed(text, pos);
        if pos.source().is_decrypted() {
            self.options.templar.options().secrets.remember(&value);
        }
        value
    }

    fn read_child(
        &mut self,
        line: &str,
        parent: &str,
        undeclared: &mut IndexMap<String, Undeclared>,
        pos: &Pos,
    ) -> Result<()> {
        let written = line.split('#').next().unwrap_or_default().trim();
        if !is_group_name(written) {
            return Err(Error::new(format!("expected the name of one group in [{parent}:children]")));
        }
        let child = self.group_name(written);
        if self.inventory.group(&child).is_some() {
            return self.inventory.add_child(parent, &child).map(drop);
        }
        undeclared
            .entry(child)
            .or_insert(Undeclared { pos: pos.clone(), parents: Vec::new() })
            .parents
            .push(parent.into());
        Ok(())
    }
}

pub(super) fn has_sections(source: &Source) -> bool {
    source.lines().any(|line| matches!(header(line.trim_end()), Some(Ok(_))))
}

/// None for a line that is no header, such as the host `[a:c].test`.
fn header(line: &str) -> Option<Result<(&str, Section)>> {
    let (inner, rest) = line.strip_prefix('[')?.split_once(']')?;
    if !rest.is_empty() && !rest.trim_start().starts_with('#') {
        return None;
    }
    let (name, kind) = inner.split_once(':').unwrap_or((inner, "hosts"));
    Some(match kind {
        _ if !is_group_name(name) => Err(Error::new(format!("'{name}' is not a group name")).hint("remove the spaces")),
        "hosts" => Ok((name, Section::Hosts)),
        "vars" => Ok((name, Section::Vars)),
        "children" => Ok((name, Section::Children)),
        _ => Err(Error::new(format!("'{kind}' is not a kind of section"))
            .hint(format!("write [{name}], [{name}:vars] or [{name}:children]"))),
    })
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|character: char| character.is_whitespace() || ":]".contains(character))
}

/// A Python literal where the text is one, and otherwise the text.
fn typed(text: &str, pos: &Pos) -> Value {
    fn authored(value: &Value, pos: &Pos) -> Value {
        match value {
            Value::Str(text) => Text::authored(&**text, pos.clone()).into(),
            Value::List(items) => items.iter().map(|item| authored(item, pos)).collect(),
            Value::Map(map) => map.iter().map(|(key, item)| (key.clone(), authored(item, pos))).collect::<Map>().into(),
            other => other.clone(),
        }
    }
    authored(&Value::from_literal(text).unwrap_or_else(|| text.into()), pos)
}

/// Splits as a shell does, but for one thing: an unquoted `#` starts a comment even inside a word.
fn split_words(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '#') => break,
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (None, '\\') => word.get_or_insert_default().extend(characters.next()),
            (None, _) if character.is_whitespace() => words.extend(word.take()),
            (Some('"'), '\\') => {
                word.get_or_insert_default().push(characters.next_if(|next| "\"\\".contains(*next)).unwrap_or('\\'));
            }
            (Some(open), _) if character == open => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    match quote {
        Some(open) => Err(Error::new(format!("the quote {open} is never closed"))),
        None => Ok(words.into_iter().chain(word).collect()),
    }
}
