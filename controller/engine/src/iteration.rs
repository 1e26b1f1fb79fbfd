//! A task's loop on one host: its items, the variables that each sees, and the result that sums them up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hostwright_lang::{AnsibleVersion, Error, List, Map, Result, Value};
use hostwright_playbook::vars::{HostVars, Update, check_name};
use hostwright_playbook::{Keyword, Loop, Register};

use crate::context::{Context, seconds};
use crate::job::Job;
use crate::result::{Directive, Status, Stop, TaskResult};
use crate::{preview, register, step};

/// A loop in progress.
pub(crate) struct Iteration<'a> {
    /// For what is rendered once, outside the items.
    outer: Context<'a>,
    /// The items' job, which depends on whatever chose them.
    job: Job,
    repeat: &'a Loop,
    items: LoopItems,
    /// Later items see what earlier ones set and registered.
    learnt: HostVars,
    whole: TaskResult,
    results: Vec<Value>,
    /// `_task.loop_result`, if the task reads that.
    so_far: Option<Value>,
    /// The groups and variables that `add_host` last gave each host.
    added_hosts: HashMap<String, (Vec<String>, Arc<Map>)>,
    statuses: Vec<Status>,
    is_broken_off: bool,
}

impl<'a> Iteration<'a> {
    /// The error is the task's result, where its items cannot be worked out.
    pub(crate) fn begin(
        job: &'a Job,
        learnt: &'a HostVars,
        repeat: &'a Loop,
    ) -> std::result::Result<Self, Box<TaskResult>> {
        let outer = Context::new(job, learnt, Map::new()).map_err(|error| Box::new(Stop::Failed(error).into()))?;
        let items = LoopItems::new(&outer, repeat).map_err(|error| {
            // `when: list is defined` is the usual guard for a list that may not be.
            let mut result = step::skipped(&outer).ok().flatten().unwrap_or_else(|| Stop::Failed(error).into());
            preview::review(&outer, &mut result);
            Box::new(step::conclude(&outer, Ok(result)))
        })?;
        Ok(Self {
            job: Job { guard: outer.dependence(), ..job.clone() },
            outer,
            repeat,
            items,
            learnt: learnt.clone(),
            whole: TaskResult { ignored: true, ..TaskResult::default() },
            results: Vec::new(),
            so_far: job.task.reads_own_result.then(register::loop_at_start),
            added_hosts: HashMap::new(),
            statuses: Vec::new(),
            is_broken_off: false,
        })
    }

    fn index(&self) -> usize {
        self.statuses.len()
    }

    pub(crate) fn has_next(&self) -> bool {
        !self.is_broken_off && self.index() < self.items.len()
    }

    /// How long to wait before the next item.
    pub(crate) fn pause(&self) -> Option<Duration> {
        Some(self.items.pause).filter(|pause| self.index() > 0 && !pause.is_zero())
    }

