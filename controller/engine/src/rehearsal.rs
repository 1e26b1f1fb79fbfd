//! `plan --rehearse`: what becomes of each step, and the copy that each host is asked for before its first request.
//!
//! These rules decide how much a rehearsal shows. Its safety lies below them: a rehearsal's links carry nothing but
//! previews until the agent has made its copy, and after that the agent lets nothing else reach the host.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_common::config::Setting;
use hostwright_inventory::Name;
use hostwright_lang::{Error, Map, Result, Value};
use hostwright_playbook::Transport;
use hostwright_playbook::callee::Callee;
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;
use hostwright_proto::module_spec::Rehearsal;
use hostwright_proto::run::Place;
use hostwright_proto::{Effect, Rehearse, request};
use hostwright_transport::{Call, Link, Target};
use tokio::sync::OnceCell;

use crate::connection::Connection;
use crate::context::Context;
use crate::result::{Status, Stop, TaskResult};
use crate::send::check_vocabulary;

/// The tag of a task that a rehearsal only previews.
const NO_REHEARSAL: &str = "no_rehearsal";

/// A shell's status for a program that it cannot find.
const NOT_FOUND: i64 = 127;

/// What is done with one step. Outside a rehearsal it runs.
#[derive(Clone, Copy, Default)]
pub(crate) enum Treatment {
    #[default]
    Run,
    RunWithNetwork,
    /// With the reason.
    Preview(Place, &'static str),
    Skip,
}

impl Treatment {
    pub(crate) fn of(context: &Context, callee: &Callee) -> Self {
        if !context.options().rehearses {
            return Self::Run;
        }
        let declared = match callee {
            Callee::Own(module) => Some(module.spec.rehearsal()),
            Callee::Bridged(_) => None,
        };
        // A step that sends nothing needs no connection, and one that does will meet the error again.
        let is_local = || Connection::of(context).and_then(|it| it.transport()).is_ok_and(|it| it == Transport::Local);
        match declared {
            Some(Rehearsal::Skipped) => Self::Skip,
            _ if is_local() => Self::Preview(Place::Host, "it runs on the controller"),
            Some(Rehearsal::PreviewOnHost) => Self::Preview(Place::Host, "it needs the real host"),
            Some(Rehearsal::PreviewInCopy) => Self::Preview(Place::CopyWithNetwork, "it acts elsewhere"),
            None => Self::Preview(Place::CopyWithNetwork, "a bridged module may act elsewhere"),
            _ if context.is_tagged(NO_REHEARSAL) => Self::Preview(Place::CopyWithNetwork, "it is tagged no_rehearsal"),
            Some(Rehearsal::Fetches) => Self::RunWithNetwork,
            Some(Rehearsal::Unspecified) => Self::Run,
        }
    }

    /// An action plugin may run a command even in a preview. That goes to the copy, and has no network.
    pub(crate) fn place(self, is_preview: bool) -> Place {
        match self {
            Self::RunWithNetwork => Place::CopyWithNetwork,
            Self::Preview(place, _) if is_preview => place,
            _ => Place::Copy,
        }
    }

    /// Takes the place of a step that is left out.
    pub(crate) fn instead(self) -> Option<TaskResult> {
        let reason = "a rehearsal starts no service, so it does not wait";
        matches!(self, Self::Skip).then(|| TaskResult { status: Status::Declined, ..TaskResult::of([("msg", reason)]) })
    }

    /// Says so where a preview cannot tell what the step would do.
    pub(crate) fn admit_unknown(self, result: &mut TaskResult) {
        let Self::Preview(_, reason) = self else { return };
        let has = |kind| result.effects.iter().any(|effect| effect.kind() == kind);
        if (result.status == Status::Declined || has(Kind::Opaque)) && !has(Kind::Unknown) {
            let reason = format!("it was only previewed: {reason}");
            result.effects.push(Effect { kind: Kind::Unknown.into(), reason, ..Effect::default() });
        }
    }
}

fn makes_files(effect: &Effect) -> bool {
    let claim = effect.claim.as_ref().and_then(|claim| claim.kind.as_ref());
    effect.kind() == Kind::Create && matches!(claim, Some(Claim::Package(_) | Claim::File(_) | Claim::Path(_)))
}

#[derive(Default)]
pub(crate) struct Copies {
    /// For each target, the session that has its copy, or why it has none.
    sessions: Mutex<HashMap<Target, Arc<OnceCell<Result<u64>>>>>,
    /// For each host, the last previewed task whose packages or files its copy lacks.
    gaps: Mutex<HashMap<Name, String>>,
    /// For each host, the paths that a command with a secret has written.
    secret_paths: Mutex<HashMap<Name, HashSet<String>>>,
}

impl Context<'_> {
    /// Notes what a previewed step leaves out of the copy, and doubts a later step that fails for want of something.
    pub(crate) fn mind_gaps(&self, result: &mut TaskResult) {
        if !self.options().rehearses {
            return;
        }
        let mut gaps = self.job.shared.copies.gaps.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(self.treatment, Treatment::Preview(..)) {
            if result.effects.iter().any(makes_files) {
                gaps.insert(self.target().clone(), self.title().to_owned());
            }
            return;
        }
        let lacks = result.lacks_prerequisite || result.values.get("rc").and_then(Value::as_int) == Some(NOT_FOUND);
        if let Some(title) = gaps.get(self.target()).filter(|_| lacks && result.status == Status::Failed) {
            result.mark_unknown(self, &format!("it may need what '{title}' would make, which was only previewed"));
        }
    }

