//! Sends a step's requests to its host's agent.

use std::collections::BTreeMap;

use futures_util::future::{BoxFuture, join};
use hostwright_common::config::Setting;
use hostwright_lang::{AnsibleVersion, Error, ErrorKind, Result, Value};
use hostwright_playbook::{Keyword, Origin};
use hostwright_proto::{self as proto, Holder, request, task};
use hostwright_transport::{Answer, Call, Link, Offer, Target};

use crate::action::Execution;
use crate::ahead::{Guess, Guesser, Question, prefetch, scout};
use crate::background;
use crate::connection::Connection;
use crate::context::Context;
use crate::gate::Passing;
use crate::holder::holder;
use crate::hook::Outgoing;
use crate::preview::Sent;
use crate::request::Request;
use crate::result::{Note, Stop, TaskResult};

/// How long after our own timer the agent's fires. Its own is for when the controller has gone.
const DEADLINE_MARGIN_MS: u64 = 1000;

impl Context<'_> {
    /// Has the step's host run a task, as the task's keywords say.
    pub fn run(&self, request: Request) -> Execution<'_> {
        Box::pin(async move { self.run_over(&Connection::of(self)?, request).await })
    }

    pub fn run_over<'s>(&'s self, connection: &'s Connection<'s>, request: Request) -> Execution<'s> {
        Box::pin(async move {
            let Request { task, offer } = request;
            let run = self.request(task)?;
            let notes = self.note(connection, &run, &offer).await?;
            let sent = Sent::of(self, &run);
            let result = match self.async_seconds()?.filter(|_| !run.preview) {
                Some(_) if !offer.is_empty() => {
                    return Err(Error::new("a task that sends files cannot be `async`").into());
                }
                Some(seconds) => background::start(self, connection, run, seconds).await?,
                None => self.result_of(connection, self.send_task(connection, run, &offer, true).await?)?,
            };
            if self.task().register.is_some() || self.task().reads_own_result {
                crate::lines::require(&result.values)?;
            }
            Ok(TaskResult { notes, sent, ..result })
        })
    }

    /// Adds to a task what the keywords and settings say about running it.
    pub fn request(&self, task: proto::Task) -> Result<proto::Run> {
        let config = self.config();
        // Only these get at the values of a task that succeeds.
        let is_read = self.task().register.is_some() || self.task().reads_own_result || self.for_plugin.is_some();
        let is_shown =
            self.options().shows_values || config.number(Setting::Verbosity) > Some(0) || self.may_fail_after_success();
        let (preview, gate) = (self.is_preview()?, self.options().gate.as_deref());
        Ok(proto::Run {
            task: Some(task),
            preview,
            is_planned: gate.is_some_and(|gate| if preview { gate.wants_seen() } else { gate.asks_first() }),
            place: self.treatment.place(preview).into(),
            diff: self.shows_diff()?,
            environment: self.environment()?,
            deadline_ms: self
                .timeout()?
                .map(|limit| limit.as_secs().saturating_mul(1000).saturating_add(DEADLINE_MARGIN_MS)),
            live_output: config.flag(Setting::LiveOutput) && !self.no_log(),
            unread: !is_read && !is_shown,
            ..proto::Run::default()
        })
    }

    /// A failure is shown with all its values.
    fn may_fail_after_success(&self) -> bool {
        let keywords = &self.task().context;
        keywords.has(Keyword::Until) || (keywords.has(Keyword::FailedWhen) && !self.is_never(Keyword::FailedWhen))
    }

    /// What the run's hook keeps of a request, for the step's result.
    pub async fn note(
        &self,
        connection: &Connection<'_>,
        run: &proto::Run,
        offer: &Offer,
    ) -> std::result::Result<Vec<Note>, Stop> {
        let Some(hook) = &self.job.hook else { return Ok(Vec::new()) };
        Ok(vec![hook.note_sent(Outgoing { context: self, connection, run, offer }).await?])
    }

    /// For an action of many requests: has the hook keep this one task in their place.
    pub async fn note_instead(&self, module: task::Module) -> std::result::Result<Vec<Note>, Stop> {
        let run = self.request(proto::Task { module: Some(module) })?;
        self.note(&Connection::of(self)?, &run, &Offer::new()).await
    }

    /// Sends any request as it is. The hook keeps no note of it.
    pub fn send<'s>(
        &'s self,
        connection: &'s Connection<'s>,
        request: request::Kind,
        offered: &'s Offer,
    ) -> BoxFuture<'s, std::result::Result<Answer, Stop>> {
        self.exchange(connection, request, offered, false)
    }

    /// [`Passing`] says what `is_the_task` means.
    pub(crate) fn exchange<'s>(
        &'s self,
        connection: &'s Connection<'s>,
        mut request: request::Kind,
        offered: &'s Offer,
        is_the_task: bool,
    ) -> BoxFuture<'s, std::result::Result<Answer, Stop>> {
        Box::pin(async move {
            let shared = &self.job.shared;
            let (target, link) = self.link(connection).await?;
            shared.ahead.uploads.start(self);
            Box::pin(self.need_copy(connection, (&target, &link))).await?;
            check_vocabulary(&link, &request)?;
            let mut passing = Passing::new(self, (&target, &link), offered);
            if let request::Kind::Run(run) = &mut request {
                passing.describe(run, is_the_task);
            }
            let gate = shared.options.gate.as_deref();
            if let Some(gate) = gate {
                gate.before_request(passing).await?;
            }
            let approve = |effects: &[proto::Effect]| gate.map_or(Ok(()), |gate| gate.approve(passing, effects));
            // What is announced does not change the task, so an agent may pass it over.
            if let request::Kind::Run(run) = &mut request {
                self.announce(connection, &link, run);
            }
            let identity = connection.identity(&link)?;
            self.note_escalation(connection.host(), &target, identity.as_ref());
            let mut opens_account = false;
            if let request::Kind::Run(run) = &request
                && link.enrolled_as().is_some()
                && !self.is_delegated()
                && !shared.options.rehearses
            {
                opens_account = self.stage().has_handlers;
                // Gathering adds nothing to the account, so the two can share a round trip.
                if opens_account && self.task().origin != Origin::Gathering {
                    shared.enrolled.open_account(shared, self.host(), (&target, &link)).await;
                    opens_account = false;
                }
                shared.enrolled.note(self.host(), &target, identity.as_ref(), run);
            }
            let meanwhile = async {
                if opens_account {
                    shared.enrolled.open_account(shared, self.host(), (&target, &link)).await;
                }
            };
            let on_output = |output| self.show_output(&output);
            let call = Call { offered, on_output: &on_output, approve: Some(&approve), ..Call::new(request, identity) };
            join(meanwhile, self.answer(connection, (&target, &link), call)).await.1
        })
    }

    /// The answer that a look has got, or else the host's. While that is on its way, the coming tasks are begun.
    async fn answer<'c>(
        &'c self,
        connection: &Connection<'_>,
        way @ (target, link): (&Target, &Link),
        mut call: Call<'c>,
    ) -> std::result::Result<Answer, Stop> {
        let (ahead, identity) = (&self.job.shared.ahead, call.identity.clone());
        let guess = |identity, reach, send: &mut dyn FnMut(Guess)| scout::guess(self, way, identity, reach, send);
        let (mut guesser, mut may_prefetch) = (None::<&Guesser<'_>>, false);
        if let request::Kind::Run(run) = &call.request {
            if scout::may_be_answered(self, link, run) {
                let question = Question { run: run.clone(), identity: identity.clone() };
                if let Some(answer) = ahead.answer(self.host(), target, &question).await {
                    return Ok(answer);
                }
                if scout::may_be_followed(self) {
                    guesser = Some(&guess);
                }
            }
            may_prefetch = prefetch::may_follow(self, link, run);
        }
        let unjudged = self.add_recording(connection, way, &mut call).await?;
        let prefetch = || {
            if may_prefetch {
                ahead.prefetches.start(self, way, identity);
            }
        };
        let answer = prefetch::while_busy(ahead.call(self.host(), way, call, guesser), prefetch).await?;
        if let Some(unjudged) = unjudged {
            self.await_judgement(unjudged, &answer);
        }
        Ok(answer)
    }

    /// Tells an enrolled host that the run has finished there, as it does for all at its end.
    pub async fn finish_session(&self, target: &Target) {
        let (shared, intention) = (&self.job.shared, self.job.hook.as_ref().map(|hook| hook.intention()));
        shared.enrolled.finish(shared, intention, Some(target)).await;
    }

    /// Adds what depends on the agent. An enrolled one is told whose task this is, and what it notifies.
    pub(crate) fn announce(&self, connection: &Connection, link: &Link, run: &mut proto::Run) {
        run.debug_log = link.shows_debug_log() && !self.no_log();
        run.before_2_22 = self.version() < AnsibleVersion::V2_22;
        if let Some(readable) = self.job.shared.readable.get() {
            run.unread_values = readable.unread_values(self.task());
        }
        run.remote_tmp = connection.remote_tmp().ok().flatten();
        if link.enrolled_as().is_none() || self.options().rehearses {
            return;
        }
        run.holder = Some(Holder { brief: self.is_delegated(), ..holder() });
        if let Some(hook) = &self.job.hook {
            hook.announce(self, run);
        }
        // With `changed_when: false` a task never notifies.
        if !run.preview && !self.is_delegated() && !self.is_never(Keyword::ChangedWhen) {
            // One that reads the task's own result is known only afterwards.
            let names = self.keyword(Keyword::Notify).ok().flatten().unwrap_or_else(|| Value::from(Vec::new()));
            let notified = |name: &Value| self.stage().notified(&name.to_string(), self.screen());
            run.notifies = names.one_or_many().iter().map(notified).collect();
        }
    }

    pub fn environment(&self) -> Result<BTreeMap<String, String>> {
        if let Some(wanted) = self.for_plugin {
            return Ok(wanted.environment.clone());
        }
        let (task, mut environment) = (self.task(), BTreeMap::new());
        for level in task.context.accumulated(Keyword::Environment) {
            let level = match self.render(level) {
                // A play's `environment` often reads `ansible_env`, which this very task is about to gather.
                Err(error) if error.kind() == ErrorKind::Undefined && task.spec().gathers_facts => continue,
                level => level?,
            };
            for vars in level.one_or_many() {
                match vars {
                    Value::Map(vars) => {
                        environment.extend(vars.iter().map(|(name, value)| (name.to_string(), value.to_string())))
                    }
                    nothing if !nothing.is_truthy() || matches!(nothing, Value::Omit) => {}
                    other => {
                        let cause =
                            format!("`environment` is a {} and not a mapping, so it is passed over", other.type_name());
                        self.screen().warn(&Error::new(cause).at(&task.pos));
                    }
                }
            }
        }
        Ok(environment)
    }
}

pub(crate) fn is_bridged(run: &proto::Run) -> bool {
    matches!(run.task, Some(proto::Task { module: Some(task::Module::Bridged(_)) }))
}

/// An agent of another version would drop the fields that it does not know.
pub fn check_vocabulary(link: &Link, request: &request::Kind) -> Result<()> {
    let Some((version, vocabulary)) = link.foreign_vocabulary() else { return Ok(()) };
    let unknown = Vec::from_iter(hostwright_catalog::unknown_words(request, vocabulary)?);
    if unknown.is_empty() {
        return Ok(());
    }
    let error = Error::new(format!("the host's agent ({version}) does not know {}", unknown.join(", ")));
    Err(error.hint(how_to_upgrade(link)))
}

pub(crate) fn how_to_upgrade(link: &Link) -> &'static str {
    match link.enrolled_as() {
        Some(_) => "run `hostwright enroll` to upgrade it",
        None => "use the agent that was built with this controller",
    }
}
