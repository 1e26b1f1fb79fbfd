//! Makes a result of what a bridged module or action has returned. All of it is data.

use std::sync::Arc;

use hostwright_common::config::Setting;
use hostwright_lang::{Error, Map, Result, Value, json};
use hostwright_playbook::Transport;
use hostwright_playbook::vars::{Update, untagged};
use hostwright_proto::{BridgedResult, Diff, Outcome, detail};

use crate::connection::Connection;
use crate::context::Context;
use crate::result::{Directive, Status, TaskResult};

/// Only an action may ask for these. One that passes a module's result on must not ask by that.
const NOT_FOR_HOSTS: [&str; 4] = ["add_host", "add_group", "ansible_stats", "unreachable"];
/// A host could hide all output by calling it secret.
const MOST_SECRETS: usize = 200;

impl Context<'_> {
    /// What an agent has answered, for any module.
    pub(crate) fn result_of(&self, connection: &Connection, mut outcome: Outcome) -> Result<TaskResult> {
        let is_bridged =
            |detail: &mut hostwright_proto::Detail| matches!(detail.module, Some(detail::Module::Bridged(_)));
        let Some(detail::Module::Bridged(ended)) = outcome.detail.take_if(is_bridged).and_then(|detail| detail.module)
        else {
            return TaskResult::from_outcome(outcome);
        };
        if outcome.failed || ended.rc.is_none() {
            return TaskResult::from_outcome(outcome);
        }
        let mut result = match ended.report.as_deref().map(read_report) {
            Some(Ok(mut values)) => {
                let secrets = values.get("_ansible_new_secrets").map(Value::one_or_many).unwrap_or_default();
                secrets.iter().take(MOST_SECRETS).for_each(|secret| self.screen().hide(&secret.to_string()));
                NOT_FOR_HOSTS.iter().for_each(|name| drop(values.remove(name)));
                self.result_of_values(values, connection.transport()? == Transport::Local)
            }
            unreadable => without_report(&ended, unreadable.and_then(Result::err)),
        };
        result.effects = outcome.effects;
        result.interpreter = Some(ended.interpreter).filter(|interpreter| !interpreter.is_empty());
        Ok(result)
    }

    /// `is_controllers` says that no host had a hand in the values.
    pub fn result_of_values(&self, values: Map, is_controllers: bool) -> TaskResult {
        let always_shown = values.get("_ansible_verbose_always").is_some_and(Value::is_truthy);
        let is_public = |(name, _): &(Value, Value)| !name.to_string().starts_with("_ansible_");
        let mut values: Map = values.into_iter().filter(is_public).collect();
        let has_failed_status = values.get("rc").is_some_and(|rc| !["0", "None"].contains(&rc.to_string().as_str()));
        let mut flag = |name| values.remove(name).map(|flag| flag.is_truthy());
        let (changed, failed, skipped) = (flag("changed"), flag("failed"), flag("skipped"));
        let status = match (failed.unwrap_or(has_failed_status), skipped == Some(true)) {
            (_, true) => Status::Declined,
            (true, false) => Status::Failed,
            (false, false) => Status::Ok,
        };
        let is_verbose = self.config().number(Setting::Verbosity).is_some_and(|level| level > 0);
        let told = [values.remove("warnings"), values.remove("deprecations").filter(|_| is_verbose)];
        let told = told.iter().flatten().flat_map(Value::one_or_many);
        let warnings = told.filter(|warning| warning.is_truthy()).map(words_of).collect();
        ["invocation", "exception"].iter().for_each(|name| drop(values.remove(name)));
        crate::lines::add(&mut values);
        let mut result =
            TaskResult { status, changed: changed == Some(true), warnings, always_shown, ..Default::default() };
        if matches!(self.shows_diff(), Ok(true)) {
            result.diffs =
                values.get("diff").map(Value::one_or_many).unwrap_or_default().iter().flat_map(to_diffs).collect();
        }
        if let Some(Value::Map(facts)) = values.get("ansible_facts") {
            if !is_controllers {
                result.warnings.extend(self.facts_that_lose(facts));
            }
            result
                .directives
                .push(Directive::Learn(None, Update::Returned { facts: Arc::clone(facts), is_controllers }));
        }
        TaskResult { values, ..result }
    }

    /// In Ansible a fact would replace the inventory's variable, or a role's default.
    fn facts_that_lose(&self, facts: &Map) -> Vec<String> {
        let loses = |(name, value): &(&Value, &Value)| self.variables.hides_returned(&name.to_string(), value);
        let warning =
            |(name, _)| format!("a host's fact does not replace the variable '{name}'; read ansible_facts.{name}");
        facts.iter().filter(loses).map(warning).collect()
    }
}

fn read_report(report: &str) -> Result<Map> {
    let read = json::parse(report)?;
    let Value::Map(mut values) = read else { return Err(Error::new("it is no object")) };
    for (name, value) in
        Map::clone(&values).iter().filter(|(name, _)| !matches!(name.as_str(), Some("warnings" | "deprecations")))
    {
        Arc::make_mut(&mut values).insert(name, untagged(value).unwrap_or_else(|| value.clone()));
    }
    Ok(Arc::unwrap_or_clone(values))
}

/// A warning is text, or since 2.19 a record of an event.
fn words_of(warning: &Value) -> String {
    warning.get("event").unwrap_or(warning).get("msg").unwrap_or(warning).to_string()
}

fn without_report(ended: &BridgedResult, unreadable: Option<Error>) -> TaskResult {
    let last_line = |text: &str| text.trim().lines().last().map(|line| line.chars().take(500).collect::<String>());
    let rc = ended.rc();
    let cause = match (unreadable, last_line(&ended.stderr), last_line(&ended.stdout)) {
        (Some(error), ..) => format!("its result cannot be read: {error}"),
        (_, Some(complaint), _) => complaint,
        _ if rc < 0 => format!("it was killed by signal {}", rc.unsigned_abs()),
        (_, _, Some(junk)) => format!("it printed '{junk}', and no JSON object"),
        _ => format!("it printed nothing, and its exit status was {rc}"),
    };
    let mut result = TaskResult::failure(format!("the module gave no result: {cause}"));
    let stdout = format!("{}{}", ended.stdout, ended.report());
    result.values.extend([("module_stdout", stdout), ("module_stderr", ended.stderr.clone())]);
    result.values.insert("rc", rc);
    result
}

fn to_diffs(diff: &Value) -> Vec<Diff> {
    let text = |name| match diff.get(name) {
        None | Some(Value::Null) => String::new(),
        Some(data @ (Value::Map(_) | Value::List(_))) => json::dump(data, Some(4), true).unwrap_or_default() + "\n",
        Some(other) => other.to_string(),
    };
    let mut diffs = Vec::new();
    if diff.get("before").is_some() && diff.get("after").is_some() {
        let (before_header, after_header) = (text("before_header"), text("after_header"));
        diffs.push(Diff { before_header, after_header, before: text("before"), after: text("after"), prepared: None });
    }
    if diff.get("prepared").is_some_and(Value::is_truthy) {
        diffs.push(Diff { prepared: Some(text("prepared")), ..Diff::default() });
    }
    diffs
}
