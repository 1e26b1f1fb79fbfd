//! The variables that Jinja names, each with the keys that follow it, as in `result.stat.exists`.
//!
//! Every word counts, even in a comment or a string. That can only make more seem to be read.

use std::collections::BTreeSet;
use std::ops::Bound;

/// These reach variables without naming them, or bring in more templates.
const OPAQUE_WORDS: [&str; 5] = ["vars", "ansible_failed_result", "include", "import", "extends"];
const LOOKUP_FUNCTIONS: [&str; 3] = ["lookup", "query", "q"];
/// They render no file, start no program, and read no variable by a name that they are given.
const PLAIN_LOOKUPS: [&str; 12] = [
    "dict",
    "env",
    "file",
    "fileglob",
    "first_found",
    "indexed_items",
    "items",
    "list",
    "nested",
    "sequence",
    "subelements",
    "together",
];
/// They tell nothing of what a mapping holds under other keys than a result's own.
const SHALLOW_TESTS: [&str; 6] = ["defined", "undefined", "changed", "failed", "skipped", "succeeded"];

/// What keeps a run from being seen through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Opaque(pub &'static str);

#[derive(Default)]
pub(super) struct Paths {
    /// With a dot after each part. All that is below one may be read.
    read: BTreeSet<String>,
    pub(super) reaches_other_hosts: bool,
}

impl Paths {
    pub(super) fn add(&mut self, text: &str) -> Result<(), Opaque> {
        let mut at = 0;
        while let Some(start) = text[at..].find(is_in_word).map(|offset| at + offset) {
            let (before, (name, after)) = (&text[..start], split_word(&text[start..]));
            at = start + name.len();
            if !before.ends_with('.') {
                self.add_use(before, name, after)?;
            }
        }
        Ok(())
    }

    fn add_use<'t>(&mut self, before: &str, mut name: &'t str, mut after: &'t str) -> Result<(), Opaque> {
        if LOOKUP_FUNCTIONS.contains(&name) {
            let plugin = after.strip_prefix('(').and_then(|arguments| quoted(arguments.trim_start()));
            return check_lookup(plugin.filter(|(_, rest)| rest.starts_with(',')).map_or("", |(plugin, _)| plugin));
        }
        if name == "hostvars" {
            self.reaches_other_hosts = true;
            let of_host = first_key(after).map(|(_, rest)| rest).or_else(|| after_subscript(after));
            (name, after) = of_host.and_then(first_key).ok_or(Opaque("all variables of a host"))?;
        }
        if OPAQUE_WORDS.contains(&name) || name == "hostvars" {
            return Err(Opaque("a template that includes another, or reads variables without naming them"));
        }
        let mut path = format!("{name}.");
        while let Some((key, rest)) = first_key(after) {
            (path, after) = (format!("{path}{key}."), rest);
        }
        if may_be_collections_plugin(before, &path, after) {
            return Err(Opaque("a plugin in Python"));
        }
        if is_shallow_test(after) {
            path += "is.";
        }
        self.read.insert(path);
        Ok(())
    }

    /// Whether anything reads this path, a part of it, or something that holds it.
    pub(super) fn reads(&self, path: &str) -> bool {
        let path = format!("{path}.");
        let mut below = self.read.range::<str, _>((Bound::Included(&*path), Bound::Unbounded));
        below.next().is_some_and(|read| read.starts_with(&path))
            || path.match_indices('.').any(|(end, _)| self.read.contains(&path[..=end]))
    }

    /// A fact such as `ansible_lvm` has two names.
    pub(super) fn reads_fact(&self, name: &str) -> bool {
        self.reads(name) || self.reads(&format!("ansible_facts.{}", name.trim_start_matches("ansible_")))
    }
}

pub(super) fn check_lookup(name: &str) -> Result<(), Opaque> {
    if !PLAIN_LOOKUPS.contains(&name.strip_prefix("ansible.builtin.").unwrap_or(name)) {
        return Err(Opaque("a lookup that may read any variable"));
    }
    Ok(())
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|character| !is_in_word(character)).unwrap_or(text.len()))
}

/// The string that `text` starts with, unless that has an escape, and the rest.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| ['\'', '"'].contains(first))?;
    text[1..].split_once(quote).filter(|(string, _)| !string.contains('\\'))
}

/// The key in `.key` or `['key']`, and the rest. A method is no key.
fn first_key(text: &str) -> Option<(&str, &str)> {
    let (key, rest) = match text.strip_prefix('.') {
        Some(attribute) => split_word(attribute),
        None => quoted(text.strip_prefix('[')?).and_then(|(key, rest)| Some((key, rest.strip_prefix(']')?)))?,
    };
    // A method can be kept in a variable, and called later.
    let is_method = ["copy", "get", "items", "keys", "pop", "popitem", "setdefault", "values"].contains(&key);
    (!key.is_empty() && !is_method && !rest.trim_start().starts_with('(')).then_some((key, rest))
}

