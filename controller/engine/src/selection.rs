//! Which hosts a play runs on, in what order and in what batches.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, with_suggestion};
use hostwright_inventory::{Inventory, LoadOptions, Name, VarFiles, split_pattern};
use hostwright_lang::{Error, Result, Scope, Value};
use hostwright_playbook::shard::Shard;
use hostwright_playbook::vars::World;
use hostwright_playbook::{Keyword, Play, Project};
use hostwright_pyregex::{Flags, Regex};

/// The inventory's sources, and `--limit`.
#[derive(Clone)]
pub struct Hosts {
    sources: Vec<String>,
    options: LoadOptions,
    folders: Vec<PathBuf>,
    limit: Option<Vec<String>>,
    playbook_folder: Option<PathBuf>,
}

impl Hosts {
    pub fn load(
        project: Arc<Project>,
        sources: Vec<String>,
        limit: Option<&str>,
        skip_scripts: bool,
    ) -> Outcome<(Self, World)> {
        let config = &project.config;
        config.path(Setting::PlaybookDir).iter().for_each(|folder| project.python.folders.add_playbook(folder));
        let patterns = config.list(Setting::InventoryIgnorePatterns);
        let options = LoadOptions {
            templar: project.templar.clone(),
            extra_vars: project.extra_vars.clone(),
            ignore_extensions: config.list(Setting::InventoryIgnoreExtensions),
            ignore_patterns: patterns
                .iter()
                .map(|text| Ok(Regex::new(text, Flags::default())?))
                .collect::<Result<_>>()?,
            every_source_must_load: config.flag(Setting::AnyUnparsedIsFailed),
            clean_group_names: ["always", "silently"].iter().any(|mode| config.is(Setting::ForceValidGroupNames, mode)),
            skip_scripts,
            trusts_caches: !config.flag(Setting::FlushCache),
            foreign: Some(project.python.for_inventory()),
        };
        let loaded = hostwright_inventory::load(&sources, &options)?;
        if loaded.sources_read == 0 && config.flag(Setting::UnparsedIsFailed) {
            return Err(Fault::failed(Error::new("no inventory could be read, and unparsed_is_failed is on")));
        }
        let limit = limit.filter(|limit| !limit.trim().is_empty()).map(limit_terms).transpose()?;
        let files = VarFiles::new(&loaded.folders, None, project.templar.clone()).with_foreign(options.foreign.clone());
        let hosts = Self { sources, options, folders: loaded.folders, limit, playbook_folder: None };
        let world = World::new(project, loaded.inventory, files);
        if hosts.limit.is_some()
            && !world.inventory().members("all").is_empty()
            && hosts.select(&world, &["all".into()])?.is_empty()
        {
            let only_localhost = hosts.limit.iter().flatten().any(|term| world.inventory().find_host(term).is_some());
            if !only_localhost {
                return Err(Fault::failed(Error::new("--limit leaves no hosts")));
            }
        }
        Ok((hosts, world))
    }

    /// Reads the sources again.
    pub(crate) fn reload(&self) -> Result<Inventory> {
        let afresh = LoadOptions { trusts_caches: false, ..self.options.clone() };
        Ok(hostwright_inventory::load(&self.sources, &afresh)?.inventory)
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    pub fn var_files(&self) -> VarFiles {
        VarFiles::new(&self.folders, self.playbook_folder.as_deref(), self.options.templar.clone())
            .with_foreign(self.options.foreign.clone())
    }

    /// Makes the `group_vars` and `host_vars` beside a playbook count.
    pub fn move_to(&mut self, world: &mut World, folder: &Path) {
        if self.playbook_folder.as_deref() != Some(folder) {
            self.playbook_folder = Some(folder.to_owned());
            world.move_to(folder, self.var_files());
        }
    }

    /// The hosts that a pattern names, within `--limit` and `--shard`.
    pub fn select(&self, world: &World, terms: &[String]) -> Outcome<Vec<Name>> {
        let hosts = matching(world, terms)?;
        let limit = self.limit.as_ref().map(|limit| matching(world, limit)).transpose()?;
        Ok(within(hosts, limit, world.shard.as_deref()))
    }

    pub(crate) fn selector(&self, world: &World, terms: &Arc<[String]>) -> Selector {
        Selector { terms: terms.clone(), limit: self.limit.clone(), shard: world.shard.clone() }
    }

    pub fn of_play(&self, world: &World, play: &Play, scope: &Arc<dyn Scope>) -> Outcome<Vec<Name>> {
        let templar = &world.project.templar;
        let mut hosts = self.select(world, &pattern_of(&world.project, play, scope)?)?;
        let order = play.context.evaluate(Keyword::Order, templar, scope)?.unwrap_or_else(|| "inventory".into());
        Keyword::Order.check(&order).map_err(|error| error.at(&play.pos))?;
        match order.as_str().unwrap_or_default() {
            "reverse_inventory" => hosts.reverse(),
            "sorted" => hosts.sort(),
            "reverse_sorted" => hosts.sort_by(|a, b| b.cmp(a)),
            "shuffle" => fastrand::shuffle(&mut hosts),
            _ => {}
        }
        Ok(hosts)
    }
}

pub(crate) fn pattern_of(project: &Project, play: &Play, scope: &Arc<dyn Scope>) -> Result<Vec<String>> {
    Ok(terms(&project.templar.render(&play.hosts, scope).map_err(|error| error.at(&play.pos))?))
}

fn terms(patterns: &Value) -> Vec<String> {
    patterns
        .as_list()
        .map_or_else(|| split_pattern(&patterns.to_string()), |items| items.iter().flat_map(terms).collect())
}

fn limit_terms(limit: &str) -> Outcome<Vec<String>> {
    let mut terms = Vec::new();
    for term in split_pattern(limit) {
        let Some(file) = term.strip_prefix('@') else {
            terms.push(term);
            continue;
        };
        let source = hostwright_lang::Source::read(Path::new(file), &Default::default()).map_err(Fault::failed)?;
        terms.extend(source.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned));
    }
    Ok(terms)
}

