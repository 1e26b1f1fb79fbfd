//! Applies a task's results: to the recap, to the world, and to each host's cursor.

use std::sync::Arc;

use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, exit, with_suggestion};
use hostwright_inventory::{Inventory, Name};
use hostwright_lang::{AnsibleVersion, Error, Map, Result, Value};
use hostwright_playbook::vars::Update;
use hostwright_playbook::{Inclusion, Items, Keyword, Loader, Origin, Task};
use hostwright_proto::meta;
use hostwright_proto::module_spec::Flow;
use indexmap::IndexMap;

use crate::batch::{Batch, Ending, Launch};
use crate::event::Event;
use crate::play_hosts::PlayHosts;
use crate::register;
use crate::result::{Directive, Status, Stop, TaskResult};

/// How deeply includes may nest. A file that includes itself until something holds is a known way to retry.
const INCLUDE_DEPTH_LIMIT: usize = 250;

impl Batch<'_> {
    /// `followers` did not run the task, because another host ran it for all. Returns the hosts whose include failed.
    pub(crate) fn commit(
        &mut self,
        launch: &Launch,
        results: Vec<(Name, TaskResult)>,
        followers: &[Name],
    ) -> Outcome<Vec<Name>> {
        let version = self.run.world.project.templar.options().version;
        let mut includes = Vec::new();
        let mut inventory_changes = Vec::new();
        for host in followers {
            self.cursors[host].note_work();
            self.cursors[host].pass();
        }
        for (host, mut result) in results {
            let sharers: Vec<Name> = match launch.run_once {
                true => self.cursors.keys().filter(|other| !self.run.unreachable.contains(*other)).cloned().collect(),
                false => vec![host.clone()],
            };
            self.unchecked.push(host.clone());
            let is_unreached = self.cursors[&host].is_unreached();
            if let Some(hook) = self.run.hook.as_ref().filter(|_| !is_unreached) {
                hook.committed(&host, &launch.heading, std::mem::take(&mut result.notes));
            }
            let mut inclusions = Vec::new();
            let mut steering = None;
            let mut directives = std::mem::take(&mut result.directives);
            let always_counts = |directive: &Directive| match directive {
                Directive::Guard(..) | Directive::Learn(_, Update::Depends { .. } | Update::Unforeseen { .. }) => true,
                Directive::AddHost { .. } | Directive::JoinGroup { .. } => version >= AnsibleVersion::V2_22,
                _ => false,
            };
            directives.retain(|directive| result.status == Status::Ok || always_counts(directive));
            for directive in directives {
                match directive {
                    Directive::Learn(Some(delegate), update) => self.run.learn(&delegate, &update),
                    Directive::Learn(None, update) => sharers.iter().for_each(|sharer| self.run.learn(sharer, &update)),
                    Directive::SetStats { data, per_host: false, aggregate } => {
                        self.run.stats.set_custom(None, &data, aggregate)
                    }
                    Directive::SetStats { data, per_host: true, aggregate } => {
                        sharers
                            .iter()
                            .for_each(|sharer| self.run.stats.set_custom(Some(sharer.clone()), &data, aggregate));
                    }
                    Directive::Include(inclusion) => inclusions.push(inclusion),
                    Directive::Guard(reach, dependence) => {
                        // What one host does for all, or ends for all, is guarded for all.
                        for guarded in followers.iter().chain([&host]) {
                            self.cursors[guarded].guard(reach, dependence.clone());
                        }
                    }
                    Directive::Meta(action) => steering = Some(action),
                    Directive::AddHost { .. } | Directive::JoinGroup { .. } => {
                        inventory_changes.push((host.clone(), directive, result.changed));
                    }
                }
            }
            for update in register::updates(&launch.task, &result, version) {
                sharers.iter().for_each(|sharer| self.run.learn(sharer, &update));
            }
            if result.status == Status::Ok && result.changed {
                self.notify(launch, &host, &result.notify)?;
            }
            if let Some(title) = &result.doubted_by {
                let cursor = &mut self.cursors[&host];
                cursor.doubt_rescue(title);
                result.notify.iter().for_each(|name| cursor.doubt_handler(&name.to_string(), title));
            }
            self.take_on_debts(launch, &host, &result);
            match steering {
                Some(action) => self.steer(launch, &host, action)?,
                // Ansible's recap does not have it.
                None if is_unreached => self.cursors[&host].pass(),
                None if launch.task.flow() == Flow::Meta && result.is_skipped() => self.cursors[&host].pass(),
                None if !inclusions.is_empty() => includes.push((host, inclusions)),
                None => {
                    self.count(launch, &host, &result);
                    self.run
                        .shared
                        .reporter
                        .report(&Event::Counted { host: &host, counters: self.run.stats.of(&host) });
                }
            }
        }
        if !inventory_changes.is_empty() {
            self.edit_inventory(inventory_changes).map_err(|error| error.at(&launch.task.pos))?;
        }
        self.include(launch, includes)
    }

    /// Each change comes with its host, and whether its task was `changed`.
    fn edit_inventory(&mut self, changes: Vec<(Name, Directive, bool)>) -> Result<()> {
        let mut added = Vec::new();
        Arc::make_mut(&mut self.run.world).edit_inventory(|inventory| {
            changes.iter().try_for_each(|(host, directive, is_changed)| {
                if let Directive::AddHost { name, .. } = directive
                    && (*is_changed || !inventory.lists(name))
                {
                    added.push(Name::from(name.as_str()));
                }
                change_inventory(inventory, host, directive)
            })
        })?;
        // Whatever the play's pattern is, Ansible counts these among the play's hosts.
        for host in added {
            let is_in_play = self.is_in_play(&host);
            self.play_hosts.add(&host, is_in_play);
        }
        let changes = Vec::from_iter(changes.into_iter().map(|(host, directive, _)| (host, directive)));
        self.play_hosts.note_changes(&changes);
        self.has_current_lists = false;
        self.run.inventory_changes.extend(changes);
        Ok(())
    }

    fn count(&mut self, launch: &Launch, host: &Name, result: &TaskResult) {
        let (counters, cursor) = (self.run.stats.of(host), &mut self.cursors[host]);
        if matches!(result.status, Status::Ok | Status::Failed) {
            cursor.note_work();
        }
        if matches!(result.status, Status::Failed | Status::Unreachable) && !result.ignored {
            cursor.note_loss();
        }
        match result.status {
            Status::Skipped | Status::Declined => counters.skipped += 1,
            Status::Unreachable if !result.ignored => {
                counters.unreachable += 1;
                self.run.unreachable.insert(host.clone());
            }
            Status::Failed if result.halts => {
                counters.failed += 1;
                return cursor.abort();
            }
            Status::Failed if !result.ignored => {
                if cursor.would_be_rescued() {
                    counters.rescued += 1;
                } else {
                    counters.failed += 1;
                }
                return self.fail(launch, host, result);
            }
            Status::Ok | Status::Failed | Status::Unreachable => {
                counters.ok += 1;
                counters.changed += u64::from(result.changed);
                counters.ignored += u64::from(result.status != Status::Ok);
                self.run.stats.inventory_edits += u64::from(result.changed && launch.task.edits_inventory());
            }
        }
        cursor.pass();
    }

    fn fail(&mut self, launch: &Launch, host: &Name, result: &TaskResult) {
        if self.cursors[host].would_be_rescued() {
            let version = self.run.world.project.templar.options().version;
            self.run.learn(host, &Update::Set(Arc::new(about_failure(launch, result, version))));
        }
        self.cursors[host].fail();
    }

    fn notify(&mut self, launch: &Launch, host: &Name, notifications: &[Value]) -> Outcome<()> {
        for notification in notifications {
            let name = notification.to_string();
            if !self.handlers.answers_to(&name) {
                let pos = notification.pos().unwrap_or(&launch.task.pos);
                let error = Error::new(format!("The requested handler '{name}' was not found")).at(pos);
                let error = with_suggestion(error, &name, self.handlers.names());
                if self.run.world.project.config.flag(Setting::ErrorOnMissingHandler) {
                    return Err(Fault::failed(error));
                }
                self.run.shared.screen.warn(&error);
            }
            self.cursors[host].notify(&name);
        }
        Ok(())
    }

    fn steer(&mut self, launch: &Launch, host: &Name, action: meta::Action) -> Outcome<()> {
        use meta::Action::*;
        match action {
            FlushHandlers if launch.task.origin == Origin::Handler => {
                return Err(Fault::failed(Error::new("a handler cannot be flush_handlers").at(&launch.task.pos)));
            }
            FlushHandlers => {
                self.cursors[host].flush();
                return Ok(());
            }
            EndRole if self.cursors[host].end_role() => return Ok(()),
            EndRole => {
                return Err(Error::new("`meta: end_role` is only for a role's tasks").at(&launch.task.pos).into());
            }
            EndHost => {
                self.cursors[host].end();
                self.ended.insert(host.clone());
            }
            EndBatch | EndPlay => {
                self.cursors.values_mut().for_each(super::cursor::Cursor::end);
                self.ending = Some(if action == EndPlay { Ending::Play } else { Ending::Batch });
            }
            ClearFacts => self.cursors.keys().for_each(|host| self.run.learn(host, &Update::ClearFacts)),
            ClearHostErrors => {
                // A host that was undone lacks what the earlier plays did, and cannot go on.
                for (host, cursor) in self.cursors.iter_mut().filter(|(host, _)| !self.run.undone.contains_key(*host)) {
                    let was_lost = self.run.failed.remove(host) | self.run.unreachable.remove(host);
                    if was_lost || cursor.is_doomed() {
                        self.ended.insert(host.clone());
                    }
                    cursor.forgive();
                }
                self.recheck_all_hosts();
            }
            RefreshInventory => {
                let mut inventory = self.run.hosts.reload()?;
                self.run
                    .inventory_changes
                    .iter()
                    .try_for_each(|(host, directive)| change_inventory(&mut inventory, host, directive))?;
                let world = Arc::make_mut(&mut self.run.world);
                world.edit_inventory(|current| *current = inventory);
                world.move_to(&self.vars.folder, self.run.hosts.var_files());
                *self.play_hosts = PlayHosts::select(self.run, &self.vars.pattern, |host| self.is_in_play(host))?;
                self.has_current_lists = false;
            }
            Unspecified | Noop | ResetConnection => {}
        }
        self.cursors[host].pass();
        Ok(())
    }

    /// Loads each distinct inclusion once, and gives every host its own sequence of them.
    fn include(&mut self, launch: &Launch, wanted: Vec<(Name, Vec<Inclusion>)>) -> Outcome<Vec<Name>> {
        let mut distinct: Vec<(Inclusion, Vec<Name>)> = Vec::new();
        let mut ranks_of_alike = IndexMap::<_, Vec<usize>>::new();
        let mut sequences = Vec::new();
        for (host, inclusions) in wanted {
            let mut ranks: Vec<usize> = Vec::new();
            for inclusion in inclusions {
                // Only a later rank will do, so that each host keeps the order of its own loop.
                let from = ranks.last().map_or(0, |last| last + 1);
                let key = (Value::from(inclusion.arguments.clone()), inclusion.item().cloned());
                let alike = ranks_of_alike.entry(key).or_default();
                let later = &alike[alike.partition_point(|rank| *rank < from)..];
                let known = later.iter().copied().find(|rank| distinct[*rank].0 == inclusion);
                let rank = known.unwrap_or_else(|| {
                    alike.push(distinct.len());
                    distinct.push((inclusion, Vec::new()));
                    distinct.len() - 1
                });
                distinct[rank].1.push(host.clone());
                ranks.push(rank);
            }
            sequences.push((host, ranks));
        }
        let loaded = distinct.iter().map(|(inclusion, hosts)| self.load(launch, inclusion, hosts));
        let (loaded, outlines): (Vec<_>, Vec<_>) = loaded.collect::<Outcome<_>>()?;

        let mut failed = Vec::new();
        for (host, ranks) in sequences {
            match ranks.iter().map(|rank| Ok((*rank, loaded[*rank].clone()?))).collect::<Result<Vec<_>>>() {
                Ok(lists) => {
                    self.run.stats.of(&host).ok += lists.len() as u64;
                    self.cursors[&host].note_work();
                    self.cursors[&host].include(lists);
                    if let Some(hook) = &self.run.hook {
                        let outlines = ranks.iter().flat_map(|rank| outlines[*rank].clone()).collect();
                        hook.included(&host, &launch.task, outlines);
                    }
                }
                Err(error) => {
                    let no_log = ranks.iter().any(|rank| distinct[*rank].0.no_log);
                    let result = TaskResult { no_log, ..Stop::Failed(error).into() };
                    self.run.shared.reporter.report(&Event::Finished {
                        heading: &launch.heading,
                        host: &host,
                        result: &result,
                    });
                    // Ansible counts this as a failure even where a `rescue` follows.
                    self.run.stats.of(&host).failed += 1;
                    self.fail(launch, &host, &result);
                    failed.push(host);
                }
            }
        }
        Ok(failed)
    }

    /// A missing file fails the hosts that wanted it. A mistake inside one ends the run, as it would have at the start.
    /// Beside the items come all its tasks, whatever the tags select.
    fn load(
        &mut self,
        launch: &Launch,
        inclusion: &Inclusion,
        hosts: &[Name],
    ) -> Outcome<(Result<Items>, Vec<Arc<Task>>)> {
        if hosts.iter().any(|host| self.cursors[host].depth() > INCLUDE_DEPTH_LIMIT) {
            let error =
                Error::new(format!("includes are nested more than {INCLUDE_DEPTH_LIMIT} deep")).at(&launch.task.pos);
            return Err(Fault::failed(
                error.hint("a file or role that includes itself needs a `when` that ends the loop"),
            ));
        }
        let project = self.run.world.project.clone();
        let loaded = Loader::new(&project, (*self.vars).clone()).include(&launch.task, inclusion);
        match loaded.faults.into_iter().next() {
            Some(fault) if fault.status == exit::INVALID => return Err(fault),
            Some(fault) if inclusion.arguments.get("rescuable").and_then(Value::to_bool) == Some(false) => {
                return Err(Fault { status: exit::INVALID, ..fault });
            }
            Some(fault) => return Ok((Err(fault.error), Vec::new())),
            None => {}
        }
        self.vars = Arc::new(loaded.vars);
        self.refresh_role_names();
        self.add_handlers(&loaded.handlers);
        let item = inclusion.item().filter(|_| !inclusion.no_log);
        self.run.shared.reporter.report(&Event::Included { heading: &launch.heading, what: &loaded.what, hosts, item });
        Ok((Ok(loaded.items), loaded.written))
    }
}