    /// That of the next item.
    pub(crate) fn context(&self) -> Result<Context<'_>> {
        let mut loop_vars = self.items.vars(self.index());
        loop_vars.extend(self.so_far.as_ref().map(register::before_item));
        let mut context = Context::new(&self.job, &self.learnt, loop_vars)?;
        context.item = self.index();
        Ok(context)
    }

    /// Takes the next item's result. `show` gets it as it will count, with the item's label.
    pub(crate) fn record(&mut self, mut result: TaskResult, show: &dyn Fn(&Value, &TaskResult)) {
        let (index, loop_vars) = (self.index(), self.items.vars(self.index()));
        result.values.extend(loop_vars.clone());
        result.changed &= !self.repeats_add_host(&result);
        self.remember(&result);
        let is_recent = self.outer.version() >= AnsibleVersion::V2_22;
        let (label, breaks) = match self.label_and_break(loop_vars, &result) {
            Ok((label, breaks)) => {
                result.values.extend(breaks.filter(|_| is_recent).map(|breaks| ("break_when_result", breaks)));
                (label, breaks == Some(true))
            }
            Err(error) if is_recent => {
                result.values.insert("break_when_result", error.message());
                register::fail_with(&mut result, error);
                result.ignored = matches!(self.outer.flag(Keyword::IgnoreErrors), Ok(Some(true)));
                (None, true)
            }
            Err(error) => {
                result = TaskResult { no_log: result.no_log, ignored: result.ignored, ..Stop::Failed(error).into() };
                (None, true)
            }
        };
        show(label.as_ref().unwrap_or(&self.items.items[index]), &result);
        self.is_broken_off = breaks;
        let registered = Value::from(self.outer.registered(&result));
        self.so_far = self.so_far.take().map(|so_far| register::loop_after(&so_far, &registered));
        self.results.push(registered);
        self.statuses.push(result.status);
        let whole = &mut self.whole;
        whole.changed |= result.changed;
        if let Some(value) = &result.unforeseen {
            value.add_to(&mut whole.unforeseen);
        }
        whole.doubted_by = whole.doubted_by.take().or(result.doubted_by);
        whole.no_log |= result.no_log;
        whole.ignored &= result.ignored || !matches!(result.status, Status::Failed | Status::Unreachable);
        for directive in result.directives {
            if let Directive::AddHost { name, groups, vars } = &directive {
                self.added_hosts.insert(name.clone(), (groups.clone(), vars.clone()));
            }
            add_directive(&mut whole.directives, directive);
        }
        whole.notify.append(&mut result.notify);
        whole.notes.append(&mut result.notes);
    }

    /// The inventory changes only after the loop, so the item itself could not see that an earlier one did the same.
    fn repeats_add_host(&self, result: &TaskResult) -> bool {
        let [Directive::AddHost { name, groups, vars }] = &result.directives[..] else { return false };
        !self.job.task.context.has(Keyword::ChangedWhen)
            && self.added_hosts.get(name).is_some_and(|(its_groups, its_vars)| its_groups == groups && its_vars == vars)
    }

    fn remember(&mut self, result: &TaskResult) {
        let project = &self.job.world.project;
        let is_recent = self.outer.version() >= AnsibleVersion::V2_22;
        for directive in &result.directives {
            match directive {
                Directive::Learn(Some(delegate), _) if is_recent && *delegate != self.job.host => {}
                Directive::Learn(_, update) => self.learnt.apply(update, project),
                _ => {}
            }
        }
        for update in register::updates(&self.job.task, result, self.outer.version()) {
            self.learnt.apply(&update, project);
        }
    }

    /// The item's label, and whether `break_when` holds, if there is one.
    fn label_and_break(&self, mut loop_vars: Map, result: &TaskResult) -> Result<(Option<Value>, Option<bool>)> {
        let label = self.repeat.control.get("label");
        let break_when = self.repeat.control.get("break_when").filter(|conditions| !conditions.is_null());
        if label.is_none() && break_when.is_none() {
            return Ok((None, None));
        }
        if let Some(so_far) = &self.so_far {
            let so_far = register::loop_after(so_far, &self.outer.registered(result).into());
            loop_vars.extend([register::before_item(&so_far)]);
        }
        let context = Context::new(self.outer.job, &self.learnt, loop_vars)?;
        let breaks = break_when.map(|conditions| context.first_false(conditions.one_or_many())).transpose()?;
        let breaks = breaks.map(|first_false| first_false.is_none());
        // A label is only for show, and a skipped item often lacks what it names.
        Ok((label.and_then(|label| context.render(label).ok()), breaks))
    }

    pub(crate) fn summary(self) -> TaskResult {
        let Self { outer, mut whole, results, statuses, items, learnt, .. } = self;
        let last_item = results.last().cloned();
        let all_skipped = statuses.iter().all(|status| matches!(status, Status::Skipped | Status::Declined));
        let (status, key, text) = if statuses.is_empty() {
            (Status::Skipped, "skipped_reason", "No items in the list")
        } else if statuses.contains(&Status::Unreachable) {
            (Status::Unreachable, "msg", "All items completed")
        } else if statuses.contains(&Status::Failed) {
            (Status::Failed, "msg", "One or more items failed")
        } else if all_skipped {
            (Status::Skipped, "msg", "All items skipped")
        } else {
            (Status::Ok, "msg", "All items completed")
        };
        whole.status = status;
        // An item that ran out of retries says so even where `failed_when` excuses it.
        if results.iter().any(|result| result.get("failed").is_some_and(Value::is_truthy)) {
            whole.values.insert("failed", true);
        }
        whole.values.extend([("results", results.into()), (key, Value::from(text))]);
        if outer.version() < AnsibleVersion::V2_22 {
            whole.values.insert("skipped", all_skipped);
        } else if statuses.is_empty() {
            whole.values.insert("skip_reason", text);
        }
        if matches!(outer.task().register, Some(Register::Projections(_))) {
            let loop_vars = statuses.len().checked_sub(1).map(|last| items.vars(last)).unwrap_or_default();
            let failure = Context::new(outer.job, &learnt, loop_vars).map_or_else(Some, |context| {
                context.project_result(&mut whole, |whole| match &last_item {
                    Some(last_item) => context.variables_of_loop(whole, last_item),
                    None => context.own_variables(whole),
                })
            });
            if let Some(error) = failure.filter(|_| whole.unforeseen.is_none()) {
                register::fail_with(&mut whole, error);
                whole.ignored = matches!(outer.flag(Keyword::IgnoreErrors), Ok(Some(true)));
            }
        }
        if whole.status != Status::Failed {
            preview::review(&outer, &mut whole);
        }
        // With no item, no step has told the hook of this task.
        if let Some(hook) = outer.job.hook.as_ref().filter(|_| statuses.is_empty()) {
            hook.step_ended(&outer, &mut whole);
        }
        whole
    }
}

