//! Whether a condition or a loop depends on a registered result, which may differ in the next run.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use hostwright_lang::{Scope, Value};

/// The names that `register` has set, and those that `set_fact` has derived from them.
#[derive(Default)]
pub(super) struct Registered(Mutex<HashSet<String>>);

impl Registered {
    pub(super) fn add(&self, names: impl IntoIterator<Item = String>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(names);
    }

    /// Follows variables that are themselves templates. A name inside a string counts too, which only keeps more.
    pub(super) fn feeds<'v>(&self, sources: impl IntoIterator<Item = &'v Value>, scope: &dyn Scope) -> bool {
        let registered = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut texts: Vec<String> = sources.into_iter().map(|source| source.to_inert().to_string()).collect();
        let mut seen = HashSet::new();
        while let Some(text) = texts.pop() {
            for name in names(&text).filter(|name| seen.insert((*name).to_owned())) {
                if registered.contains(name) {
                    return true;
                }
                texts.extend(scope.get(name).filter(Value::has_template).map(|value| value.to_inert().to_string()));
            }
        }
        false
    }
}

/// An attribute is no variable, unless it may be another host's.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let paths = text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
    let depth = if text.contains("hostvars") { usize::MAX } else { 1 };
    paths.flat_map(move |path| path.split('.').take(depth)).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_variables_of_an_expression() {
        assert_eq!(Vec::from_iter(names("not a.stat.exists|bool or b[0].rc")), ["not", "a", "bool", "or", "b", "0"]);
        assert_eq!(Vec::from_iter(names("hostvars[h].a")), ["hostvars", "h", "a"]);
    }
}