pub(crate) fn change_inventory(inventory: &mut Inventory, host: &Name, directive: &Directive) -> Result<()> {
    match directive {
        Directive::AddHost { name, groups, vars } => {
            let all = (!inventory.lists(name)).then_some("all");
            let host = inventory.add_host(name, None);
            inventory.set_host_vars(&host, vars.clone());
            for group in all.into_iter().chain(groups.iter().map(String::as_str)) {
                inventory.join(&host, group);
            }
        }
        Directive::JoinGroup { group, parents } => {
            if !inventory.is_in(host, group) {
                inventory.join(host, group);
            }
            parents.iter().try_for_each(|parent| inventory.add_child(parent, group).map(drop))?;
        }
        _ => {}
    }
    Ok(())
}

/// The variables that `rescue` tasks get.
fn about_failure(launch: &Launch, result: &TaskResult, version: AnsibleVersion) -> Map {
    let task = &launch.task;
    let title = &launch.heading.title;
    let name = title.split_once(" : ").filter(|_| task.context.role.is_some()).map_or(&**title, |(_, name)| name);
    let about = [
        ("name", if task.name.is_some() { name } else { "" }.into()),
        ("action", task.written_action.as_str().into()),
        ("args", Value::from(task.arguments.named.clone()).to_inert()),
        ("when", task.context.accumulated(Keyword::When).into_iter().map(Value::to_inert).collect()),
        ("loop", task.repeat.as_ref().map(|repeat| repeat.terms.to_inert()).into()),
        ("register", register::as_written(task, version)),
        ("tags", Value::list(task.context.tags.iter().map(String::as_str))),
    ];
    let written = |keyword: Keyword| (keyword.name(), task.context.values(keyword).next().map(Value::to_inert).into());
    let about = Keyword::of_tasks().map(written).chain(about);
    [("ansible_failed_task", Value::map(about)), ("ansible_failed_result", result.to_registered(version).into())]
        .into_iter()
        .collect()
}
