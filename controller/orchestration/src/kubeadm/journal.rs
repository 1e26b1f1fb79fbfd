//! The result of a task with many steps, which a failure halfway keeps.

use hostwright_engine::{Intent, Stop, TaskResult};
use hostwright_lang::{Error, Value};
use hostwright_proto::{self as proto, task};

use crate::context::ClusterContext;

pub(super) struct Journal<'a> {
    pub(super) context: &'a ClusterContext<'a>,
    pub(super) is_preview: bool,
    shows_diff: bool,
    pub(super) result: TaskResult,
}

impl<'a> Journal<'a> {
    pub(super) fn new(context: &'a ClusterContext<'a>) -> Result<Self, Error> {
        let run = context.request(proto::Task::default())?;
        Ok(Self { context, is_preview: run.preview, shows_diff: run.diff, result: TaskResult::default() })
    }

    /// Notes a change that is about to be made. Says whether to make it, which a preview does not.
    pub(super) fn begin(&mut self, change: &str) -> bool {
        self.result.changed = true;
        self.result.effects.push(proto::Effect { reason: change.into(), ..Default::default() });
        if self.shows_diff {
            self.result.diffs.push(proto::Diff { prepared: Some(format!("+ {change}\n")), ..Default::default() });
        }
        if !self.is_preview && !self.context.no_log() {
            self.context.show_output(&proto::Output { data: format!("{change}\n").into(), stderr: true });
        }
        !self.is_preview
    }

    pub(super) fn warn(&mut self, warning: String) {
        if !self.result.warnings.contains(&warning) {
            self.result.warnings.push(warning);
        }
    }

    pub(super) fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        self.result.values.insert(name, value.into());
    }

    pub(super) fn keep(&mut self, outcome: proto::Outcome) {
        outcome.warnings.into_iter().for_each(|warning| self.warn(warning));
        self.result.diffs.extend(outcome.diffs);
        self.result.effects.extend(outcome.effects);
    }

    /// Runs a step on the task's own host.
    pub(super) async fn run(&mut self, module: task::Module) -> Result<(), Stop> {
        let outcome = self.context.call(module, Intent::Apply).await?;
        let failure = outcome.failed.then(|| Error::new(outcome.msg()));
        self.keep(outcome);
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    pub(super) fn close(self, ending: Result<(), Stop>) -> TaskResult {
        let Err(stop) = ending else { return self.result };
        let TaskResult { status, error, values, .. } = stop.into();
        let mut result = TaskResult { status, error, ..self.result };
        result.values.extend(values);
        result
    }
}