    /// No mask knows what a command makes of a secret, such as a hash. So a file that it has written has no diff.
    pub(crate) fn hide_diffs_of_secrets(&self, arguments: &Map, result: &mut TaskResult) {
        if !self.options().rehearses || !result.effects.iter().any(|effect| effect.side_effect) {
            return;
        }
        let given = format!("{}{:?}", Value::from(arguments.clone()), self.environment().unwrap_or_default());
        let mut hosts = self.job.shared.copies.secret_paths.lock().unwrap_or_else(PoisonError::into_inner);
        let paths = hosts.entry(self.target().clone()).or_default();
        if self.no_log() || self.screen().has_secret(given.as_bytes()) {
            for effect in result.effects.iter().filter(|effect| effect.side_effect) {
                if let Some(Claim::File(path)) = effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()) {
                    paths.insert(path.clone());
                }
            }
        }
        result.diffs.retain(|diff| !paths.contains(&diff.before_header) && !paths.contains(&diff.after_header));
    }

    /// A command may have failed only because of where it ran.
    pub(crate) fn explain_rehearsed_failure(&self, result: &TaskResult) {
        let is_command = result.effects.iter().any(|effect| effect.kind() == Kind::Opaque);
        if self.options().rehearses && is_command && result.status == Status::Failed && !result.ignored {
            let cause =
                Error::new("in a rehearsal a command has no network, disks or running services, and cannot mount");
            self.screen()
                .warn(&cause.hint(format!("tag a task that needs them `{NO_REHEARSAL}`, and it is previewed")));
        }
    }

    pub(crate) async fn need_copy(
        &self,
        connection: &Connection<'_>,
        (target, link): (&Target, &Link),
    ) -> std::result::Result<(), Stop> {
        if !self.options().rehearses || matches!(target, Target::Local { .. }) {
            return Ok(());
        }
        let copies = &self.job.shared.copies.sessions;
        let copy = copies.lock().unwrap_or_else(PoisonError::into_inner).entry(target.clone()).or_default().clone();
        let refusal = |error: Error| {
            let refusal = Error::new(format!("{} cannot be rehearsed on: {}", self.target(), error.message()));
            error.help().into_iter().fold(refusal, Error::hint)
        };
        match copy.get_or_init(async || self.ask_for_copy(connection, link).await.map_err(refusal)).await {
            Ok(session) if *session == link.session_id() => Ok(()),
            Ok(_) => Err(Error::new("the rehearsal's copy has ended with its connection").into()),
            Err(refusal) => Err(refusal.clone().into()),
        }
    }

    async fn ask_for_copy(&self, connection: &Connection<'_>, link: &Link) -> Result<u64> {
        check_vocabulary(link, &request::Kind::Rehearse(Rehearse::default()))?;
        let root = connection.root(link)?;
        self.note_escalation(connection.host(), &connection.target()?, root.as_ref());
        let request = request::Kind::Rehearse(Rehearse {
            root,
            memory_mib: self.config().number(Setting::RehearsalMemory),
            space_mib: self.config().number(Setting::RehearsalSpace),
            login: None,
        });
        let answer = link.call(Call::new(request, None)).await.and_then(|answer| answer.into_outcome());
        let outcome = answer.map_err(|lost| Error::new(lost.to_string()))?;
        if outcome.failed {
            return Err(Error::new(outcome.msg()));
        }
        for warning in &outcome.warnings {
            self.screen().warn(&Error::new(format!("{}: {warning}", self.target())));
        }
        Ok(link.session_id())
    }
}
