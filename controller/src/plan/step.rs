//! One item of a task on one host, as a run gives it and as a plan keeps it.

use std::collections::{BTreeMap, BTreeSet};

use hostwright_engine::{Context, Heading, Passing, Status, TaskResult};
use hostwright_lang::{Map, Pos, Value};
use hostwright_playbook::Action;
use hostwright_proto as proto;
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;
use hostwright_proto::module_spec::Flow;
use hostwright_screen::Masker;
use ring::digest;
use serde::{Deserialize, Serialize};

use super::key::{Key, Seal};
use super::project;
use crate::report::Effect;

/// What a step asks for, apart from its host's state.
#[derive(Clone, Default)]
pub(super) struct Inputs {
    /// A digest of the arguments and the environment, with the host that they go to.
    pub(super) arguments: Vec<u8>,
    /// The digests of the files and rendered templates that it offers.
    pub(super) contents: BTreeSet<Vec<u8>>,
    /// It has `check_mode: false` in a preview.
    pub(super) ran_in_preview: bool,
}

/// How much a plan knows of a step.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outlook {
    Foreseen,
    /// It may do whatever it then needs.
    Unknown,
    /// So may the tasks that it would include.
    UnknownInclude,
    /// It runs in every preview, so its changes are made already.
    RunsAnyway,
    /// The preview ended there. Only a rehearsal gets further.
    Failed,
}

/// A step that a run has gone through.
pub(super) struct Drafted {
    identity: String,
    pub(super) title: String,
    pos: Option<Pos>,
    outlook: Outlook,
    inputs: Inputs,
    /// Its inputs hold such things as the time, so no two runs agree on them.
    varies: bool,
    effects: Vec<proto::Effect>,
    shown: Vec<Effect>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    pub(super) title: String,
    /// Its file and line.
    pub(super) place: String,
    /// The same, if it does not come from a file.
    #[serde(skip)]
    pub(super) pos: Option<Pos>,
    pub(super) outlook: Outlook,
    pub(super) task: Seal,
    /// `None` if they vary.
    pub(super) arguments: Option<Seal>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) contents: Vec<Seal>,
    pub(super) effects: Vec<PlannedEffect>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlannedEffect {
    /// For people. It is masked, so nothing is decided by its text.
    pub(super) shown: Effect,
    pub(super) sealed: SealedEffect,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SealedEffect {
    pub(super) action: Verb,
    /// For a path it is the same whether the effect claims the content, a part of that, or the attributes.
    pub(super) thing: Seal,
    /// The properties and the content that were there.
    pub(super) seen: Seal,
    pub(super) after: BTreeMap<Seal, Seal>,
}

/// Which of create and update it is can hang on an earlier task, so they are one here.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verb {
    Write,
    Delete,
    Restart,
    Opaque,
    Unknown,
}

impl Inputs {
    pub(super) fn of(context: &Context, arguments: &Map) -> Self {
        let environment = context.environment().unwrap_or_default();
        let text = format!("{}\0{}\0{environment:?}", context.target(), Value::from(arguments.clone()).repr());
        // Another job has its checkout in another folder.
        let text = project::without_root(&text);
        let ran_in_preview = context.options().check && matches!(context.is_preview(), Ok(false));
        let arguments = digest::digest(&digest::SHA256, text.as_bytes()).as_ref().to_vec();
        Self { arguments, contents: BTreeSet::new(), ran_in_preview }
    }

    pub(super) fn add(&mut self, request: Passing) {
        if request.is_the_task {
            self.contents.extend(request.offer.keys().cloned());
        }
    }
}

impl Drafted {
    /// `None` for a step that certainly changes nothing.
    pub(super) fn of(heading: &Heading, inputs: Inputs, result: &TaskResult, is_preview: bool) -> Option<Self> {
        let is_own = |effect: &&proto::Effect| !effect.side_effect && !effect.is_preliminary;
        let mut effects = Vec::from_iter(result.effects.iter().filter(is_own).cloned());
        let is_bridged = !matches!(heading.task.action, Action::Module(_));
        if result.effects.is_empty() && (result.changed || (is_bridged && result.status == Status::Declined)) {
            effects.push(proto::Effect::default());
        }
        let is_unknown = effects.iter().any(|effect| effect.kind() == Kind::Unknown);
        let is_include = matches!(heading.task.flow(), Flow::IncludeTasks | Flow::IncludeRole);
        let outlook = match result.status {
            _ if inputs.ran_in_preview => Outlook::RunsAnyway,
            Status::Failed if is_preview && !is_unknown => Outlook::Failed,
            _ if is_unknown && is_include && !result.is_steering() => Outlook::UnknownInclude,
            _ if is_unknown => Outlook::Unknown,
            _ if effects.is_empty() => return None,
            _ => Outlook::Foreseen,
        };
        let pos = Some(heading.task.pos.clone());
        let shown = effects.iter().map(|effect| Effect::of(effect, result)).collect();
        let title = heading.title.trim().to_owned();
        let varies = result.varies_with.is_some();
        Some(Self { identity: heading.task.identity(), title, pos, outlook, inputs, varies, effects, shown })
    }

