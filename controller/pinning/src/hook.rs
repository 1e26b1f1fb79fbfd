//! Where the engine calls on a run that pins.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::{BoxFuture, LocalBoxFuture};
use hostwright_engine::{
    self as engine, Checkout, Conclusion, Context, EndedBatch, EndedRun, Heading, Hook, Outgoing, Refusals, Shared,
    Stop, TaskResult,
};
use hostwright_inventory::Name;
use hostwright_playbook::vars::Update;
use hostwright_playbook::{Play, Task};
use hostwright_proto::{self as proto, Intention, NotBehind, Pin};

use crate::draft::Drafts;
use crate::note::Note;
use crate::{finish, flow, handlers, note};

#[derive(Clone, Copy)]
pub struct PinOptions {
    pub allows_older: bool,
    pub prunes: bool,
}

pub struct Pinning {
    intention: Intention,
    options: PinOptions,
    /// A `meta` has left tasks out, so the run adds to the baseline and does not replace it.
    has_left_tasks_out: AtomicBool,
    drafts: Mutex<Drafts>,
}

impl Pinning {
    pub fn new(intention: Intention, options: PinOptions) -> Self {
        Self { intention, options, has_left_tasks_out: AtomicBool::new(false), drafts: Mutex::default() }
    }

    fn drafts(&self) -> MutexGuard<'_, Drafts> {
        self.drafts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Hook for Pinning {
    fn intention(&self) -> Intention {
        self.intention.clone()
    }

    fn play_started(&self, shared: &Shared, host: &Name, play: &Play) -> Option<Update> {
        self.drafts().entry(host.clone()).or_default().outline_play(play);
        shared.options.is_partial.then(|| flow::results_left_out(play))
    }

    fn announce(&self, context: &Context, run: &mut proto::Run) {
        if note::uncovered(context, run).is_none() {
            run.intention = Some(self.intention());
        }
    }

    fn not_behind(&self, checkout: &Checkout) -> Option<NotBehind> {
        (!self.options.allows_older && !checkout.commit.is_empty()).then(|| NotBehind {
            baseline: self.intention.baseline.clone(),
            commit: checkout.commit.clone(),
            descendants: checkout.descendants.clone(),
        })
    }

    fn note_sent<'a>(&'a self, outgoing: Outgoing<'a>) -> BoxFuture<'a, Result<engine::Note, Stop>> {
        Box::pin(async move { Ok(Note::of_task(outgoing).await?.erased()) })
    }

    fn note_prepared<'a>(&'a self, outgoing: Outgoing<'a>) -> BoxFuture<'a, Result<engine::Note, Stop>> {
        Box::pin(async move { Ok(Note::of_handler(outgoing).await?.erased()) })
    }

    fn step_ended(&self, context: &Context, result: &mut TaskResult) {
        let dependence = Arc::new(context.dependence());
        let mut notes = Note::recover(std::mem::take(&mut result.notes));
        note::complete(context, result, &dependence, &mut notes);
        if flow::leaves_tasks_out(result, &dependence) {
            self.has_left_tasks_out.store(true, Ordering::Relaxed);
        }
        let passed_on = flow::pass_on(context, result, &notes, &dependence);
        result.directives.extend(passed_on);
        result.notes = notes.into_iter().map(Note::erased).collect();
    }

    fn committed(&self, host: &Name, heading: &Heading, notes: Vec<engine::Note>) {
        self.drafts().entry(host.clone()).or_default().record(&heading.task, &heading.title, Note::recover(notes));
    }

    fn included(&self, host: &Name, include: &Arc<Task>, written: Arc<[Arc<Task>]>) {
        self.drafts().entry(host.clone()).or_default().outline_include(include, written);
    }

    fn batch_ended<'a>(&'a self, shared: &'a Shared, batch: &'a mut dyn EndedBatch) -> LocalBoxFuture<'a, Refusals> {
        Box::pin(async move {
            // No result is committed between two batches.
            let mut drafts = std::mem::take(&mut *self.drafts());
            let hosts = batch.survivors();
            for host in &hosts {
                if let Some(draft) = drafts.get_mut(host).filter(|draft| draft.is_enrolled()) {
                    handlers::attach(batch, host, draft).await;
                }
            }
            let mut refusals = Refusals::new();
            // Under `serial`, a host that is left with a dead unit must fail before the next batch begins.
            if batch.has_serial() {
                refusals = finish::check_health(shared, &drafts, &hosts).await;
                finish::report_refusals(shared, &self.intention.baseline, &refusals);
            }
            *self.drafts() = drafts;
            refusals
        })
    }

    fn run_ended<'a>(&'a self, shared: &'a Shared, run: EndedRun<'a>) -> LocalBoxFuture<'a, Conclusion> {
        let request = Pin {
            intention: Some(self.intention()),
            merge: run.was_cut_short || shared.options.is_partial || self.has_left_tasks_out.load(Ordering::Relaxed),
            preview: shared.options.check,
            prune: self.options.prunes,
            ..Pin::default()
        };
        let drafts = std::mem::take(&mut *self.drafts());
        Box::pin(async move {
            let origin = shared.origin().await;
            let request = Pin {
                operation: Some(origin.operation.clone()),
                commit: Some(origin.checkout.as_commit()).filter(|commit| !commit.id.is_empty()),
                not_behind: self.not_behind(&origin.checkout),
                ..request
            };
            finish::pin(shared, &self.intention.baseline, run, drafts, request).await
        })
    }
}
