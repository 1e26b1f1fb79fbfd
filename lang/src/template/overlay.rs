//! A few variables in front of a scope.

use std::sync::Arc;

use crate::{Map, Result, Scope, Value};

pub(super) struct Overlay {
    pub front: Map,
    pub back: Arc<dyn Scope>,
}

impl Scope for Overlay {
    fn get(&self, name: &str) -> Option<Value> {
        if let Some("run_date" | "mtime" | "host" | "uid" | "path" | "fullpath") = name.strip_prefix("template_") {
            self.note_varying("the controller and its checkout");
        }
        self.front.get(name).cloned().or_else(|| self.back.get(name))
    }

    fn names(&self) -> Vec<String> {
        let hidden = |name: &String| self.front.contains_key(name);
        self.back.names().into_iter().filter(|name| !hidden(name)).chain(self.front.names()).collect()
    }

    fn all_names(&self) -> Result<Vec<String>> {
        self.back.all_names().map(|_| self.names())
    }

    fn is_fact(&self, name: &str) -> bool {
        !self.front.contains_key(name) && self.back.is_fact(name)
    }

    fn note_varying(&self, cause: &'static str) {
        self.back.note_varying(cause);
    }

    fn note_key(&self, map: &Arc<Map>, key: &Value) {
        self.back.note_key(map, key);
    }
}
