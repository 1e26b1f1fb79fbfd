//! The figures of the recap.

use std::collections::BTreeMap;

use hostwright_inventory::Name;
use hostwright_lang::{Map, Value};

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Counters {
    pub ok: u64,
    pub changed: u64,
    pub unreachable: u64,
    pub failed: u64,
    pub skipped: u64,
    pub rescued: u64,
    pub ignored: u64,
}

#[derive(Default)]
pub struct Stats {
    pub hosts: BTreeMap<Name, Counters>,
    /// How many of their changes were only to the run's own inventory.
    pub(crate) inventory_edits: u64,
    /// From `set_stats`, by host or for the whole run.
    pub custom: BTreeMap<Option<Name>, Map>,
    /// Handlers that were notified on hosts that then dropped out.
    pub unrun_handlers: BTreeMap<String, Vec<Name>>,
    /// Those that enrolled hosts remember for the next run.
    pub owed_handlers: BTreeMap<String, Vec<Name>>,
}

impl Stats {
    pub(crate) fn of(&mut self, host: &Name) -> &mut Counters {
        self.hosts.entry(host.clone()).or_default()
    }

    pub(crate) fn has_lasting_change(&self) -> bool {
        self.hosts.values().map(|counters| counters.changed).sum::<u64>() > self.inventory_edits
    }

    pub(crate) fn set_custom(&mut self, host: Option<Name>, data: &Map, aggregate: bool) {
        let custom = self.custom.entry(host).or_default();
        for (name, new) in data {
            let value = match (custom.get_key(name).filter(|_| aggregate), new) {
                (None, _) => new.clone(),
                (Some(old), Value::Int(_) | Value::BigInt(_)) if let Some(sum) = old.integer_sum(new) => sum,
                (Some(Value::Float(old)), Value::Float(new)) => (old + new).into(),
                (Some(Value::Str(old)), Value::Str(new)) => format!("{old}{new}").into(),
                (Some(Value::List(old)), Value::List(new)) => old.concat(new).into(),
                (Some(Value::Map(old)), Value::Map(new)) => {
                    let mut merged = Map::clone(old);
                    merged.merge_recursive(new);
                    merged.into()
                }
                (Some(old), _) => old.clone(),
            };
            custom.insert(name.clone(), value);
        }
    }
}
