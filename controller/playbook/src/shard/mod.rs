//! `--shard I/N`: one of several runs that divide the hosts between them, and cannot hear from one another.

mod learnable;

use std::str::FromStr;

use hostwright_common::config::Setting;
use hostwright_lang::{Error, Result, Value};
use ring::digest::{SHA256, digest};

use self::learnable::Learnable;
use crate::vars::may_be_variable;
use crate::{Context, Keyword, Playbook, Project, Task, walk};

/// Their meaning spans the play's hosts.
const SPANNING_KEYWORDS: [Keyword; 6] = [
    Keyword::AnyErrorsFatal,
    Keyword::DelegateFacts,
    Keyword::MaxFailPercentage,
    Keyword::RunOnce,
    Keyword::Serial,
    Keyword::Throttle,
];
/// Templates ask a host's variables for these too.
const FUNCTIONS: [&str; 9] = ["dict", "lookup", "namespace", "now", "omit", "q", "query", "range", "undef"];

#[derive(Clone, Debug)]
pub struct Shard {
    /// From 1.
    index: u64,
    count: u64,
    learnable: Learnable,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let (index, count) =
            numbers.filter(|(index, count)| (1..=*count).contains(index)).ok_or("write I/N, with I from 1 to N")?;
        Ok(Self { index, count, learnable: Learnable::default() })
    }
}

pub(crate) fn spans(what: &str) -> Error {
    Error::new(format!("{what} involves hosts of other shards")).hint("run this playbook without --shard")
}

impl Shard {
    /// `None` for the only shard, which is an ordinary run.
    pub fn for_playbooks(
        self,
        playbooks: &[Playbook],
        project: &Project,
        warn: &dyn Fn(&Error),
    ) -> Result<Option<Self>> {
        if self.count == 1 {
            return Ok(None);
        } else if project.config.flag(Setting::AnyErrorsFatal) {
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
        Ok(Some(Self { learnable: Learnable::of(project, &plays), ..self }))
    }

    /// It goes by the name alone, so a host stays in its shard when others come and go.
    pub fn holds(&self, host: &str) -> bool {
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
    pub fn check(task: &Task) -> Result<()> {
        let ends_all =
            |action: &Value| ["end_play", "end_batch"].contains(&&*action.to_string()) || action.has_template();
        let is_spanning = task.spec().spans_hosts || task.meta_action().is_some_and(ends_all);
        let checked = if is_spanning { Err(spans(&task.written_action)) } else { Self::check_keywords(&task.context) };
        checked.map_err(|error| error.at(&task.pos))
    }

    /// Whether a host of another shard may have this variable from its own run, whatever the inventory says.
    pub(crate) fn may_learn(&self, name: &str, is_listed: bool) -> bool {
        let is_fact = name == "ansible_facts" || may_be_variable(name);
        is_fact
            || self.learnable.names.contains(name)
            || (self.learnable.is_open && (is_listed || !FUNCTIONS.contains(&name)))
    }

    /// A value that fails whoever reads it, even with `default`.
    pub fn unknown(what: &str) -> Value {
        Value::Undefined(spans(what))
    }
}
