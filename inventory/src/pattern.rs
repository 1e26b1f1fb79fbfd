//! Host patterns: `web:db:&prod:!w2`, `~regex`, `*.test`, `web[0:2]`.

use hostwright_lang::{Error, Result};
use hostwright_pyregex::{Flags, Regex, fnmatch};
use indexmap::{IndexMap, IndexSet};

use crate::address::split_outside_brackets;
use crate::model::{Inventory, Name};

#[derive(Default)]
pub struct Selection {
    pub hosts: Vec<Name>,
    /// The terms that name no host and no group.
    pub unmatched: Vec<String>,
}

/// The terms of a pattern. Commas separate them, or colons where there is no comma.
pub fn split_pattern(pattern: &str) -> Vec<String> {
    let terms: Vec<&str> = if pattern.contains(',') {
        pattern.split(',').collect()
    } else if pattern.trim().parse::<std::net::Ipv6Addr>().is_ok() {
        vec![pattern]
    } else {
        split_outside_brackets(pattern, ':').into_iter().flat_map(str::split_whitespace).collect()
    };
    terms.into_iter().map(str::trim).filter(|term| !term.is_empty()).map(str::to_owned).collect()
}

impl Inventory {
    /// The union of the plain terms, then cut down by the `&` and `!` terms, wherever they stand.
    pub fn select(&self, terms: &[String]) -> Result<Selection> {
        let mut unmatched = Vec::new();
        let (filters, plain): (Vec<&String>, Vec<&String>) =
            terms.iter().partition(|term| term.starts_with(['&', '!']));
        let mut hosts = IndexSet::new();
        if plain.is_empty() && !filters.is_empty() {
            hosts.extend(self.members("all"));
        }
        for term in plain {
            hosts.extend(self.matching(term, &mut unmatched)?);
        }
        let mut excluded = IndexSet::new();
        for term in filters {
            let named: IndexSet<Name> = self.matching(&term[1..], &mut unmatched)?.into_iter().collect();
            if term.starts_with('&') {
                hosts.retain(|host| named.contains(host));
            } else {
                excluded.extend(named);
            }
        }
        Ok(Selection { hosts: hosts.into_iter().filter(|host| !excluded.contains(host)).collect(), unmatched })
    }

    fn matching(&self, term: &str, unmatched: &mut Vec<String>) -> Result<Vec<Name>> {
        if let Some((name, _)) = self.hosts.get_key_value(term) {
            return Ok(vec![name.clone()]);
        }
        let (expression, subscript) = split_subscript(term);
        let regex = expression.strip_prefix('~').map(|regex| Regex::new(regex, Flags::default())).transpose();
        let regex = regex.map_err(|error| Error::new(format!("the host pattern '{term}' is not valid: {error}")))?;
        let wild = regex.is_some() || expression.contains(['?', '*', '[']);
        let matches = |name: &str| match &regex {
            Some(regex) => regex.match_start(name).is_ok_and(|found| found.is_some()),
            None => fnmatch(expression, name),
        };

        let groups = named(&self.groups, expression, wild.then_some(&matches));
        let mut hosts: IndexSet<Name> = groups.iter().flat_map(|group| self.members(group)).collect();
        if groups.is_empty() || wild || expression.contains('.') {
            hosts.extend(named(&self.hosts, expression, wild.then_some(&matches)).into_iter().cloned());
        }
        if hosts.is_empty() {
            hosts.extend(self.find_host(expression));
        }
        if hosts.is_empty() && groups.is_empty() {
            unmatched.push(expression.to_owned());
        }
        let hosts: Vec<Name> = hosts.into_iter().collect();
        match subscript {
            Some(Subscript::One(index)) if !hosts.is_empty() => {
                let index = if index < 0 { hosts.len().checked_add_signed(index) } else { usize::try_from(index).ok() };
                let host = index.and_then(|index| hosts.get(index).cloned());
                Ok(vec![host.ok_or_else(|| Error::new(format!("'{term}' is past the last of {} hosts", hosts.len())))?])
            }
            Some(Subscript::Range(first, last)) => {
                Ok(hosts.into_iter().take(last.saturating_add(1)).skip(first).collect())
            }
            _ => Ok(hosts),
        }
    }
}

/// The keys that a wildcard matches. With none, that is only the name itself.
fn named<'a, T>(all: &'a IndexMap<Name, T>, name: &str, wildcard: Option<impl Fn(&str) -> bool>) -> Vec<&'a Name> {
    match wildcard {
        Some(matches) => all.keys().filter(|key| matches(key)).collect(),
        None => all.get_key_value(name).map(|(key, _)| key).into_iter().collect(),
    }
}

enum Subscript {
    One(isize),
    /// Both ends count.
    Range(usize, usize),
}

fn split_subscript(term: &str) -> (&str, Option<Subscript>) {
    let parsed = term.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).and_then(|(expression, inner)| {
        let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
        let subscript = inner.parse().ok().map(Subscript::One).or_else(|| {
            let (first, last) = inner.split_once([':', '-'])?;
            Some(Subscript::Range(bound(first, 0)?, bound(last, usize::MAX)?))
        });
        if expression.is_empty() || expression.starts_with('~') {
            return None;
        }
        Some((expression, subscript?))
    });
    parsed.map_or((term, None), |(expression, subscript)| (expression, Some(subscript)))
}
