//! One task on one host: its loop, and the variables that each item sees.

use std::sync::Arc;
use std::time::Duration;

use hostwright_inventory::Name;
use hostwright_lang::{Error, Map, Result, Value};

use super::ahead::Scout;
use super::cursor::Cursor;
use super::step::Step;
use super::{Effect, Shared, Stage, Status, Stop, TaskResult};
use crate::playbook::{Items, Loop, Task};
use crate::report::{Event, Heading};
use crate::vars::{Dependence, HostVars, PlayVars, Update, World, check_name};

#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) shared: Arc<Shared>,
    pub(crate) world: Arc<World>,
    pub(crate) play: Arc<PlayVars>,
    pub(crate) stage: Arc<Stage>,
    pub(crate) task: Arc<Task>,
    pub(crate) heading: Arc<Heading>,
    pub(crate) host: Name,
    /// For a handler that is being pinned, and for a scout: nothing is sent or shown.
    pub(crate) only_renders: bool,
    /// Where the host stands, if the tasks after this one may be looked at ahead.
    pub(super) route: Option<Cursor>,
    pub(crate) scout: Option<Arc<Scout>>,
    /// In a run that pins: what the host has decided about getting this far.
    pub(super) guard: Dependence,
    /// The `rescue` that a failure would lead to.
    pub(crate) rescue: Option<Items>,
}

impl Job {
    fn report(&self, event: &Event) {
        if !self.only_renders {
            self.shared.reporter.report(event);
        }
    }

    pub(super) async fn run(self) -> TaskResult {
        self.report(&Event::Working { heading: &self.heading, host: &self.host });
        let learnt = self.world.host(&self.host);
        let result = match &self.task.repeat {
            None => self.once(&learnt, 0, Map::new()).await,
            Some(repeat) => self.repeat(repeat, learnt).await,
        };
        self.report(&Event::Finished { heading: &self.heading, host: &self.host, result: &result });
        result
    }

    pub(super) async fn once(&self, learnt: &HostVars, item: usize, loop_vars: Map) -> TaskResult {
        match Step::new(self, learnt, loop_vars) {
            Ok(mut step) => {
                step.item = item;
                step.run().await
            }
            Err(error) => Stop::Failed(error).into(),
        }
    }

    async fn repeat(&self, repeat: &Loop, mut learnt: HostVars) -> TaskResult {
        let outside = learnt.clone();
        let step = match Step::new(self, &outside, Map::new()) {
            Ok(step) => step,
            Err(error) => return Stop::Failed(error).into(),
        };
        let plan = match Plan::new(&step, repeat) {
            Ok(plan) => plan,
            // `when: list is defined` is the usual guard for a list that may not be.
            Err(error) => return step.conclude(step.skipped().ok().flatten().ok_or(Stop::Failed(error))),
        };

        let of_items = Self { guard: step.dependence(), ..self.clone() };
        let mut whole = TaskResult { ignored: true, ..TaskResult::default() };
        let (mut results, mut statuses) = (Vec::new(), Vec::new());
        for index in 0..plan.items.len() {
            if index > 0 && !plan.pause.is_zero() && !self.only_renders {
                tokio::time::sleep(plan.pause).await;
            }
            let loop_vars = plan.vars(index);
            let mut result = of_items.once(&learnt, index, loop_vars.clone()).await;
            result.values.extend(loop_vars.clone());
            self.remember(&result, &mut learnt);
            let (label, stop) = self.after_item(repeat, &learnt, loop_vars).unwrap_or_else(|error| {
                result = TaskResult { no_log: result.no_log, ignored: result.ignored, ..Stop::Failed(error).into() };
                (None, true)
            });
            let label = label.unwrap_or_else(|| plan.items[index].clone());
            self.report(&Event::Item { heading: &self.heading, host: &self.host, label: &label, result: &result });

            results.push(Value::from(result.to_registered()));
            statuses.push(result.status);
            whole.changed |= result.changed;
            whole.no_log |= result.no_log;
            whole.ignored &= result.ignored || !matches!(result.status, Status::Failed | Status::Unreachable);
            whole.effects.append(&mut result.effects);
            whole.notify.append(&mut result.notify);
            whole.notes.append(&mut result.notes);
            if stop {
                break;
            }
        }
        let mut whole = summarise(whole, results, &statuses);
        if statuses.is_empty() {
            crate::pinning::annotate(&step, &mut whole);
        }
        whole
    }

    /// Later items see what earlier ones set and registered.
    fn remember(&self, result: &TaskResult, learnt: &mut HostVars) {
        let registered =
            self.task.register.as_deref().map(|name| [(name, result.to_registered())].into_iter().collect());
        let own = result.effects.iter().filter_map(|effect| match effect {
            Effect::Learn(_, update) => Some(update.clone()),
            _ => None,
        });
        own.chain(registered.map(|vars| Update::Set(Arc::new(vars))))
            .for_each(|update| learnt.apply(&update, &self.world.project));
    }

