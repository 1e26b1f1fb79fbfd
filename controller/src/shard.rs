//! `--shard I/N`: one of several runs that divide the hosts between them, and cannot hear from one another.

use std::collections::HashSet;
use std::str::FromStr;
use std::sync::{Arc, PoisonError, RwLock};

use hostwright_lang::{Error, Map, Result, Value};
use ring::digest::{SHA256, digest};

use crate::config::{Config, Setting};
use crate::playbook::{Context, Keyword, Playbook, Task, walk};

/// Their meaning spans the play's hosts.
const SPANNING_KEYWORDS: [Keyword; 6] = [
    Keyword::AnyErrorsFatal,
    Keyword::DelegateFacts,
    Keyword::MaxFailPercentage,
    Keyword::RunOnce,
    Keyword::Serial,
    Keyword::Throttle,
];
const SPANNING_MODULES: [&str; 8] = [
    "add_host",
    "group_by",
    "kubeadm_init",
    "kubeadm_join",
    "kubeadm_upgrade",
    "rke2",
    "talos_bootstrap",
    "talos_config",
];
/// After one of these, a host may have a variable of any name.
const OPEN_MODULES: [&str; 7] =
    ["getent", "include_role", "include_tasks", "include_vars", "load_vars", "package_facts", "service_facts"];
/// Templates ask a host's variables for these too, and no fact has their name.
const NEVER_LEARNT: &str =
    "ansible_host ansible_port ansible_user ansible_connection dict lookup namespace now omit q query range undef";

#[derive(Clone, Debug)]
pub(crate) struct Shard {
    /// From 1.
    index: u64,
    count: u64,
    /// What the playbooks register or set, as far as their text and this shard's own run show.
    learnt: Arc<RwLock<HashSet<String>>>,
    /// They may set more than can be known before they run.
    is_open: bool,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let (index, count) =
            numbers.filter(|(index, count)| (1..=*count).contains(index)).ok_or("write I/N, with I from 1 to N")?;
        Ok(Self { index, count, learnt: Arc::default(), is_open: true })
    }
}

fn spans(what: &str) -> Error {
    Error::new(format!("{what} involves hosts of other shards")).hint("run this playbook without --shard")
}

impl Shard {
    /// `None` for the only shard, which is an ordinary run.
    pub(crate) fn for_playbooks(
        self,
        playbooks: &[Playbook],
        config: &Config,
        warn: &dyn Fn(&Error),
    ) -> Result<Option<Self>> {
        if self.count == 1 {
            return Ok(None);
        } else if config.flag(Setting::AnyErrorsFatal) {
            return Err(spans("the setting `any_errors_fatal`"));
        }
        let (plays, mut tasks) = (Vec::from_iter(playbooks.iter().flat_map(|playbook| &playbook.plays)), Vec::new());
        for play in &plays {
            Self::check_keywords(&play.context).map_err(|error| error.at(&play.pos))?;
            play.sections.iter().for_each(|section| walk(section, &mut |task| tasks.push(task)));
            tasks.extend(play.handlers.iter().flatten());
        }
        tasks.iter().try_for_each(|task| Self::check(task))?;
        if let Some(other) = plays.iter().find(|play| play.hosts != plays[0].hosts) {
            warn(&Error::new("this play does not wait for the earlier ones to finish in other shards").at(&other.pos));
        }
        let names = |task: &Task| {
            let set = Vec::from_iter(task.arguments.named.keys().filter(|_| task.is("set_fact")));
            let is_open = task.module().is_none_or(|module| OPEN_MODULES.contains(&module.short_name()))
                || (task.is("set_fact") && !task.arguments.mappings.is_empty())
                || set.iter().any(|name| name.has_template());
            (!is_open).then(|| Vec::from_iter(set.into_iter().map(Value::to_string).chain(task.register.clone())))
        };
        let known = Vec::from_iter(tasks.iter().map(|task| names(task)));
        let is_open = known.iter().any(Option::is_none);
        let learnt = Arc::new(RwLock::new(known.into_iter().flatten().flatten().collect()));
        Ok(Some(Self { learnt, is_open, ..self }))
    }

    /// It goes by the name alone, so a host stays in its shard when others come and go.
    pub(crate) fn holds(&self, host: &str) -> bool {
        let hash =
            digest(&SHA256, host.as_bytes()).as_ref()[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        hash % self.count + 1 == self.index
    }

    fn check_keywords(context: &Context) -> Result<()> {
        let is_on = |keyword: &&Keyword| {
            let means_something =
                |value: &Value| **keyword == Keyword::MaxFailPercentage || value.to_bool().unwrap_or(value.is_truthy());
            context.values(**keyword).next().is_some_and(means_something)
        };
        SPANNING_KEYWORDS.iter().find(is_on).map_or(Ok(()), |keyword| Err(spans(&format!("`{}`", keyword.name()))))
    }

    /// Also for each task of an include, which is not known until it is reached.
    pub(crate) fn check(task: &Task) -> Result<()> {
        let ends_all =
            |action: &Value| ["end_play", "end_batch"].contains(&&*action.to_string()) || action.has_template();
        let is_spanning = SPANNING_MODULES.iter().any(|name| task.is(name))
            || (task.is("meta") && task.arguments.named.get("action").is_some_and(ends_all));
        let checked = if is_spanning { Err(spans(&task.written_action)) } else { Self::check_keywords(&task.context) };
        checked.map_err(|error| error.at(&task.pos))
    }

    /// A variable of a host in another shard, given what the inventory says. It fails where that run may know better.
    pub(crate) fn foreign_variable(&self, host: &str, name: &str, listed: Option<Value>) -> Option<Value> {
        let may_be_learnt = || name.starts_with("ansible_") || self.is_open;
        let is_unknown = name == "ansible_facts"
            || self.learnt.read().unwrap_or_else(PoisonError::into_inner).contains(name)
            || (listed.is_none() && may_be_learnt() && !NEVER_LEARNT.split(' ').any(|known| known == name));
        if is_unknown { Some(Self::unknown(&format!("`{name}` of {host}"))) } else { listed }
    }

    /// A host of this shard has set these, so the other shards' hosts may have too.
    pub(crate) fn learn(&self, variables: &Map) {
        self.learnt.write().unwrap_or_else(PoisonError::into_inner).extend(variables.keys().map(Value::to_string));
    }

    /// A value that fails whoever reads it, even with `default`.
    pub(crate) fn unknown(what: &str) -> Value {
        Value::Undefined(spans(what))
    }
}