    /// What `--prune` takes back.
    pub(super) fn pruning(effects: Vec<proto::Effect>) -> Self {
        let (title, shown) = ("--prune".to_owned(), effects.iter().map(Effect::from).collect());
        let (pos, outlook, inputs) = (None, Outlook::Foreseen, Inputs::default());
        Self { identity: title.clone(), title, pos, outlook, inputs, varies: false, effects, shown }
    }

    /// At the end of the run, when every secret is known.
    pub(super) fn seal(self, key: &Key, masker: Masker) -> Step {
        let planned = self.effects.iter().zip(self.shown).map(|(effect, mut shown)| {
            shown.forget_key();
            shown.edit_texts(|text| *text = masker.text(text));
            PlannedEffect { shown, sealed: SealedEffect::of(effect, key) }
        });
        Step {
            title: masker.text(&self.title),
            place: self
                .pos
                .as_ref()
                .map(|pos| format!("{}:{}", project::name_of(pos.path()), pos.line()))
                .unwrap_or_default(),
            pos: self.pos,
            outlook: self.outlook,
            task: key.seal(&self.identity),
            arguments: (!self.varies).then(|| key.seal(&self.inputs.arguments)),
            contents: self.inputs.contents.iter().filter(|_| !self.varies).map(|digest| key.seal(digest)).collect(),
            effects: planned.collect(),
        }
    }
}

impl Step {
    pub(super) fn is_open(&self) -> bool {
        matches!(self.outlook, Outlook::Unknown | Outlook::UnknownInclude | Outlook::RunsAnyway)
    }
}

impl SealedEffect {
    pub(super) fn of(effect: &proto::Effect, key: &Key) -> Self {
        let claim = effect.claim.as_ref().and_then(|claim| claim.kind.as_ref());
        let action = match effect.kind() {
            Kind::Create | Kind::Update => Verb::Write,
            // The file stays.
            Kind::Delete if matches!(claim, Some(Claim::FileKey(_))) => Verb::Write,
            Kind::Delete => Verb::Delete,
            Kind::Restart => Verb::Restart,
            Kind::Opaque => Verb::Opaque,
            Kind::Unknown => Verb::Unknown,
        };
        let thing = match claim {
            None => String::new(),
            Some(Claim::File(path) | Claim::Path(path) | Claim::FileKey(proto::FileKey { path, .. })) => {
                format!("path {path}")
            }
            Some(Claim::UnitState(unit)) => format!("state of {unit}"),
            Some(Claim::UnitEnabled(unit)) => format!("enabling of {unit}"),
            Some(Claim::UnitMasked(unit)) => format!("masking of {unit}"),
            Some(Claim::Package(name)) => format!("package {name}"),
            Some(Claim::User(name)) => format!("user {name}"),
            Some(Claim::Group(name)) => format!("group {name}"),
            Some(Claim::Sysctl(name)) => format!("sysctl {name}"),
            Some(Claim::Resource(resource)) => format!("resource {}\0{}", resource.kind, resource.name),
        };
        let thing = project::without_root(&thing);
        // The thing is part of each seal, so that a value which the plan shows elsewhere is not recognised here.
        let seal = |value: &str| key.seal(format!("{thing}\0{}", project::without_root(value)));
        let before = String::from_iter(effect.before.iter().map(|(name, value)| format!("{name}\0{value}\0")));
        // The number of an account that an earlier task makes is not known beforehand. The arguments name it.
        let after = effect.after.iter().filter(|(name, _)| !["owner", "group"].contains(&name.as_str()));
        let after = after.map(|(name, value)| (seal(name), seal(&format!("{name}\0{value}"))));
        let (seen, after) = (seal(&(before + &hex::encode(&effect.seen))), after.collect());
        Self { action, thing: key.seal(&thing), seen, after }
    }
}
