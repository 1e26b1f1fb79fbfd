//! What an action sees of the run: one step's host, variables and keywords.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hostwright_catalog::Module;
use hostwright_common::config::{Config, Setting};
use hostwright_inventory::{Inventory, Name};
use hostwright_lang::{AnsibleVersion, Error, Map, Result, Scope, Templar, Value};
use hostwright_playbook::vars::{Dependence, HostVars, PlayVars, Reads, Variables};
use hostwright_playbook::{Items, Keyword, Project, Task};
use hostwright_proto::Output;
use hostwright_screen::Screen;
use hostwright_transport::Connections;

use crate::action::Action;
use crate::connection::{stand_ins_of_delegate, with_stand_ins};
use crate::event::Event;
use crate::job::Job;
use crate::rehearsal::Treatment;
use crate::shared::Options;
use crate::stage::Stage;

const DEFAULT_RETRIES: u64 = 3;
const DEFAULT_DELAY: Duration = Duration::from_secs(5);

/// It reads a snapshot. An action changes the run only through the directives of its result.
pub struct Context<'a> {
    pub(crate) job: &'a Job,
    pub(crate) learnt: &'a HostVars,
    pub(crate) loop_vars: Map,
    /// Its place in the loop, from 0.
    pub(crate) item: usize,
    /// Without the stand-ins for connection variables that `scope` has.
    pub(crate) variables: Variables,
    pub(crate) scope: Arc<dyn Scope>,
    pub(crate) delegate: Option<Name>,
    /// In a preview, or a run with a hook: what `scope` has been asked for. The connection's variables do not count.
    reads: Option<Arc<Reads>>,
    pub(crate) for_plugin: Option<&'a ForPlugin>,
    /// The step is previewed, whatever its keywords say.
    pub(crate) only_previews: bool,
    pub(crate) treatment: Treatment,
}

/// What an action plugin wants of one module, whatever the task's keywords say.
pub struct ForPlugin {
    pub is_preview: bool,
    pub may_be_async: bool,
    pub may_become: bool,
    pub no_log: bool,
    pub environment: std::collections::BTreeMap<String, String>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(job: &'a Job, learnt: &'a HostVars, loop_vars: Map) -> Result<Self> {
        let variables =
            Variables::for_task(&job.world, (&job.host, learnt), &job.play, &job.task)?.with(loop_vars.clone());
        let is_traced = job.hook.is_some() || job.shared.options.keeps_ledger();
        let reads = is_traced.then(|| Arc::new(Reads::new(job.host.clone(), job.guard.clone())));
        let scope = with_stand_ins(variables.clone(), job).telling(reads.as_ref(), (&job.host, learnt)).into_scope();
        Ok(Self {
            job,
            learnt,
            loop_vars,
            item: 0,
            variables,
            scope,
            delegate: None,
            reads,
            for_plugin: None,
            treatment: Treatment::Run,
            only_previews: job.shared.options.only_previews,
        })
    }

    /// Applies `delegate_to`.
    pub(crate) fn follow_delegation(&mut self) -> Result<()> {
        let named = self.keyword(Keyword::DelegateTo)?.map(|name| name.to_string());
        if named.as_deref() == Some("") && self.version() >= AnsibleVersion::V2_22 {
            return Err(Error::new("`delegate_to` is empty").hint("for no delegation, have it be `omit`"));
        }
        self.delegate = named.filter(|name| !name.is_empty()).map(|name| self.delegate_named(&name));
        if let Some(delegate) = &self.delegate {
            self.variables = self.variables.clone().over(stand_ins_of_delegate(self, delegate)?);
            self.scope = self.scope_with(Map::new());
        }
        Ok(())
    }

    /// A delegate may also be named by its address.
    fn delegate_named(&self, name: &str) -> Name {
        self.inventory().find_host(name).or_else(|| self.job.world.host_at(name)).unwrap_or_else(|| name.into())
    }

    /// For an action that also needs another host.
    pub fn delegated_to(&self, host: &Name) -> Self {
        let (loop_vars, variables, scope) = (self.loop_vars.clone(), self.variables.clone(), self.scope.clone());
        Self { loop_vars, variables, scope, delegate: Some(host.clone()), reads: self.reads.clone(), ..*self }
    }