/// What follows `[any[expression]]`.
fn after_subscript(text: &str) -> Option<&str> {
    let (mut rest, mut depth) = (text.strip_prefix('[')?, 1);
    while depth > 0 {
        rest = &rest[rest.find(['[', ']', '\'', '"'])?..];
        if rest.starts_with(['[', ']']) {
            depth += if rest.starts_with('[') { 1 } else { -1 };
            rest = &rest[1..];
        } else {
            rest = quoted(rest)?.1;
        }
    }
    Some(rest)
}

/// A full name where a filter or a test stands, or in a string, as `map` takes it.
fn may_be_collections_plugin(before: &str, path: &str, after: &str) -> bool {
    let parts = path.matches('.').count() + usize::from(after.starts_with('.'));
    let before = before.trim_end();
    let last_word = before.rsplit(|character| !is_in_word(character)).next().unwrap_or_default();
    let follows_is =
        last_word == "is" || before.strip_suffix("not").is_some_and(|rest| rest.trim_end().ends_with("is"));
    let may_be_plugin = before.ends_with(['|', '\'', '"']) || follows_is || last_word == "filter";
    parts >= 3 && may_be_plugin && !path.starts_with("ansible.builtin.")
}

fn is_shallow_test(after: &str) -> bool {
    let Some(test) = after.strip_prefix(" is ") else { return false };
    SHALLOW_TESTS.contains(&split_word(test.strip_prefix("not ").unwrap_or(test)).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `None` if it cannot be seen through.
    fn reads(text: &str, question: impl Fn(&Paths) -> bool) -> Option<bool> {
        let mut paths = Paths::default();
        paths.add(text).ok().map(|()| question(&paths))
    }

    #[test]
    fn a_value_is_unread_only_if_every_use_names_another() {
        for (text, expected) in [
            ("r.stat.exists and r['stat'][\"isdir\"] and r.stat.mode | int", Some(false)),
            ("r is defined and r.stat is not undefined and r is not skipped", Some(false)),
            ("other.stat.mimetype ~ other.r ~ r2 ~ r.stat.mimetypes", Some(false)),
            ("hostvars[groups['a]'][0]].r.stat.exists ~ hostvars.web.r['changed']", Some(false)),
            ("lookup('env', 'HOME') | ansible.builtin.basename ~ 'é'", Some(false)),
            ("r.stat.mimetype", Some(true)),
            ("r['stat'].mimetype is defined", Some(true)),
            ("r.stat.mimetype.split('/')[0]", Some(true)),
            ("r", Some(true)),
            ("r.stat | to_json", Some(true)),
            ("r.stat[key]", Some(true)),
            ("r.stat['mime' ~ 'type']", Some(true)),
            (r"r.stat['mime\x74ype']", Some(true)),
            ("r.stat.get('mimetype')", Some(true)),
            ("{% set all = r.stat.values %}", Some(true)),
            ("r .stat. mimetype", Some(true)),
            ("r.stat is eq(other)", Some(true)),
            ("'mimetype' in r.stat", Some(true)),
            ("hostvars[name].r.stat", Some(true)),
            ("hostvars[r.stat.mimetype].other", Some(true)),
            ("hostvars[name]", None),
            ("hostvars[name][key]", None),
            ("hostvars.web.get('r')", None),
            ("hostvars[name].vars", None),
            ("names | map('extract', hostvars, 'other')", None),
            ("vars[name]", None),
            ("lookup('vars', name)", None),
            ("lookup('env' if a else 'vars', name)", None),
            ("q('template', 'a.j2')", None),
            ("{% include 'a.j2' %}", None),
            ("a | our.own.filter", None),
            ("a is not our.own.test(1)", None),
            ("a | map('our.own.filter')", None),
            ("hostvars[", None),
        ] {
            assert_eq!(reads(text, |paths| paths.reads("r.stat.mimetype")), expected, "{text}");
        }
    }

    #[test]
    fn a_fact_is_read_by_either_name() {
        for (text, expected) in [
            ("ansible_lvm.vgs", true),
            ("ansible_facts['lvm']", true),
            ("hostvars[a].ansible_facts.lvm", true),
            ("ansible_facts[name]", true),
            ("ansible_facts | dict2items", true),
            ("ansible_facts.os_family ~ ansible_lvm_group ~ lvm", false),
        ] {
            assert_eq!(reads(text, |paths| paths.reads_fact("ansible_lvm")), Some(expected), "{text}");
        }
    }
}
