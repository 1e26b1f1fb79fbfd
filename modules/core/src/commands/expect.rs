//! `expect`: a playbook's own program, with answers to its prompts.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::terminal::{Heard, Terminal};
use hostwright_host::{Context, Intent, Stream, expand, wait};
use hostwright_ostext::{from_bytes, to_bytes, to_path};
use hostwright_proto as proto;
use hostwright_pyregex::{Flags, Regex};
use jiff::ZonedDateTime;
use serde_json::Value;

use super::Guard;
use crate::driver::healing::{CommandLine, Healing};
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;
use crate::value::from_value;

const OUTPUT_LIMIT: usize = 64 << 20;
/// How far back a prompt may begin. Searching all of a long output at each read would take ever longer.
const WINDOW: usize = 16 << 10;
/// A program that asks for a password often drops what was typed before it has turned the echo off.
const BEFORE_ANSWERING: Duration = Duration::from_millis(50);
/// How long the terminal of a program that has ended may stay silent, when something it left behind holds it open.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Dialogue {
    argv: Vec<String>,
    folder: Option<PathBuf>,
    prompts: Vec<Prompt>,
}

struct Prompt {
    pattern: Regex,
    answers: Vec<String>,
    /// Its one answer serves every time.
    repeats: bool,
}

impl ActModule for proto::Expect {
    type Prepared = Dialogue;
    type Returns = proto::ExpectResult;

    fn prepare(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<Option<Dialogue>> {
        if context.intent == Intent::Preview {
            // As in Ansible it is skipped, whatever its guards say. They only tell whether the plan has its effect.
            report.skip("remote module (expect) does not support check mode");
            return Ok(stopping_guard(self, context).is_none().then(Dialogue::default));
        }
        let dialogue = Dialogue { argv: words(self.command()), folder: folder(self, context), prompts: prompts(self)? };
        if dialogue.argv.is_empty() {
            report.returns.rc = Some(256);
            refuse!("no command given");
        }
        if let Some(folder) = dialogue.folder.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Failure::lacks_folder(
                folder,
                format!("chdir must be a folder, and {} is not", folder.display()),
            ));
        }
        let Some(guard) = stopping_guard(self, context) else { return Ok(Some(dialogue)) };
        let stdout = Some(format!("skipped, since {}", guard.finding("")));
        report.returns = proto::ExpectResult { cmd: self.command.clone(), rc: Some(0), stdout, ..Default::default() };
        Ok(None)
    }

    fn forecast(&self, _: &Dialogue, _: &Context, _: &mut Report<Self::Returns>) -> Result<Forecast> {
        Ok(Forecast::Unknown)
    }

    fn run(&self, dialogue: &Dialogue, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        let Some((name, args)) = dialogue.argv.split_first() else { refuse!("no command given") };
        let start = ZonedDateTime::now();
        let terminal =
            Terminal::start(name, args, dialogue.folder.as_deref(), self.echo(), door).cannot("run", name)?;
        let patience = self.timeout.filter(|seconds| *seconds >= 0).map(wait::seconds);
        let (output, status) = converse(terminal, &dialogue.prompts, patience, door)?;
        let [start, end, delta] = times(&start, &ZonedDateTime::now()).map(Some);
        let stdout = Some(from_bytes(&output).trim_end_matches(['\r', '\n']).into());
        let rc = status.and_then(|status| status.code());
        report.returns = proto::ExpectResult { cmd: self.command.clone(), rc, stdout, start, end, delta };
        Ok(match (rc, status.and_then(|status| status.signal())) {
            (Some(rc), _) => Ending::of_exit_status(rc),
            (None, Some(signal)) => Ending::Failed(format!("the command was ended by signal {signal}").into()),
            (None, None) => Ending::Failed("command exceeded timeout".into()),
        })
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        let (chdir, creates, removes) = (self.chdir.clone(), self.creates.clone(), self.removes.clone());
        super::locks(&Some(proto::CommandOptions { chdir, creates, removes, ..Default::default() }), context)
    }

    fn may_be_look(&self, is_preview: bool) -> bool {
        is_preview || !self.creates().is_empty() || !self.removes().is_empty()
    }

    fn command_line(&self) -> Option<CommandLine<'_>> {
        Some(CommandLine { text: self.command(), argv: &[], is_script: false, creates: self.creates.as_deref() })
    }
}