/// [`Hosts::select`] for a pattern that has passed it, in an inventory that has only grown since.
pub(crate) struct Selector {
    terms: Arc<[String]>,
    limit: Option<Vec<String>>,
    shard: Option<Arc<Shard>>,
}

impl Selector {
    pub(crate) fn hosts_in(&self, inventory: &Inventory) -> Vec<Name> {
        let matching = |terms: &[String]| inventory.select(terms).map(|selection| selection.hosts).unwrap_or_default();
        within(matching(&self.terms), self.limit.as_deref().map(matching), self.shard.as_deref())
    }
}

fn within(mut hosts: Vec<Name>, limit: Option<Vec<Name>>, shard: Option<&Shard>) -> Vec<Name> {
    if let Some(limit) = limit {
        let allowed = HashSet::<Name>::from_iter(limit);
        hosts.retain(|host| allowed.contains(host));
    }
    hosts.retain(|host| shard.is_none_or(|shard| shard.holds(host)));
    hosts
}

fn matching(world: &World, terms: &[String]) -> Outcome<Vec<Name>> {
    let (inventory, Project { config, templar, .. }) = (world.inventory(), &*world.project);
    let selection = inventory.select(terms).map_err(Fault::failed)?;
    for term in selection.unmatched {
        let names = inventory.host_names().chain(inventory.groups().map(|(name, _)| name)).map(|name| &**name);
        let error = with_suggestion(
            Error::new(format!("Could not match supplied host pattern, ignoring: {term}")),
            &term,
            names,
        );
        if config.is(Setting::HostPatternMismatch, "error") {
            return Err(Fault::failed(error));
        } else if config.is(Setting::HostPatternMismatch, "warning") {
            (templar.options().warn)(error);
        }
    }
    Ok(selection.hosts)
}

/// A play's name, or else its pattern.
pub fn play_title(project: &Project, play: &Play, scope: &Arc<dyn Scope>) -> String {
    let written = play.name.as_ref().unwrap_or(&play.hosts);
    let title = project.templar.render(written, scope).unwrap_or_else(|_| written.clone());
    title
        .as_list()
        .map_or_else(|| title.to_string(), |items| items.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
}

/// The sizes that `serial` gives for this many hosts. `None` is all of them, however many they are.
pub(crate) fn batch_sizes(
    project: &Project,
    play: &Play,
    scope: &Arc<dyn Scope>,
    hosts: usize,
) -> Result<Vec<Option<usize>>> {
    let serial = play.context.evaluate(Keyword::Serial, &project.templar, scope)?.unwrap_or_else(|| 0i64.into());
    let size = |value: &Value| match value.to_string().trim().strip_suffix('%') {
        Some(percent) => {
            let percent = Keyword::Serial.to_number(&percent.into())? as usize;
            Ok((percent < 100).then(|| (percent * hosts / 100).max(1)))
        }
        None => Ok(Some(Keyword::Serial.to_number(value)? as usize).filter(|count| *count > 0)),
    };
    serial.one_or_many().iter().map(size).collect::<Result<_>>().map_err(|error| error.at(&play.pos))
}

/// Cuts the hosts up. The last size goes on repeating.
pub(crate) fn batches<'h>(sizes: &[Option<usize>], hosts: &'h [Name]) -> Vec<&'h [Name]> {
    let (mut batches, mut rest) = (Vec::new(), hosts);
    while !rest.is_empty() {
        let size = sizes.get(batches.len()).or(sizes.last()).copied().flatten().unwrap_or(usize::MAX);
        let batch;
        (batch, rest) = rest.split_at(size.min(rest.len()));
        batches.push(batch);
    }
    batches
}
