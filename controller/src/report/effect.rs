//! An effect as the reports have it.

use std::collections::BTreeMap;

use hostwright_engine::TaskResult;
use hostwright_proto as proto;
use proto::claim::Kind as Claim;
use serde::{Deserialize, Serialize};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Effect {
    kind: String,
    /// What sort of thing `name` names.
    #[serde(skip_serializing_if = "String::is_empty")]
    of: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    key: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    before: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    after: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
    reversal: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
    /// A rehearsal has found it in the copy, and the module did not name it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    side_effect: bool,
}

impl From<&proto::Effect> for Effect {
    fn from(effect: &proto::Effect) -> Self {
        let (of, name, key) = match effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()) {
            None => ("", "", ""),
            Some(Claim::File(path)) => ("file", &**path, ""),
            Some(Claim::Path(path)) => ("path", &**path, ""),
            Some(Claim::FileKey(part)) => ("file", &*part.path, &*part.key),
            Some(Claim::UnitState(unit) | Claim::UnitEnabled(unit) | Claim::UnitMasked(unit)) => ("unit", &**unit, ""),
            Some(Claim::Package(name)) => ("package", &**name, ""),
            Some(Claim::User(name)) => ("user", &**name, ""),
            Some(Claim::Group(name)) => ("group", &**name, ""),
            Some(Claim::Sysctl(name)) => ("sysctl", &**name, ""),
            Some(Claim::Resource(resource)) => (without_preposition(&resource.kind), &*resource.name, ""),
        };
        Self {
            kind: effect.kind().as_str_name().trim_start_matches("KIND_").to_lowercase(),
            of: of.into(),
            name: name.into(),
            key: key.into(),
            before: effect.before.clone(),
            after: effect.after.clone(),
            reason: effect.reason.clone(),
            reversal: effect.reversal().as_str_name().trim_start_matches("REVERSAL_").to_lowercase(),
            failed: effect.failed,
            side_effect: effect.side_effect,
        }
    }
}

/// A resource's kind reads on into its name, as in "password of".
fn without_preposition(kind: &str) -> &str {
    match kind.rsplit_once(' ') {
        Some((noun, "of" | "on" | "in" | "for")) => noun,
        _ => kind,
    }
}

/// What `--prune` takes back, which a host gives in words.
pub(crate) fn pruning_effect(thing: &str) -> proto::Effect {
    let claim = Claim::Resource(proto::Resource { kind: "leftover".into(), name: thing.into() });
    let mut effect = proto::Effect { claim: Some(proto::Claim { kind: Some(claim) }), ..proto::Effect::default() };
    effect.set_kind(proto::effect::Kind::Delete);
    effect
}

impl Effect {
    /// Without what `no_log` or `diff: false` keep out of reports.
    pub(crate) fn of(effect: &proto::Effect, result: &TaskResult) -> Self {
        let whole = Self::from(effect);
        if result.no_log {
            Self { kind: whole.kind, reversal: whole.reversal, side_effect: whole.side_effect, ..Self::default() }
        } else if result.hides_values {
            Self { before: BTreeMap::new(), after: BTreeMap::new(), reason: String::new(), ..whole }
        } else {
            whole
        }
    }

    pub(super) fn kind(&self) -> &str {
        &self.kind
    }

    pub(super) fn reason(&self) -> &str {
        &self.reason
    }

    pub(crate) fn path(&self) -> Option<&str> {
        ["file", "path"].contains(&self.of.as_str()).then_some(&self.name)
    }

    /// Whether its words say all that its diff would. They do not say what a file or a folder holds.
    pub(super) fn needs_no_diff(&self) -> bool {
        let has_state = |properties: &BTreeMap<String, String>, states: &[&str]| {
            properties.get("state").is_some_and(|state| states.contains(&state.as_str()))
        };
        let is_deleted_file =
            self.kind == "delete" && self.key.is_empty() && has_state(&self.before, &["file", "link", "hard"]);
        self.of == "path" || has_state(&self.after, &["link", "hard"]) || is_deleted_file
    }

    pub(super) fn is_side_effect(&self) -> bool {
        self.side_effect
    }

    /// Of a change that a module names. No undo reaches what a command does.
    pub(super) fn is_irreversible(&self) -> bool {
        self.reversal == "impossible" && !self.side_effect && !["opaque", "unknown"].contains(&self.kind())
    }

    /// As in "file /etc/app".
    pub(crate) fn subject(&self) -> String {
        if self.name.is_empty() { "what it changes".into() } else { format!("{} {}", self.of, self.name) }
    }

    /// As in "update file /etc/app: mode 0644 -> 0600". A file's key can be a whole line of it.
    pub(crate) fn words(&self) -> String {
        let mut words = match self.kind.as_str() {
            "opaque" => "run a command or a request".to_owned(),
            "delete" if !self.key.is_empty() => format!("delete a part of {} {}", self.of, self.name),
            _ => [&self.kind, &self.of, &self.name].map(String::as_str).join(" ").trim_end().to_owned(),
        };
        let property = |(name, after): (&String, &String)| match self.before.get(name) {
            Some(before) if before == after => None,
            Some(before) => Some(format!("{name} {before} -> {after}")),
            None if name == "state" && *after == self.of => None,
            None if self.side_effect && self.is_usual(name, after) => None,
            None => Some(format!("{name} {after}")),
        };
        let properties = Vec::from_iter(self.after.iter().filter_map(property));
        if !properties.is_empty() {
            words += &format!(": {}", properties.join(", "));
        } else if !self.reason.is_empty() && self.kind == "update" && !self.reason.contains(&self.name) {
            words += &format!(": {}", self.reason);
        }
        if self.failed {
            words += " (failed)";
        }
        words
    }

    /// For a path that a package or a command has made.
    fn is_usual(&self, property: &str, value: &str) -> bool {
        let is_link = self.after.contains_key("src");
        matches!((property, value), ("owner" | "group", "0") | ("mode", "0644" | "0755"))
            || (is_link && property == "mode")
    }

    /// It can be a whole line of a file.
    pub(crate) fn forget_key(&mut self) {
        if !self.key.is_empty() {
            self.key = "a part".into();
        }
    }

    /// Edits every text that a host has sent.
    pub(crate) fn edit_texts(&mut self, edit: impl Fn(&mut String)) {
        [&mut self.of, &mut self.name, &mut self.key, &mut self.reason].into_iter().for_each(&edit);
        for properties in [&mut self.before, &mut self.after] {
            let mut pairs = Vec::from_iter(std::mem::take(properties));
            pairs.iter_mut().flat_map(|(name, value)| [name, value]).for_each(&edit);
            properties.extend(pairs);
        }
    }
}