/// A result's `start`, `end` and `delta`.
fn times(start: &ZonedDateTime, end: &ZonedDateTime) -> [String; 3] {
    let shown = |time: &ZonedDateTime| time.strftime("%Y-%m-%d %H:%M:%S.%6f").to_string();
    let taken = end.duration_since(start).unsigned_abs();
    let (seconds, micros) = (taken.as_secs(), taken.subsec_micros());
    [shown(start), shown(end), format!("{}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)]
}

fn folder(task: &proto::Expect, context: &Context) -> Option<PathBuf> {
    (!task.chdir().is_empty()).then(|| expand::path(task.chdir(), context.environment))
}

/// Unlike those of `command`, its paths are not patterns.
fn stopping_guard(task: &proto::Expect, context: &Context) -> Option<Guard> {
    let given = |path: &str| (!path.is_empty()).then(|| expand::text(path, context.environment));
    let folder = folder(task, context);
    let exists = |path: &String| folder.as_deref().unwrap_or(Path::new(".")).join(to_path(path)).exists();
    let made = given(task.creates()).filter(exists).map(Guard::Creates);
    made.or_else(|| given(task.removes()).filter(|path| !exists(path)).map(Guard::Removes))
}

/// Not quite a shell's words: between quotes of either kind a backslash is itself, and a quote need not be closed.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            '\'' | '"' => word.get_or_insert_default().extend(characters.by_ref().take_while(|own| *own != character)),
            _ if character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

/// The controller has made text of each answer.
fn prompts(task: &proto::Expect) -> Result<Vec<Prompt>> {
    let line = |answer: &Value| format!("{}\n", answer.as_str().unwrap_or_default().trim_end_matches('\n'));
    let mut prompts = Vec::new();
    for entry in task.responses.iter().flat_map(|responses| &responses.entries) {
        let pattern = Regex::new(&entry.key, Flags { dot_all: true, ..Flags::default() })?;
        prompts.push(match entry.value.as_ref().map(from_value).unwrap_or_default() {
            Value::Array(answers) => Prompt { pattern, answers: answers.iter().map(line).collect(), repeats: false },
            answer => Prompt { pattern, answers: vec![line(&answer)], repeats: true },
        });
    }
    Ok(prompts)
}

/// The index of the prompt that begins first, and where it ends.
fn first_prompt(prompts: &[Prompt], output: &[u8]) -> Result<Option<(usize, usize)>> {
    let text = from_bytes(output);
    let mut found = Vec::new();
    for (index, prompt) in prompts.iter().enumerate() {
        found.extend(prompt.pattern.search(&text)?.map(|place| (place.start(), index, place.end())));
    }
    Ok(found.into_iter().min().map(|(_, index, end)| (index, to_bytes(&text[..end]).len())))
}

/// All that the program printed, and how it ended. That is `None` if it outlasted the patience.
fn converse(
    mut terminal: Terminal,
    prompts: &[Prompt],
    patience: Option<Duration>,
    context: &Context,
) -> Result<(Vec<u8>, Option<ExitStatus>)> {
    let (mut output, mut answered_up_to) = (Vec::new(), 0);
    let mut times_asked = vec![0; prompts.len()];
    let (mut last_prompt, mut last_output) = (Instant::now(), Instant::now());
    loop {
        // Before the read, so that the last words of a program that has ended are not missed.
        let status = terminal.status().cannot("wait for", "the command")?;
        match terminal.listen().cannot("read", "the terminal")? {
            Heard::Output(bytes) => {
                context.link.output(Stream::Stdout, &bytes);
                output.extend(bytes);
                last_output = Instant::now();
            }
            Heard::Closed if status.is_some() => return Ok((output, status)),
            Heard::Nothing if status.is_some() && last_output.elapsed() >= LINGER => return Ok((output, status)),
            Heard::Closed | Heard::Nothing => {}
        }
        if context.link.cancelled() {
            refuse!("the task was cancelled, or its timeout passed");
        }
        if output.len() > OUTPUT_LIMIT {
            refuse!("the command printed more than 64 MiB");
        }
        let from = answered_up_to.max(output.len().saturating_sub(WINDOW));
        if let Some((index, end)) = first_prompt(prompts, &output[from..])? {
            let Prompt { pattern, answers, repeats } = &prompts[index];
            let Some(answer) = answers.get(if *repeats { 0 } else { times_asked[index] }) else {
                refuse!("No remaining responses for '{}'", pattern.as_str());
            };
            wait::sleep(BEFORE_ANSWERING, context)?;
            terminal.type_in(&to_bytes(answer));
            times_asked[index] += 1;
            answered_up_to = from + end;
            // A pattern that matches no text would otherwise put the timeout off for ever.
            if end > 0 {
                last_prompt = Instant::now();
            }
        }
        if patience.is_some_and(|patience| last_prompt.elapsed() >= patience) {
            return Ok((output, status));
        }
    }
}

#[cfg(test)]
mod tests {
    use proto::detail::Module as Detail;
    use serde_json::json;

    use super::*;
    use crate::testing::Bench;
    use crate::value::to_map;

    fn expect(bench: &Bench, command: &str, responses: Value, timeout: i64) -> (proto::Outcome, proto::ExpectResult) {
        let task = proto::Expect {
            command: Some(command.into()),
            responses: Some(to_map(responses.as_object().unwrap().clone())),
            chdir: bench.arg(""),
            timeout: Some(timeout),
            ..Default::default()
        };
        let outcome = bench.run(&proto::task::Module::Expect(task), Intent::Apply);
        let Some(Detail::Expect(result)) = outcome.detail.clone().unwrap().module else { panic!("{outcome:?}") };
        (outcome, result)
    }

    #[test]
    fn a_timeout_and_a_cancellation_end_the_whole_process_group() {
        let holder = r#"sh -c 'trap "" HUP; exec 9>lock; flock 9; sleep 600 & printf ready; wait'"#;
        for (cancel_after, timeout, msg) in [(None, 1, "exceeded timeout"), (Some("ready"), -1, "cancelled")] {
            let mut bench = Bench::new();
            bench.cancel_after = cancel_after;
            let (outcome, result) = expect(&bench, holder, json!({}), timeout);
            assert!(outcome.failed && outcome.msg().contains(msg) && result.rc.is_none(), "{outcome:?}");
            bench.cancel_after = None;
            assert_eq!(expect(&bench, "flock -w 60 lock true", json!({}), 90).1.rc, Some(0));
        }
    }

    #[test]
    fn neither_a_daemon_nor_an_empty_pattern_holds_the_task_up() {
        let bench = Bench::new();
        let (_, daemon) = expect(&bench, r#"sh -c 'trap "" HUP; sleep 600 & echo $!'"#, json!({}), -1);
        assert_eq!(expect(&bench, &format!("sh -c 'kill {}'", daemon.stdout()), json!({}), 60).1.rc, Some(0));
        assert_eq!(expect(&bench, "sleep 600", json!({"": "y"}), 1).0.msg(), "command exceeded timeout");
    }

    #[test]
    fn finds_a_prompt_after_long_output_that_is_not_all_text() {
        let script = r#"sh -c 'seq 50000; printf "\377 é? "; read a; printf "é? "; read b; echo "[$a $b]"'"#;
        let (_, result) = expect(&Bench::new(), script, json!({r"é\? $": ["one", "two"]}), 60);
        assert!(result.stdout().ends_with("é? [one two]"), "{:?}", result.stdout().lines().last());
    }
}
