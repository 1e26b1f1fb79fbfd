//! Lets a run in check mode reach its end, and marks each step that it cannot be sure of with an `unknown` effect.
//!
//! A host answers each task for its state as it is, and adds an outlook: what the task lacks, and what the answer rests
//! on. The `ledger` has what the earlier tasks would have done to each machine, by `subject`, and `sources` has those
//! whose work cannot be seen. `verdict` sets an answer against both, and `record` adds it to them. `flow` follows a
//! doubt through variables, includes and handlers. `varying` follows the time and chance. `login` goes round a
//! login that an earlier task would set up.

mod flow;
mod ledger;
mod login;
mod record;
mod sources;
mod subject;
mod varying;
mod verdict;

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use flow::{refusal, review, unreached};
use hostwright_inventory::Name;
use hostwright_modules::Healing;
use hostwright_playbook::Transport;
use hostwright_proto::effect::Kind;
use hostwright_proto::{self as proto, request};
use hostwright_transport::Offer;
use ledger::{Ledger, Viewer};
pub(crate) use login::Detour;
use login::Logins;
use prost::Message;
pub(crate) use varying::note_variation;
pub(crate) use verdict::settle;

use crate::connection::Connection;
use crate::context::Context;
use crate::rehearsal::Treatment;
use crate::result::{Status, Stop, TaskResult};

/// An answer may raise further questions, as a unit's state does once its file is known.
const MOST_ASKINGS: usize = 4;

/// What a preview has learnt so far.
#[derive(Default)]
pub(crate) struct Foresight(Mutex<State>);

#[derive(Default)]
struct State {
    ledgers: HashMap<Machine, Ledger>,
    /// The hosts that would have failed, but for a doubt.
    excused: HashSet<Name>,
    logins: HashMap<Name, Logins>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Machine {
    /// That of every host with a local connection.
    Controller,
    Host(Name),
}

/// What matters later of the one request that a step has sent.
pub struct Sent {
    /// Equal for tasks that are the same in every argument.
    fingerprint: u64,
    is_preview: bool,
    healing: Healing,
    /// Of a playbook's own program.
    command_line: Option<String>,
}

impl Foresight {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Machine {
    fn of(context: &Context) -> Self {
        match Connection::of(context).and_then(|connection| connection.transport()) {
            Ok(Transport::Local) => Self::Controller,
            _ => Self::Host(context.target().clone()),
        }
    }
}

impl Sent {
    pub(crate) fn of(context: &Context, run: &proto::Run) -> Option<Self> {
        let task = run.task.as_ref().filter(|_| context.options().keeps_ledger())?;
        let line = hostwright_modules::command_line(task);
        Some(Self {
            fingerprint: BuildHasherDefault::<DefaultHasher>::new().hash_one((task.encode_to_vec(), &run.environment)),
            is_preview: run.preview,
            healing: hostwright_modules::healing(task),
            command_line: line.map(|line| format!("{} {}", line.text, line.argv.join(" "))),
        })
    }
}

impl Context<'_> {
    /// Whether the step is set against the earlier tasks. In a rehearsal only a previewed one is: the rest see the copy.
    pub(crate) fn is_foreseen(&self) -> bool {
        self.options().check || matches!(self.treatment, Treatment::Preview(..))
    }

    /// Sends a task. If its module asks what earlier tasks would have done, and they would, it is sent again with that.
    pub(crate) async fn send_task(
        &self,
        connection: &Connection<'_>,
        mut run: proto::Run,
        offer: &Offer,
        is_the_task: bool,
    ) -> Result<proto::Outcome, Stop> {
        let send = |run| self.exchange(connection, request::Kind::Run(run), offer, is_the_task);
        if self.is_foreseen() && run.preview {
            for _ in 1..MOST_ASKINGS {
                let outcome = send(run.clone()).await?.into_outcome()?;
                let earlier = self.answers_to(&outcome);
                if earlier.iter().all(|effect| run.earlier.contains(effect)) {
                    return Ok(outcome);
                }
                run.earlier.extend(earlier);
            }
        }
        Ok(send(run).await?.into_outcome()?)
    }

    fn answers_to(&self, outcome: &proto::Outcome) -> Vec<proto::Effect> {
        let Some(outlook) = outcome.outlook.as_ref().filter(|outlook| !outlook.asked.is_empty()) else {
            return Vec::new();
        };
        let machine = Machine::of(self);
        let state = self.job.shared.foresight.state();
        let Some(ledger) = state.ledgers.get(&machine) else { return Vec::new() };
        let earlier = ledger.before(Viewer::of(self));
        outlook.asked.iter().filter_map(|claim| earlier.answer(claim)).cloned().collect()
    }
}

impl TaskResult {
    /// Why a preview cannot be sure of it, if it cannot.
    pub fn unknown_reason(&self) -> Option<&str> {
        let unknown = self.effects.iter().find(|effect| effect.kind() == Kind::Unknown);
        unknown.map(|effect| effect.reason.as_str())
    }

    /// Whether the preview has no answer of the real run's to wait for.
    pub(crate) fn is_unseen(&self) -> bool {
        let is_preview = self.sent.as_ref().is_none_or(|sent| sent.is_preview);
        let is_open = |effect: &proto::Effect| matches!(effect.kind(), Kind::Unknown | Kind::Opaque);
        self.status == Status::Declined || self.unforeseen.is_some() || (is_preview && self.effects.iter().any(is_open))
    }

    /// One reason is enough.
    pub(crate) fn mark_unknown(&mut self, context: &Context, reason: &str) {
        if self.unknown_reason().is_none() {
            let reason = if context.no_log() { "hidden by no_log" } else { reason };
            self.effects.push(unknown_effect(&context.screen().masker().text(reason)));
        }
    }
}

fn unknown_effect(reason: &str) -> proto::Effect {
    proto::Effect { kind: Kind::Unknown.into(), reason: reason.into(), ..Default::default() }
}
