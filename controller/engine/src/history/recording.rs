//! What a host is told to record with a task.

use std::collections::BTreeSet;

use hostwright_lang::{Error, Result};
use hostwright_modules::Healing;
use hostwright_playbook::{Keyword, Origin};
use hostwright_proto::{self as proto, Become, Doing, Recording, effect, history};
use hostwright_screen::Screen;
use hostwright_transport::{Answer, Call, Content, Link, Offer, Target};
use prost::Message;

use super::{Store, ask, keeps_history, too_old};
use crate::connection::Connection;
use crate::context::Context;
use crate::holder::holder;
use crate::result::{Stop, TaskResult};
use crate::shared::Shared;

/// A task may hold text from its host, which must not get a long list of guesses at secrets confirmed.
const SEARCHED_FOR_SECRETS: usize = 64 << 10;

/// A request whose work cannot be seen. It is recorded only if its step turns out to count as changed.
#[derive(Clone)]
pub(crate) struct Unjudged {
    target: Target,
    identity: Option<Become>,
    /// How to become root, where root keeps the records for this user only if it is asked to.
    root: Option<Option<Become>>,
    recording: Box<Recording>,
}

/// The secrets in a message and its content, so only those that the host gets anyway. What was rendered or decrypted
/// is in memory.
pub fn secrets_sent(message: &impl Message, offer: &Offer, screen: &Screen) -> Vec<String> {
    if screen.masker().mask.is_empty() {
        return Vec::new();
    }
    let message = message.encode_to_vec();
    let contents = offer.values().filter_map(|content| match content {
        Content::Memory(bytes) => Some(&bytes[..]),
        Content::File(_) => None,
    });
    let heads = contents.chain([&message[..]]).map(|bytes| &bytes[..bytes.len().min(SEARCHED_FOR_SECRETS)]);
    Vec::from_iter(BTreeSet::from_iter(heads.flat_map(|bytes| screen.secrets_in(bytes))))
}

