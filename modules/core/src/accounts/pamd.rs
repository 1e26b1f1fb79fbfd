//! `pamd`.

use std::fmt;

use hostwright_host::claim::Claim;
use hostwright_host::config_file::file_name;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change;
use hostwright_host::text_file::TextFile;
use hostwright_host::{Context, Environment, expand, text};
use hostwright_proto as proto;
use proto::pamd::{State, Type};

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const CONTROLS: [&str; 7] = ["required", "requisite", "sufficient", "optional", "include", "substack", "definitive"];
const OUTCOMES: &str = "success open_err symbol_err service_err system_err buf_err perm_denied auth_err \
    cred_insufficient authinfo_unavail user_unknown maxtries new_authtok_reqd acct_expired session_err cred_unavail \
    cred_expired cred_err no_module_data conv_err authtok_err authtok_recover_err authtok_lock_busy \
    authtok_disable_aging try_again ignore abort authtok_expired module_unknown bad_item conv_again incomplete default";
const ACTIONS: [&str; 6] = ["ignore", "bad", "die", "ok", "done", "reset"];

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rule {
    kind: String,
    control: String,
    module: String,
    arguments: Vec<String>,
    /// From its `#` on.
    comment: String,
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let (rule, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        let mut words = words(&rule.replace("\\\n", " ")).into_iter();
        let (kind, control, module) = (words.next()?, control(&words.next()?), words.next()?);
        Some(Self { kind, control, module, arguments: words.collect(), comment: comment.trim_end().into() })
    }

    fn head(&self) -> [&str; 3] {
        [&self.kind, &self.control, &self.module]
    }

    /// A control that PAM does not know fails every login.
    fn checked(self) -> Result<Self> {
        let is_step = |step: &str| {
            let (outcome, action) = step.split_once('=').unwrap_or_default();
            OUTCOMES.split(' ').any(|known| known == outcome)
                && (ACTIONS.contains(&action) || action.parse::<u16>().is_ok())
        };
        let steps = self.control.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if !steps.map_or(CONTROLS.contains(&self.control.as_str()), |steps| steps.split(' ').all(is_step)) {
            refuse!("'{}' is not a control that PAM knows", self.control);
        }
        if self.module.is_empty() || self.module.contains(char::is_whitespace) {
            refuse!("the path of a module is one word");
        }
        Ok(self)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:<10} {} {}", self.kind, self.control, self.module)?;
        self.arguments
            .iter()
            .chain([&self.comment])
            .filter(|word| !word.is_empty())
            .try_for_each(|word| write!(f, " {word}"))?;
        writeln!(f)
    }
}

/// What is in square brackets is one word.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match words.last_mut().filter(|last| last.starts_with('[') && !last.ends_with(']')) {
            Some(last) => last.extend([" ", word]),
            None => words.push(word.into()),
        }
    }
    words
}

/// With no needless spaces.
fn control(written: &str) -> String {
    let spaced = written.split_whitespace().collect::<Vec<_>>().join(" ");
    spaced.replace(" =", "=").replace("= ", "=").replace("[ ", "[").replace(" ]", "]")
}

fn kind(kind: Type) -> String {
    kind.as_str_name().trim_start_matches("TYPE_").replace("QUIET_", "-").to_lowercase()
}

impl StateModule for proto::Pamd {
    type Observed = TextFile;
    type Change = Change;
    type Returns = proto::PamdResult;

    fn observe(&self, context: &Context) -> Result<TextFile> {
        file_name("name", self.name())?;
        TextFile::observe(&path(self), true, Wanted::default(), context)
    }

    fn decide(&self, file: &TextFile, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let Some(content) = &file.content else {
            return Err(Failure::lacks_file(path(self), format!("{} does not exist", path(self))));
        };
        let mut count = 0;
        let new = text::as_unix(&text::decode(content), |old| edit(self, old, &mut count))?;
        report.returns = proto::PamdResult { change_count: Some(count), backupdest: Some(String::new()) };
        file.rewrite(text::encode(&new), self.backup(), None)
    }