/// Joins the variables that one item after another sets, so that each host learns them, and caches them, once.
fn add_directive(directives: &mut Vec<Directive>, new: Directive) {
    if let Directive::Learn(host, update) = &new {
        // The two kinds are kept apart, so their order does not matter.
        for earlier in directives.iter_mut().rev().take(2) {
            match (earlier, update) {
                (Directive::Learn(other, _), _) if other != host => break,
                (Directive::Learn(_, Update::Set(vars)), Update::Set(more))
                | (Directive::Learn(_, Update::Cacheable(vars)), Update::Cacheable(more)) => {
                    return Arc::make_mut(vars).extend(more.iter());
                }
                (Directive::Learn(_, Update::Set(_)), Update::Cacheable(_))
                | (Directive::Learn(_, Update::Cacheable(_)), Update::Set(_)) => {}
                _ => break,
            }
        }
    }
    directives.push(new);
}

/// A loop's items and `loop_control`, worked out for one host.
pub(crate) struct LoopItems {
    items: List,
    item_name: Value,
    index_name: Option<Value>,
    pause: Duration,
    extended: bool,
    all_items: bool,
}

impl LoopItems {
    pub(crate) fn new(context: &Context, repeat: &Loop) -> Result<Self> {
        let option = |name| {
            let value = repeat.control.get(name).map(|value| context.render(value)).transpose()?;
            Ok::<_, Error>(value.filter(|value| !matches!(value, Value::Null | Value::Omit)))
        };
        let item_name = option("loop_var")?.unwrap_or_else(|| "item".into());
        let index_name = option("index_var")?;
        index_name.iter().chain([&item_name]).try_for_each(check_name)?;
        let pause = option("pause")?.map(|pause| seconds(&pause, "pause")).transpose()?;
        let flag = |name, default| Ok::<_, Error>(option(name)?.and_then(|flag| flag.to_bool()).unwrap_or(default));
        Ok(Self {
            items: items(context, repeat)?,
            item_name,
            index_name,
            pause: pause.unwrap_or_default(),
            extended: flag("extended", false)?,
            all_items: flag("extended_allitems", true)?,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn vars(&self, index: usize) -> Map {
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
            if self.all_items {
                about.insert("allitems", Value::List(self.items.clone()));
            }
            about.extend(self.items.get(index + 1).map(|next| ("nextitem", next.clone())));
            about.extend(index.checked_sub(1).map(|previous| ("previtem", self.items[previous].clone())));
            vars.insert("ansible_loop", about);
        }
        vars
    }
}

fn items(context: &Context, repeat: &Loop) -> Result<List> {
    if let Some(lookup) = &repeat.lookup {
        let action = &context.task().written_action;
        let subfolder = ["template", "var"].into_iter().find(|kind| action.contains(kind)).unwrap_or("file");
        let scope = context.scope_with([("_hostwright_subfolder", format!("{subfolder}s"))].into_iter().collect());
        return Ok(context.templar().lookup(lookup, &repeat.terms, &scope)?.into());
    }
    match context.render(&repeat.terms)? {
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
