//! One pass through a play, by the hosts of one `serial` batch.

use std::collections::HashSet;
use std::sync::Arc;

use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome};
use hostwright_common::terminal::Echo;
use hostwright_inventory::Name;
use hostwright_lang::{Case, Error, List, Map, Scope, Value};
use hostwright_playbook::shard::Shard;
use hostwright_playbook::vars::{Dependence, HostVars, PlayVars, Variables, group_key};
use hostwright_playbook::{Block, Handlers, Item, Items, Keyword, Origin, Play, Strategy, Task, walk};
use hostwright_proto::module_spec::Flow;
use indexmap::IndexMap;

use crate::cursor::Cursor;
use crate::event::Heading;
use crate::job::Job;
use crate::play_hosts::{self, PlayHosts};
use crate::result::Reach;
use crate::run::Run;
use crate::stage::Stage;

/// How a batch ended before its tasks ran out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Batch,
    Play,
    /// Every host of the batch failed, so the playbook stops.
    NoHostsLeft,
    /// `max_fail_percentage` was passed, so the playbook stops.
    Abort,
}

pub(crate) struct Batch<'r> {
    pub(crate) run: &'r mut Run,
    pub(crate) vars: Arc<PlayVars>,
    pub(crate) stage: Arc<Stage>,
    pub(crate) play_hosts: &'r mut PlayHosts,
    /// Its hosts, as a variable would list them.
    names: List,
    pub(crate) cursors: IndexMap<Name, Cursor>,
    /// The hosts that `end_host` has taken out, and those that `clear_host_errors` brings back for later plays.
    pub(crate) ended: HashSet<Name>,
    pub(crate) handlers: Handlers,
    pub(crate) strategy: Strategy,
    pub(crate) max_fail_percentage: Option<f64>,
    /// The play's own `any_errors_fatal`.
    pub(crate) any_errors_fatal: bool,
    pub(crate) ending: Option<Ending>,
    /// The hosts that may have left the play since the lists of hosts were worked out.
    pub(crate) unchecked: Vec<Name>,
    pub(crate) has_current_lists: bool,
}

/// A task that is about to start, with the keywords that concern more than one host.
pub(crate) struct Launch {
    pub(crate) task: Arc<Task>,
    pub(crate) heading: Arc<Heading>,
    pub(crate) run_once: bool,
    pub(crate) any_errors_fatal: bool,
    pub(crate) throttle: usize,
}

