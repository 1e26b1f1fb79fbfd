//! The system modules whose arguments need more than binding: a null with a meaning, or a rule of one series.

use hostwright_catalog::{Bound, coerce};
use hostwright_engine::{Action, Context, Execution, Request, TaskResult};
use hostwright_lang::{AnsibleVersion, Error, Map, Result, Value};
use hostwright_proto::{self as proto, task};

/// A prompt with one of these words asks for a secret.
const SECRET_WORDS: [&str; 5] = ["passw", "passphrase", "passcode", "secret", "token"];

fn has_older_rules(context: &Context) -> bool {
    context.templar().options().version <= AnsibleVersion::V2_19
}

pub(crate) struct Expect;

impl Action for Expect {
    fn adjust(&self, context: &Context, arguments: &Map) -> Option<Map> {
        let mut adjusted = arguments.clone();
        if arguments.get("timeout").is_some_and(Value::is_null) {
            adjusted.insert("timeout", -1);
        }
        let Some(Ok(responses)) = arguments.get("responses").map(coerce::mapping) else { return Some(adjusted) };
        let mut typed = Map::new();
        for (prompt, answers) in responses.iter() {
            // `[Pp]assword` has the word too.
            let words = prompt.to_string().to_lowercase().replace(['[', ']'], "");
            let is_secret = SECRET_WORDS.iter().any(|word| words.contains(word));
            let text = |answer: &Value| {
                let text = answer.to_string();
                // "Change the password?" is answered by a word that is everywhere.
                if is_secret && answer.to_bool().is_none() && !text.trim().is_empty() {
                    context.screen().hide(text.trim_end_matches('\n'));
                }
                Value::from(text)
            };
            let texts = answers.as_list().map(|list| Value::from(Vec::from_iter(list.iter().map(text))));
            typed.insert(prompt.clone(), texts.unwrap_or_else(|| text(answers)));
        }
        adjusted.insert("responses", typed);
        Some(adjusted)
    }
}

pub(crate) struct MountFacts;

impl Action for MountFacts {
    fn adjust(&self, _: &Context, arguments: &Map) -> Option<Map> {
        if !arguments.get("mount_binary")?.is_null() {
            return None;
        }
        let mut adjusted = arguments.clone();
        adjusted.insert("mount_binary", "");
        Some(adjusted)
    }
}

pub(crate) struct Deb822Repository;

impl Action for Deb822Repository {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        let mut repository: proto::Deb822Repository = bound.typed()?;
        // An older agent would refuse the field, so it is sent only where it matters.
        let is_slug = repository.name().chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        if has_older_rules(context) && !is_slug {
            repository.always_slug = Some(true);
        }
        Ok(Some(Request::plain(proto::Task { module: Some(task::Module::Deb822Repository(repository)) })))
    }
}

pub(crate) struct User;

impl Action for User {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        let appends = bound.values.get("append").and_then(Value::to_bool) == Some(true);
        let has_groups = bound.values.contains_key("groups") || bound.nulls.iter().any(|name| name == "groups");
        if appends && !has_groups && !has_older_rules(context) {
            return Err(Error::new("user needs groups with append=true"));
        }
        Ok(Some(Request::plain(bound.task()?)))
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            let Some(request) = self.prepare(context, bound)? else { return Ok(TaskResult::default()) };
            let mut result = context.run(request).await?;
            // Earlier series return the groups that were asked for, and not those that the user has.
            if has_older_rules(context)
                && result.values.remove("groups").is_some()
                && let Some(given) = bound.typed::<proto::User>()?.groups
            {
                result.values.insert("groups", given.items.join(","));
            }
            Ok(result)
        })
    }
}