    /// For a module that an action plugin runs, and whose values it reads.
    pub fn for_plugin(&self, wanted: &'a ForPlugin) -> Self {
        Self { for_plugin: Some(wanted), delegate: self.delegate.clone(), ..self.delegated_to(self.host()) }
    }

    pub fn action_of(&self, module: &Module) -> &'a dyn Action {
        self.job.actions.of(module)
    }
}

/// The hosts and the play.
impl Context<'_> {
    /// The host whose task it is.
    pub fn host(&self) -> &Name {
        &self.job.host
    }

    pub fn delegate(&self) -> Option<&Name> {
        self.delegate.as_ref()
    }

    /// The host that the step runs on.
    pub fn target(&self) -> &Name {
        self.delegate().unwrap_or(self.host())
    }

    /// Whether it runs on another host than its own.
    pub fn is_delegated(&self) -> bool {
        self.target() != self.host()
    }

    pub fn facts_of_target(&self) -> Arc<Map> {
        match self.delegate() {
            Some(delegate) => self.job.world.host(delegate).facts,
            None => self.learnt.facts.clone(),
        }
    }

    pub fn inventory(&self) -> &Inventory {
        self.job.world.inventory()
    }

    pub fn task(&self) -> &Task {
        &self.job.task
    }

    /// As the task is announced.
    pub fn title(&self) -> &str {
        &self.job.heading.title
    }

    pub fn play(&self) -> &PlayVars {
        &self.job.play
    }

    /// A host's place in `ansible_play_hosts`, if it is still in the play.
    pub fn position_in_play(&self, host: &str) -> Option<usize> {
        self.play().magic_variable("ansible_play_hosts")?.as_sequence()?.position(&host.into())
    }

    /// Whether `run_once` has another host do the step.
    pub(crate) fn is_left_to_another_host(&self) -> bool {
        matches!(self.flag(Keyword::RunOnce), Ok(Some(true))) && !self.is_first_of_batch()
    }

    pub(crate) fn is_first_of_batch(&self) -> bool {
        let hosts = self.play().magic_variable("ansible_play_batch").unwrap_or_default();
        hosts.as_sequence().and_then(|hosts| hosts.first()?.as_str()) == Some(self.host())
    }

    pub fn stage(&self) -> &Stage {
        &self.job.stage
    }

    /// The `rescue` that a failure would lead to.
    pub fn rescue(&self) -> Option<&Items> {
        self.job.rescue.as_ref()
    }

    /// What a condition has read says whether a step runs, and not with which values.
    pub(crate) fn forget_variation(&self) {
        self.reads.iter().for_each(|reads| reads.forget_varying());
    }

    /// What the host has decided about the step so far. Only a preview and a run with a hook know it.
    pub fn dependence(&self) -> Dependence {
        self.reads.as_ref().map(|reads| reads.dependence()).unwrap_or_default()
    }
}

/// The project and the run.
impl Context<'_> {
    pub fn project(&self) -> &Project {
        &self.job.world.project
    }

    pub fn config(&self) -> &Config {
        &self.project().config
    }

    /// Where the task's files are looked for.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.task().search_path(&self.play().folder)
    }

    pub fn options(&self) -> &Options {
        &self.job.shared.options
    }

    pub fn connections(&self) -> &Connections {
        &self.job.shared.connections
    }

    pub fn screen(&self) -> &Screen {
        &self.job.shared.screen
    }

    pub fn notice(&self, text: &str) {
        self.job.shared.reporter.report(&Event::Notice { heading: &self.job.heading, text });
    }

    /// Shows output while the task runs.
    pub fn show_output(&self, output: &Output) {
        self.job.shared.reporter.report(&Event::Output { heading: &self.job.heading, host: self.host(), output });
    }
}

/// Variables and templates.
impl Context<'_> {
    pub fn templar(&self) -> &Templar {
        &self.project().templar
    }

    /// The series of Ansible whose answers the run gives.
    pub fn version(&self) -> AnsibleVersion {
        self.templar().options().version
    }

    pub fn loop_vars(&self) -> &Map {
        &self.loop_vars
    }

    pub fn scope(&self) -> &Arc<dyn Scope> {
        &self.scope
    }

    pub fn scope_with(&self, vars: Map) -> Arc<dyn Scope> {
        let variables = with_stand_ins(self.variables.clone(), self.job).with(vars);
        variables.telling(self.reads.as_ref(), (self.host(), self.learnt)).into_scope()
    }

    pub fn render(&self, value: &Value) -> Result<Value> {
        self.templar().render(value, &self.scope)
    }

    pub fn first_false<'v>(&self, conditions: impl IntoIterator<Item = &'v Value>) -> Result<Option<&'v Value>> {
        for condition in conditions {
            if !self.templar().condition(condition, &self.scope)? {
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }
}