    /// The item's label, and whether `break_when` holds.
    fn after_item(&self, repeat: &Loop, learnt: &HostVars, loop_vars: Map) -> Result<(Option<Value>, bool)> {
        let (label, break_when) =
            (repeat.control.get("label"), repeat.control.get("break_when").filter(|c| !c.is_null()));
        if label.is_none() && break_when.is_none() {
            return Ok((None, false));
        }
        let step = Step::new(self, learnt, loop_vars)?;
        let conditions = break_when.map(|conditions| conditions.one_or_many());
        let stop = conditions
            .map(|conditions| step.first_false(conditions))
            .transpose()?
            .is_some_and(|failed| failed.is_none());
        // A label is only for show, and a skipped item often lacks what it names.
        Ok((label.and_then(|label| step.render(label).ok()), stop))
    }
}

fn summarise(mut whole: TaskResult, results: Vec<Value>, statuses: &[Status]) -> TaskResult {
    let all_skipped = statuses.iter().all(|status| matches!(status, Status::Skipped | Status::Declined));
    let (status, key, text) = match () {
        () if statuses.is_empty() => (Status::Skipped, "skipped_reason", "No items in the list"),
        () if statuses.contains(&Status::Unreachable) => (Status::Unreachable, "msg", "All items completed"),
        () if statuses.contains(&Status::Failed) => (Status::Failed, "msg", "One or more items failed"),
        () if all_skipped => (Status::Skipped, "msg", "All items skipped"),
        () => (Status::Ok, "msg", "All items completed"),
    };
    whole.status = status;
    // An item that ran out of retries says so even where `failed_when` excuses it.
    let says_failed = results.iter().any(|result| result.get("failed").is_some_and(Value::is_truthy));
    whole.values.extend(says_failed.then_some(("failed", true)));
    whole.values.extend([("results", results.into()), ("skipped", all_skipped.into()), (key, Value::from(text))]);
    whole
}

/// A loop's items and `loop_control`, worked out for one host.
pub(super) struct Plan {
    items: Arc<Vec<Value>>,
    item_name: Value,
    index_name: Option<Value>,
    pause: Duration,
    extended: bool,
    all_items: bool,
}

impl Plan {
    pub(super) fn new(step: &Step, repeat: &Loop) -> Result<Self> {
        let option = |name| {
            let value = repeat.control.get(name).map(|value| step.render(value)).transpose()?;
            Ok::<_, Error>(value.filter(|value| !matches!(value, Value::Null | Value::Omit)))
        };
        let item_name = option("loop_var")?.unwrap_or_else(|| "item".into());
        let index_name = option("index_var")?;
        index_name.iter().chain([&item_name]).try_for_each(check_name)?;
        let pause = option("pause")?.map(|seconds| super::step::seconds(&seconds, "pause")).transpose()?;
        let flag = |name, default| Ok::<_, Error>(option(name)?.and_then(|flag| flag.to_bool()).unwrap_or(default));
        Ok(Self {
            items: items(step, repeat)?,
            item_name,
            index_name,
            pause: pause.unwrap_or_default(),
            extended: flag("extended", false)?,
            all_items: flag("extended_allitems", true)?,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn vars(&self, index: usize) -> Map {
        let mut vars = Map::new();
        vars.insert(self.item_name.clone(), self.items[index].clone());
        vars.insert("ansible_loop_var", self.item_name.clone());
        if let Some(name) = &self.index_name {
            vars.extend([(name.clone(), index.into()), ("ansible_index_var".into(), name.clone())]);
        }
        if self.extended {
            let length = self.items.len();
            let mut about: Map = [("index", index + 1), ("index0", index)].into_iter().collect();
            about.extend([("first", index == 0), ("last", index + 1 == length)]);
            about.extend([("length", length), ("revindex", length - index), ("revindex0", length - index - 1)]);
            about.extend(self.all_items.then(|| ("allitems", Value::List(self.items.clone()))));
            about.extend(self.items.get(index + 1).map(|next| ("nextitem", next.clone())));
            about.extend(index.checked_sub(1).map(|previous| ("previtem", self.items[previous].clone())));
            vars.insert("ansible_loop", about);
        }
        vars
    }
}

fn items(step: &Step, repeat: &Loop) -> Result<Arc<Vec<Value>>> {
    if let Some(lookup) = &repeat.lookup {
        let action = &step.job.task.written_action;
        let subfolder = ["template", "var"].into_iter().find(|kind| action.contains(kind)).unwrap_or("file");
        let scope = step.scope_with([("_hostwright_subfolder", format!("{subfolder}s"))].into_iter().collect());
        return Ok(Arc::new(step.templar().lookup(lookup, &repeat.terms, &scope)?));
    }
    match step.render(&repeat.terms)? {
        Value::List(items) => Ok(items),
        other => {
            let hint = match other {
                Value::Map(_) => "use `| dict2items` to loop over a mapping",
                _ => "write a list, or `\"{{ name }}\"`; for a lookup use `query`",
            };
            let error = Error::new(format!("`loop` needs a list, not a {}", other.type_name())).hint(hint);
            Err(error.at_any(repeat.terms.pos()))
        }
    }
}