    fn effects(&self, change: &Change, _: &TextFile, context: &Context) -> Vec<Effect> {
        let removed = (self.state() == State::Absent).then(|| self.module_path().into());
        vec![change.effect(context).deleting_key(removed)]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        report.returns.backupdest = Some(change.apply(door)?.unwrap_or_default());
        Ok(())
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let part = match self.state() {
            State::Before | State::After => self.new_module_path().into(),
            State::ArgsPresent | State::ArgsAbsent => {
                arguments(self).unwrap_or_default().iter().map(|word| name(word)).collect::<Vec<_>>().join(" ")
            }
            _ => String::new(),
        };
        let key = format!("{} {} {} {part}", kind(self.r#type()), control(self.control()), self.module_path());
        vec![Claim::FileKey(proto::FileKey {
            path: expand::claimed_through_link(&path(self), environment),
            key: key.trim_end().into(),
        })]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Pamd {
    fn healing(&self) -> Healing {
        Healing::Guarded("PAM")
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        let edited = content.map(|content| text::as_unix(&text::decode(content), |old| edit(self, old, &mut 0)));
        Some(edited.transpose().map(|edited| edited.as_deref().map(text::encode)))
    }
}

fn path(task: &proto::Pamd) -> String {
    format!("{}/{}", task.path(), task.name())
}

fn arguments(task: &proto::Pamd) -> Option<Vec<String>> {
    Some(task.module_arguments.as_ref()?.items.iter().flat_map(|item| words(item)).collect())
}

/// An argument without its value.
fn name(argument: &str) -> &str {
    argument.split('=').next().unwrap_or(argument)
}

fn edit(task: &proto::Pamd, old: &str, count: &mut i64) -> Result<String> {
    // A rule may go on after a backslash.
    let mut lines: Vec<String> = Vec::new();
    for line in old.split_inclusive('\n') {
        match lines.last_mut().filter(|last| last.ends_with("\\\n") && !last.contains('#')) {
            Some(last) => last.push_str(line),
            None => lines.push(line.into()),
        }
    }
    let rules: Vec<_> = lines.iter().map(|line| Rule::parse(line)).collect();
    let (sought_kind, sought_control, given) = (kind(task.r#type()), control(task.control()), arguments(task));
    for (index, rule) in rules.iter().enumerate() {
        let Some(rule) =
            rule.as_ref().filter(|rule| rule.head() == [&sought_kind, &sought_control, task.module_path()])
        else {
            continue;
        };
        let mut new = rule.clone();
        let own = given.clone().unwrap_or_default();
        match task.state() {
            State::ArgsAbsent => new.arguments.retain(|argument| !own.contains(argument)),
            State::ArgsPresent => {
                for argument in own.iter().filter(|argument| !rule.arguments.contains(argument)) {
                    let is_rival = |other: &&mut String| {
                        other.contains('=') && argument.contains('=') && name(other) == name(argument)
                    };
                    match new.arguments.iter_mut().find(is_rival) {
                        Some(other) => other.clone_from(argument),
                        None => new.arguments.push(argument.clone()),
                    }
                }
            }
            _ => {
                new.kind = task.new_type.map_or(new.kind, |_| kind(task.new_type()));
                new.control = task.new_control.as_deref().map_or(new.control, control);
                new.module = task.new_module_path.clone().unwrap_or(new.module);
                new.arguments = given.clone().unwrap_or(new.arguments);
            }
        }
        let is_there = |beside: Option<&Rule>| beside.is_some_and(|beside| beside.head() == new.head());
        let added = || Rule { arguments: own.clone(), comment: String::new(), ..new.clone() }.checked();
        lines[index] = match task.state() {
            State::Absent => String::new(),
            State::Before if is_there(rules[..index].iter().flatten().next_back()) => continue,
            State::After if is_there(rules[index + 1..].iter().flatten().next()) => continue,
            State::Before => format!("{}{}", added()?, lines[index]),
            State::After => format!("{}\n{}", text::unended(&lines[index]), added()?),
            _ if new == *rule => continue,
            _ => new.clone().checked()?.to_string(),
        };
        *count += 1;
    }
    Ok(lines.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewrites_only_the_matching_rule() {
        let task = proto::Pamd {
            r#type: Some(Type::Auth.into()),
            control: Some("[success=1 default=ignore]".into()),
            module_path: Some("a.so".into()),
            state: Some(State::ArgsPresent.into()),
            module_arguments: Some(proto::TextList { items: vec!["n=2 plain".into()] }),
            ..Default::default()
        };
        let others = "#auth [success=1 default=ignore] a.so\nauth\trequired  a.so\n@include x\n";
        let old = format!("{others}auth [ success=1  default=ignore ] a.so n=1 \\\n [q=a b] # why");
        let new = format!("{others}auth       [success=1 default=ignore] a.so n=2 [q=a b] plain # why\n");
        assert_eq!(edit(&task, &old, &mut 0).unwrap(), new);
        assert_eq!(edit(&task, &new, &mut 0).unwrap(), new);
        let misspelt = proto::Pamd { state: None, new_control: Some("[sucess=ok]".into()), ..task };
        assert!(edit(&misspelt, &old, &mut 0).is_err());
    }
}