/// The task's keywords.
impl Context<'_> {
    pub(crate) fn keyword(&self, keyword: Keyword) -> Result<Option<Value>> {
        self.task().context.evaluate(keyword, self.templar(), &self.scope)
    }

    pub fn flag(&self, keyword: Keyword) -> Result<Option<bool>> {
        self.keyword(keyword)?.map(|value| keyword.to_flag(&value)).transpose()
    }

    pub fn number(&self, keyword: Keyword) -> Result<Option<u64>> {
        self.keyword(keyword)?.map(|value| keyword.to_number(&value)).transpose()
    }

    pub fn is_preview(&self) -> Result<bool> {
        match self.for_plugin {
            // A plugin may run a command even in a preview.
            Some(wanted) => Ok(wanted.is_preview || self.options().only_previews),
            None if self.only_previews || matches!(self.treatment, Treatment::Preview(..)) => Ok(true),
            None => Ok(self.flag(Keyword::CheckMode)?.unwrap_or(self.options().check)),
        }
    }

    pub fn shows_diff(&self) -> Result<bool> {
        Ok(self.flag(Keyword::Diff)?.unwrap_or_else(|| self.config().flag(Setting::DiffAlways)) && !self.no_log())
    }

    /// How long it may run as a job, if it is one.
    pub(crate) fn async_seconds(&self) -> Result<Option<u64>> {
        let is_allowed = self.for_plugin.is_none_or(|wanted| wanted.may_be_async);
        Ok(self.number(Keyword::Async)?.filter(|seconds| *seconds > 0 && is_allowed))
    }

    pub fn is_async(&self) -> Result<bool> {
        Ok(self.async_seconds()?.is_some() && !self.is_preview()?)
    }

    /// In doubt, hide.
    pub fn no_log(&self) -> bool {
        if self.for_plugin.is_some_and(|wanted| wanted.no_log) {
            return true;
        }
        self.flag(Keyword::NoLog).map_or(true, |hidden| hidden.unwrap_or_else(|| self.config().flag(Setting::NoLog)))
    }

    /// Whether a condition such as `changed_when` is written as `false`.
    pub fn is_never(&self, keyword: Keyword) -> bool {
        let is_false = |condition: &&Value| condition.to_inert().to_string().trim().eq_ignore_ascii_case("false");
        self.task().context.accumulated(keyword).iter().any(is_false)
    }

    pub(crate) fn timeout(&self) -> Result<Option<Duration>> {
        let seconds = self.number(Keyword::Timeout)?.or(self.config().number(Setting::TaskTimeout));
        Ok(seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs))
    }

    pub fn is_tagged(&self, tag: &str) -> bool {
        self.task().context.tags.iter().any(|own| own == tag)
    }

    /// How many hosts `serial` and `throttle` let work at once. 0 is any number.
    pub fn at_once(&self) -> Result<u32> {
        let throttle = self.number(Keyword::Throttle)?.filter(|count| *count > 0);
        let limit = throttle.into_iter().chain(self.stage().serial.map(|count| count as u64)).min();
        Ok(limit.map_or(0, |count| count.try_into().unwrap_or(u32::MAX)))
    }

    /// How often it may be tried again.
    pub fn retry_count(&self) -> Result<u64> {
        let has_until = !self.task().context.accumulated(Keyword::Until).is_empty();
        Ok(self.number(Keyword::Retries)?.unwrap_or(if has_until { DEFAULT_RETRIES } else { 0 }))
    }

    /// The time between two attempts.
    pub fn delay(&self) -> Result<Duration> {
        self.keyword(Keyword::Delay)?.map_or(Ok(DEFAULT_DELAY), |delay| seconds(&delay, "delay"))
    }
}

pub(crate) fn seconds(value: &Value, keyword: &str) -> Result<Duration> {
    let number = value.to_string().trim().parse::<f64>().ok();
    let parsed = number.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
    parsed.ok_or_else(|| Error::new(format!("`{keyword}` must be a number of seconds, not {}", value.repr())))
}
