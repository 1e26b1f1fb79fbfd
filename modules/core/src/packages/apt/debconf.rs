//! `debconf`.

use std::collections::{BTreeMap, BTreeSet};

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::one_line;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::step::spelt;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::debconf::Type;
use proto::value::Kind;
use serde_json::json;

use super::state::fields;
use super::tools;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::system::read_or_empty;
use crate::value::{to_map, to_value};

/// What `debconf-show` has in place of a password.
const OMITTED: &str = "(password omitted)";

pub struct Observed {
    /// The package's answers, as they may be shown.
    answers: BTreeMap<String, String>,
    /// What the task's value is to be compared with.
    current: Option<String>,
    /// Earlier series return the choices of a `multiselect` as a list.
    lists_choices: bool,
}

pub struct Change {
    shown_before: String,
    shown_after: String,
}

impl StateModule for proto::Debconf {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::DebconfResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        if [self.name(), self.question()].iter().any(|word| word.contains(char::is_whitespace)) {
            refuse!("name and question are one word each");
        }
        let shown = Program::tool("debconf-show", context)?.args(["--", self.name()]).check()?.stdout;
        let rows = || shown.lines().filter_map(|line| line.split_once(':'));
        let answers: BTreeMap<String, String> =
            rows().map(|(name, value)| (name.trim_start_matches(['*', ' ']).into(), value.trim().into())).collect();
        let current = match self.vtype() {
            Type::Seen => Some(rows().any(|(name, _)| name.strip_prefix("* ") == Some(self.question())).to_string()),
            Type::Password => {
                let passwords = read_or_empty("/var/cache/debconf/passwords.dat")?;
                let mut records = passwords.split("\n\n").map(|record| fields(record, ["Name", "Value"]));
                records.find(|[name, _]| *name == self.question()).map(|[_, value]| value.into())
            }
            _ => answers.get(self.question()).cloned(),
        };
        Ok(Observed { answers, current, lists_choices: context.link.is_before_2_22() })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let map = |answers: BTreeMap<String, String>| {
            Some(to_map(answers.into_iter().map(|(name, value)| (name, value.into()))))
        };
        let wanted = answer(self)?;
        let choices = |text: &str| text.split(',').map(|choice| choice.trim().to_owned()).collect::<BTreeSet<_>>();
        let is_right = |current: &String| match self.vtype() {
            Type::Multiselect => choices(current) == choices(&wanted),
            Type::Boolean => current.eq_ignore_ascii_case(&wanted),
            _ => current == wanted.trim(),
        };
        report.msg = Some(String::new());
        if self.question.is_none() || seen.current.as_ref().is_some_and(is_right) {
            report.returns.current = map(seen.answers.clone());
            return Ok(Vec::new());
        }
        let mut previous = seen.answers.clone();
        let shown_before = previous.entry(self.question().into()).or_default().clone();
        let shown_after = if self.vtype() == Type::Password { OMITTED.into() } else { wanted };
        let current = match self.vtype() {
            Type::Multiselect if seen.lists_choices => shown_after.split(',').map(str::trim).collect(),
            _ => shown_after.as_str().into(),
        };
        report.returns.current = Some(to_map([(self.question().into(), current)]));
        report.returns.previous = map(previous);
        Ok(vec![Change { shown_before, shown_after }])
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let Change { shown_before, shown_after } = change;
        let [before, after] = [shown_before, shown_after].map(|value| format!("{}: {value}\n", self.question()));
        let effect = Effect::update(resource("debconf question", self.question()));
        let effect = if self.vtype() == Type::Password {
            effect.irreversible()
        } else {
            effect.changing("value", shown_before, shown_after)
        };
        let effect = effect.because(format!("{} has another answer", self.question()));
        vec![effect.shown_as(proto::Diff { before, after, ..Default::default() })]
    }

    fn apply(&self, _: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        tools::wait_for_dpkg(door)?;
        let kind = spelt(self.vtype().as_str_name());
        let line = format!("{} {} {kind} {}\n", self.name(), self.question(), answer(self)?);
        Program::tool("debconf-set-selections", door)?.args(self.unseen().then_some("-u")).input(line).check().map(drop)
    }

    fn describe(&self, _: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.changed() && !context.diff {
            report.returned_diff = Some(to_value(json!({})));
        }
    }

    /// debconf fails while a package's script has its database open.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let kind = if self.vtype() == Type::Seen { "debconf flag" } else { "debconf question" };
        self.question.iter().map(|question| resource(kind, question)).collect()
    }
}

impl Healable for proto::Debconf {
    fn healing(&self) -> Healing {
        match self.vtype() {
            _ if self.question.is_none() => Healing::Reads,
            Type::Password => Healing::Uncovered("a package forgets a password once it has used it"),
            _ => Healing::Repaired,
        }
    }
}

fn answer(task: &proto::Debconf) -> Result<String> {
    fn text(value: &proto::Value) -> Result<String> {
        Ok(match &value.kind {
            None => String::new(),
            Some(Kind::Text(text) | Kind::LongInteger(text)) => text.clone(),
            Some(Kind::Boolean(on)) => if *on { "True" } else { "False" }.into(),
            Some(Kind::Integer(number)) => number.to_string(),
            Some(Kind::Float(number)) => format!("{number:?}"),
            Some(Kind::List(list)) => list.items.iter().map(text).collect::<Result<Vec<_>>>()?.join(", "),
            Some(Kind::Map(_)) => refuse!("value cannot be a mapping"),
        })
    }
    let text = text(&task.value.clone().unwrap_or_default())?;
    one_line("value", &text)?;
    Ok(if matches!(task.vtype(), Type::Boolean | Type::Seen) { text.to_lowercase() } else { text })
}