impl<'r> Batch<'r> {
    pub(crate) fn new(
        run: &'r mut Run,
        play: &Play,
        (vars, stage): (PlayVars, Stage),
        scope: &Arc<dyn Scope>,
        (hosts, play_hosts): (&[Name], &'r mut PlayHosts),
    ) -> Outcome<Self> {
        let project = run.world.project.clone();
        let keyword =
            |keyword| play.context.evaluate(keyword, &project.templar, scope).map_err(|error| error.at(&play.pos));
        let flag = |name: Keyword| keyword(name)?.map(|value| name.to_flag(&value)).transpose();
        let force_handlers =
            flag(Keyword::ForceHandlers)?.unwrap_or_else(|| project.config.flag(Setting::ForceHandlers));
        let gathers = flag(Keyword::GatherFacts)?.unwrap_or(!project.config.is(Setting::Gathering, "explicit"))
            && project.tags.selects(&play.gathering.context.tags)
            && run.waiting_for.as_deref().is_none_or(|pattern| starts_in(pattern, play));
        let strategy = keyword(Keyword::Strategy)?.or_else(|| project.config.text(Setting::Strategy).map(Value::from));
        let percentage = keyword(Keyword::MaxFailPercentage)?.map(|value| {
            let number = value.to_string().trim().trim_end_matches('%').parse::<f64>();
            number.map_err(|_| {
                Error::new(format!("`max_fail_percentage` must be a number, not {}", value.repr())).at(&play.pos)
            })
        });

        let any_errors_fatal = flag(Keyword::AnyErrorsFatal).ok().flatten();
        if let Some(hook) = run.hook.clone() {
            for host in hosts {
                if let Some(update) = hook.play_started(&run.shared, host, play) {
                    run.learn(host, &update);
                }
            }
        }
        let items = outline(play, force_handlers);
        let cursor = |host: &Name| {
            let mut cursor = Cursor::new(items.clone());
            let has_facts = || run.world.host(host).facts.contains_key(hostwright_playbook::vars::GATHERED);
            if !gathers || (project.config.is(Setting::Gathering, "smart") && has_facts()) {
                cursor.pass();
            }
            for guard in guards_of_pattern(&vars.pattern, &run.world.host(host)) {
                cursor.guard(Reach::Play, guard);
            }
            if run.failed.contains(host) {
                cursor.abort();
            } else if run.unreachable.contains(host) {
                cursor.end();
            }
            (host.clone(), cursor)
        };
        let cursors = hosts.iter().map(cursor).collect();
        play_hosts.begin_batch(run, &vars.pattern)?;
        let mut batch = Self {
            cursors,
            play_hosts,
            vars: Arc::new(vars),
            stage: Arc::new(stage),
            names: play_hosts::names(hosts),
            ended: HashSet::new(),
            handlers: Handlers::default(),
            strategy: Strategy::named(&strategy.unwrap_or_default().to_string())
                .map_err(|error| error.at(&play.pos))?,
            max_fail_percentage: percentage.transpose()?,
            any_errors_fatal: any_errors_fatal.unwrap_or_else(|| project.config.flag(Setting::AnyErrorsFatal)),
            ending: None,
            unchecked: hosts.to_vec(),
            has_current_lists: false,
            run,
        };
        batch.refresh_role_names();
        batch.add_handlers(&play.handlers);
        Ok(batch)
    }

    pub(crate) async fn run(mut self) -> Outcome<Option<Ending>> {
        let ran = match self.strategy {
            Strategy::Linear => self.run_in_lockstep().await,
            Strategy::Free | Strategy::HostPinned => self.run_freely().await,
        };
        if ran.is_ok() {
            self.end_with_hook().await;
        }
        let doomed = self.cursors.iter().filter(|(_, cursor)| cursor.is_doomed());
        self.run.failed.extend(doomed.map(|(host, _)| host.clone()));
        self.run.undo_failures(self.cursors.keys().cloned()).await;
        ran?;
        let remembered = self.record_debts().await;
        for (host, cursor) in &self.cursors {
            if (cursor.is_doomed() || self.run.unreachable.contains(host)) && !self.run.is_taken_back(host) {
                for handler in cursor.owed(&self.handlers) {
                    let stats = &mut self.run.stats;
                    let list =
                        if remembered.contains(host) { &mut stats.owed_handlers } else { &mut stats.unrun_handlers };
                    list.entry(self.handlers.title(handler)).or_default().push(host.clone());
                }
            }
        }
        for host in self.cursors.keys() {
            self.play_hosts.set_presence(host, self.run.is_sound(host));
        }
        Ok(self.ending)
    }

    pub(crate) fn add_handlers(&mut self, groups: &[Vec<Arc<Task>>]) {
        let (world, vars) = (&self.run.world, &self.vars);
        let render = |task: &Task, name: &Value| {
            let rendered = || {
                let scope = Variables::for_play(world, vars, &task.context)?.with(Map::clone(&task.magic)).into_scope();
                world.project.templar.render(name, &scope)
            };
            if name.has_template() { rendered().ok() } else { Some(name.clone()) }.map(|name| name.to_string())
        };
        groups.iter().for_each(|group| self.handlers.add(group, &render));
        if !self.handlers.is_empty() && !self.stage.has_handlers {
            Arc::make_mut(&mut self.stage).has_handlers = true;
        }
    }

    pub(crate) fn refresh_role_names(&mut self) {
        let vars = Arc::make_mut(&mut self.vars);
        let dependent = vars.dependent_roles.distinct(Case::Sensitive);
        let all = dependent.concat(&vars.listed_roles.distinct(Case::Sensitive)).distinct(Case::Sensitive);
        Arc::make_mut(&mut vars.magic).extend([
            ("ansible_role_names", all),
            ("ansible_dependent_role_names", dependent),
            ("ansible_play_role_names", vars.listed_roles.clone()),
            ("role_names", vars.listed_roles.clone()),
        ]);
    }

    /// Whether this many failures are more than `max_fail_percentage` allows.
    pub(crate) fn is_over_threshold(&self, failed: usize) -> bool {
        self.max_fail_percentage.is_some_and(|most| failed as f64 * 100.0 > most * self.names.len() as f64)
    }

    /// Whether a host of the play still counts as one of `ansible_play_hosts`.
    pub(crate) fn is_in_play(&self, host: &Name) -> bool {
        let has_failed = self.cursors.get(host).map_or_else(|| self.run.failed.contains(host), Cursor::is_doomed);
        !has_failed && !self.run.unreachable.contains(host) && !self.ended.contains(host)
    }

    /// After something that may have put any host out of the play.
    pub(crate) fn recheck_all_hosts(&mut self) {
        self.unchecked.extend(self.cursors.keys().cloned());
    }

    fn refresh_host_lists(&mut self) {
        for host in std::mem::take(&mut self.unchecked) {
            let is_in_play = self.is_in_play(&host);
            self.has_current_lists &= !self.play_hosts.set_presence(&host, is_in_play);
        }
        if std::mem::replace(&mut self.has_current_lists, true) {
            return;
        }
        let batch = self.play_hosts.present_among(&self.names);
        let lists = [
            ("ansible_play_hosts_all", self.play_hosts.all()),
            ("ansible_play_hosts", self.play_hosts.present()),
            ("ansible_play_batch", batch.clone()),
            ("play_hosts", batch),
        ];
        let is_partial = self.run.world.shard.is_some();
        let lists =
            lists.map(|(name, list)| (name, if is_partial { Shard::unknown(&format!("`{name}`")) } else { list }));
        Arc::make_mut(&mut Arc::make_mut(&mut self.vars).magic).extend(lists);
    }

    /// Where a host would go next. Its cursor moves only if that is adopted, so that a host which is still waiting
    /// can be failed where it stands.
    pub(crate) fn peek(&self, host: &Name) -> (Cursor, Option<Arc<Task>>) {
        let mut cursor = self.cursors[host].clone();
        let task = if self.run.unreachable.contains(host) { None } else { cursor.advance(&self.handlers) };
        (cursor, task)
    }

    /// Works out, with the variables of the task's first host, what holds for all of them.
    pub(crate) fn launch(&mut self, task: Arc<Task>, first: &Name) -> Outcome<Launch> {
        self.refresh_host_lists();
        if self.run.world.shard.is_some() {
            Shard::check(&task)?;
        }
        let (world, project) = (&self.run.world, &self.run.world.project);
        let scope = Variables::for_task(world, (first, &world.host(first)), &self.vars, &task)?.into_scope();
        let fault = |error: Error| Fault::failed(error.at(&task.pos));
        let keyword = |keyword| task.context.evaluate(keyword, &project.templar, &scope).map_err(fault);
        let flag = |name: Keyword| keyword(name)?.map(|value| name.to_flag(&value)).transpose().map_err(fault);
        let name = task.name.as_ref().map(|name| project.templar.render(name, &scope).unwrap_or_else(|_| name.clone()));
        let throttle = keyword(Keyword::Throttle)?.map(|count| Keyword::Throttle.to_number(&count)).transpose()?;
        let limits = [throttle, project.config.number(Setting::Forks)].into_iter().flatten().filter(|count| *count > 0);
        let heading = Heading { title: task.title(name.as_ref()), task: task.clone() };
        Ok(Launch {
            heading: Arc::new(heading),
            run_once: flag(Keyword::RunOnce)?.unwrap_or(false),
            any_errors_fatal: flag(Keyword::AnyErrorsFatal)?
                .unwrap_or_else(|| project.config.flag(Setting::AnyErrorsFatal)),
            throttle: limits.min().map_or(usize::MAX, |count| count as usize),
            task,
        })
    }

    /// Applies `--start-at-task` and `--step`.
    pub(crate) fn is_wanted(&mut self, Launch { task, heading, .. }: &Launch) -> bool {
        if let Some(pattern) = self.run.waiting_for.as_deref().filter(|_| task.origin == Origin::Written) {
            if !starts_at(pattern, task) {
                return false;
            }
            self.run.waiting_for = None;
        }
        if !self.run.stepping || task.flow() == Flow::Meta {
            return true;
        }
        let question = format!("Perform task: TASK: {} (N)o/(y)es/(c)ontinue: ", heading.title);
        let answer = self.run.shared.screen.ask(&question, Echo::Shown).unwrap_or_default().trim().to_lowercase();
        self.run.stepping = !["c", "continue"].contains(&&*answer);
        !self.run.stepping || ["y", "yes"].contains(&&*answer)
    }

    pub(crate) fn job(&self, launch: &Launch, host: &Name) -> Job {
        let looks_ahead = self.run.world.project.config.flag(Setting::LookAhead) && !self.run.stepping;
        Job {
            route: looks_ahead.then(|| self.cursors[host].clone()),

            guard: self.cursors[host].dependence(),
            is_unreached: self.cursors[host].is_unreached(),
            rescue: self.cursors[host].rescue(),
            stage: self.stage.clone(),
            shared: self.run.shared.clone(),
            actions: self.run.actions.clone(),
            hook: self.run.hook.clone(),
            world: self.run.world.clone(),
            play: self.vars.clone(),
            task: launch.task.clone(),
            heading: launch.heading.clone(),
            host: host.clone(),
        }
    }
}

/// What the host has decided about its being among a play's hosts, through `group_by`.
fn guards_of_pattern(pattern: &[String], learnt: &HostVars) -> Vec<Arc<Dependence>> {
    if !learnt.has_dependences() {
        return Vec::new();
    }
    let of_term = |term: &String| learnt.dependence_of(&group_key(term.trim_start_matches(['&', '!']))).cloned();
    pattern.iter().filter_map(of_term).collect()
}

/// `--start-at-task` goes by a task's name as it was written.
fn starts_at(pattern: &str, task: &Task) -> bool {
    let mut names = task.name.iter().map(Value::to_string).chain([task.title(task.name.as_ref())]);
    names.any(|name| name == pattern || hostwright_pyregex::fnmatch(pattern, &name))
}

fn starts_in(pattern: &str, play: &Play) -> bool {
    let mut found = false;
    play.sections.iter().for_each(|section| walk(section, &mut |task| found |= starts_at(pattern, task)));
    found
}

/// Gathering comes first, so that a cursor can skip it by passing one item.
fn outline(play: &Play, force_handlers: bool) -> Items {
    let sections = play.sections.iter().flat_map(|section| {
        let always = if force_handlers { Items::from([Item::Flush]) } else { Items::default() };
        [Item::Block(Arc::new(Block { body: section.clone(), always, ..Block::default() })), Item::Flush]
    });
    [Item::Task(play.gathering.clone())]
        .into_iter()
        .chain(play.validation.clone().map(Item::Task))
        .chain(sections)
        .collect()
}