impl Context<'_> {
    /// Gives a task that is about to be sent its `Recording`, if its host is to keep one. Returns what
    /// [`Self::await_judgement`] takes.
    pub(crate) async fn add_recording<'c>(
        &'c self,
        connection: &Connection<'_>,
        (target, link): (&Target, &Link),
        call: &mut Call<'c>,
    ) -> std::result::Result<Option<Unjudged>, Stop> {
        let proto::request::Kind::Run(run) = &mut call.request else { return Ok(None) };
        let (shared, is_enrolled) = (&self.job.shared, link.enrolled_as().is_some());
        let is_own = !self.is_delegated() && !connection.is_on_controller();
        let is_wanted = !shared.options.rehearses && (is_enrolled || (is_own && shared.options.records_everywhere()));
        let healing = run.task.as_ref().filter(|_| is_wanted && !run.preview).map(hostwright_modules::healing);
        let Some(healing) = healing.filter(|healing| *healing != Healing::Reads) else { return Ok(None) };
        if !keeps_history(link) {
            if shared.options.undoes_on_failure && is_own {
                let cause = too_old(link);
                let error = Error::new(format!("{}, which --undo-on-failure needs", cause.message()));
                return Err(cause.help().into_iter().fold(error, Error::hint).into());
            }
            shared.screen.warn(&too_old(link));
            return Ok(None);
        }

        let is_root = call.identity.as_ref().map_or(link.user(), |identity| &identity.user) == "root";
        let mut root = None;
        if !is_enrolled && !is_root {
            let escalation = connection.root(link)?;
            if Box::pin(root_keeps(shared, link, &escalation)).await? {
                root = Some(escalation);
            }
        }
        let keeps_own = !is_enrolled && !is_root && root.is_none();
        if shared.options.records_everywhere() && !connection.is_on_controller() {
            let keeper = if keeps_own || is_root { Ok(call.identity.clone()) } else { connection.root(link) };
            self.note_store(Store { target: target.clone(), keeper, is_enrolled });
        }
        // A background job has no line on which to ask.
        let origin = if shared.has_asked_git() || run.job.is_some() { Some(shared.origin().await) } else { None };
        if origin.is_none() {
            call.commit = Some(Box::pin(async { shared.origin().await.checkout.as_commit() }));
        }
        let operation = origin.as_ref().map_or(shared.operation_without_commit(), |origin| &origin.operation);
        let recording = Recording {
            operation: Some(operation.clone()),
            lacks_commit: origin.is_none(),
            doing: Some(self.doing()?),
            secrets: secrets_sent(run, call.offered, &shared.screen),
            is_required: shared.options.undoes_on_failure,
            is_judged_later: self.is_judged_later(healing),
            keeps_own,
            not_behind: self.job.hook.as_ref().and_then(|hook| hook.not_behind(&origin.as_ref()?.checkout)),
        };
        let unjudged = recording.is_judged_later.then(|| Unjudged {
            target: target.clone(),
            identity: call.identity.clone(),
            root,
            recording: Box::new(recording.clone()),
        });
        run.recording = Some(Box::new(recording));
        Ok(unjudged)
    }

    /// An action's own commands are mostly questions, so there too only the step's result tells.
    fn is_judged_later(&self, healing: Healing) -> bool {
        let is_playbooks_own = self.task().module().is_some_and(|module| module.takes_command_line());
        self.task().context.has(Keyword::ChangedWhen) || (healing == Healing::Command && !is_playbooks_own)
    }

    fn doing(&self) -> Result<Doing> {
        Ok(Doing {
            title: self.screen().masker_for_keeping().text(self.title()),
            key: self.task().identity(),
            at_once: self.at_once()?,
            is_handler: self.task().origin == Origin::Handler,
            tagged_heal: self.is_tagged("heal"),
            no_log: self.no_log(),
            no_diff: self.flag(Keyword::Diff)? == Some(false),
            ..Doing::default()
        })
    }

    fn note_store(&self, store: Store) {
        let mut state = self.job.shared.history.state();
        let stores = state.stores.entry(self.target().clone()).or_default();
        if !stores
            .iter()
            .any(|known| known.target == store.target && known.keeper.as_ref().ok() == store.keeper.as_ref().ok())
        {
            stores.push(store);
        }
    }

    /// Keeps a request for [`Self::record_judgement`], if the host has left it unrecorded.
    pub(crate) fn await_judgement(&self, unjudged: Unjudged, answer: &Answer) {
        let is_opaque = match answer {
            Answer::Outcome(outcome) => outcome.effects.iter().any(|effect| effect.kind() == effect::Kind::Opaque),
            Answer::Job(_) => true,
            Answer::Other(_) => false,
        };
        if is_opaque {
            self.job.shared.history.state().unjudged.insert(self.host().clone(), unjudged);
        }
    }

    /// After `changed_when` has had its say.
    pub(crate) async fn record_judgement(&self, result: &mut TaskResult) {
        let shared = &self.job.shared;
        let unjudged = shared.history.state().unjudged.remove(self.host());
        if !result.changed {
            return;
        }
        if shared.options.undoes_on_failure && self.is_delegated() && !self.is_preview().unwrap_or(true) {
            let note = format!("what '{}' did on {}: it was delegated", self.title(), self.target());
            shared.history.state().elsewhere.entry(self.host().clone()).or_default().insert(note);
        }
        if let Some(unjudged) = unjudged
            && let Err(stop) = Box::pin(unjudged.remember(shared)).await
        {
            result.warnings.push(format!("the history of {} lacks this task: {}", self.target(), stop.cause()));
        }
    }
}

impl Unjudged {
    async fn remember(self, shared: &Shared) -> std::result::Result<(), Stop> {
        let link = shared.connections.link(&self.target).await?;
        if let Some(root) = &self.root {
            root_keeps(shared, &link, root).await?;
        }
        let operation = Some(shared.origin().await.operation.clone());
        let remember =
            history::Remember { recording: Some(Recording { operation, lacks_commit: false, ..*self.recording }) };
        ask(&link, self.identity, history::Verb::Remember(remember)).await.map(drop)
    }
}

/// Asks root to keep what other users record, once in each session. False if root cannot be had.
async fn root_keeps(shared: &Shared, link: &Link, root: &Option<Become>) -> std::result::Result<bool, Stop> {
    let known = shared.history.state().root_keeps.entry(link.session_id()).or_default().clone();
    let asked = known.get_or_try_init(|| async {
        match ask(link, root.clone(), history::Verb::KeepForOthers(holder().run)).await {
            Ok(_) => Ok(true),
            Err(Stop::Failed(error)) => {
                tracing::info!("root keeps no history here: {}", error.message());
                Ok(false)
            }
            Err(unreachable) => Err(unreachable),
        }
    });
    asked.await.copied()
}
