//! Calls the modules for pinned entries, as the user whom the playbook chose. Any but root gets a process of its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use hostwright_host::stake::Witness;
use hostwright_host::{Context, Intent, Link, Reserved, Stream};
use hostwright_modules::{self as modules, Health};
use hostwright_proto::module_call::Kind;
use hostwright_proto::module_call_result::{Drift, Source};
use hostwright_proto::{Blob, Effect, Entry, ModuleCall, ModuleCallResult, Task, effect};
use prost::Message;

use super::fault;
use super::plan::Step;
use super::store::blobs;
use crate::account;
use crate::history::recorder::Recorder;

pub(crate) const ARGUMENT: &str = "call-module";
/// Stops a playbook's own command. A system tool is left to finish.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// What is wrong with a step, if anything.
pub(super) fn examine(step: &Step) -> Result<Option<Drift>, String> {
    Ok(perform(Kind::Examine, step.entries(), step.path.unwrap_or_default(), None)?.drift)
}

/// What was wrong with a step, if anything. Unless that was withheld, it is now right.
pub(super) fn repair(step: &Step, witness: &Recorder) -> Result<Option<Drift>, String> {
    let result = match step.download() {
        Some(download) => perform(Kind::Handle, [&download], "", Some(witness)),
        None => perform(Kind::Repair, step.entries(), step.path.unwrap_or_default(), Some(witness)),
    };
    Ok(result?.drift)
}

pub(super) fn is_right(step: &Step) -> bool {
    examine(step) == Ok(None)
}

/// Adds the restarts and commands that it has made to `acts`.
pub(super) fn run_handler(entries: &[Entry], acts: &mut Vec<Effect>) -> Result<(), String> {
    for entry in entries {
        let mut result = perform(Kind::Handle, [entry], "", None);
        for _ in 0..entry.retries {
            if result.is_ok() {
                break;
            }
            std::thread::sleep(Duration::from_secs(entry.delay.into()));
            result = perform(Kind::Handle, [entry], "", None);
        }
        acts.extend(result.iter().flat_map(|result| result.acts.clone()));
        if !entry.may_fail {
            result?;
        }
    }
    Ok(())
}

/// The entry as it is pinned, with its claims: one entry, or one for each file of a tree.
pub(super) fn pinned_form(entry: &Entry) -> Result<(Vec<Entry>, Vec<Source>), String> {
    let ModuleCallResult { entries, sources, .. } = perform(Kind::PinnedForm, [entry], "", None)?;
    let complete = |Entry { task, claims, blobs, download, source, .. }| Entry {
        task,
        claims,
        blobs,
        download,
        source,
        secrets: entry.secrets.clone(),
        facts: entry.facts.clone(),
        at_once: entry.at_once,
        playbooks: entry.playbooks.clone(),
        depends_on: entry.depends_on.clone(),
        ..bare(entry, &entry.handlers)
    };
    Ok((entries.into_iter().map(complete).collect(), sources))
}

/// A copy without what can be large.
fn bare(entry: &Entry, handlers: &[hostwright_proto::Handler]) -> Entry {
    let Entry { key, title, environment, user, class, reason, tagged_heal, no_log, .. } = entry;
    Entry {
        key: key.clone(),
        title: title.clone(),
        environment: environment.clone(),
        user: user.clone(),
        handlers: handlers.to_vec(),
        class: *class,
        reason: reason.clone(),
        tagged_heal: *tagged_heal,
        no_log: *no_log,
        ..Entry::default()
    }
}

fn perform<'a>(
    kind: Kind,
    entries: impl IntoIterator<Item = &'a Entry>,
    path: &str,
    witness: Option<&Recorder>,
) -> Result<ModuleCallResult, String> {
    let lean = |entry: &Entry| Entry { task: entry.task.clone(), blobs: entry.blobs.clone(), ..bare(entry, &[]) };
    let call = ModuleCall { kind: kind.into(), entries: entries.into_iter().map(lean).collect(), path: path.into() };
    let result = match call.entries.first().map_or("root", |entry| &entry.user) {
        "root" => carry_out(&call, &Stored { witness, ..Stored::open(&call) }),
        user => in_child(&call, user).unwrap_or_else(|error| failed(error.to_string())),
    };
    match result.error {
        Some(_) if call.entries.iter().any(|entry| entry.no_log) => Err("the cause is hidden by no_log".into()),
        Some(error) => Err(error),
        None => Ok(result),
    }
}

fn failed(error: String) -> ModuleCallResult {
    ModuleCallResult { error: Some(error), ..ModuleCallResult::default() }
}

fn in_child(call: &ModuleCall, user: &str) -> io::Result<ModuleCallResult> {
    let mut command = Command::new(crate::SELF);
    command.arg0("hostwright-agent").args([ARGUMENT, "--", user]).env_clear().envs(account::login_environment(user)?);
    let mut child = command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let sent = child.stdin.take().map(|mut input| input.write_all(&call.encode_to_vec()));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("the process for user {user} failed ({})", output.status)));
    }
    sent.transpose()?;
    Ok(ModuleCallResult::decode(output.stdout.as_slice())?)
}

/// The child's end. It opens the stored content while it is still root.
pub(crate) fn serve(user: &str) -> io::Result<()> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let call = ModuleCall::decode(bytes.as_slice())?;
    let stored = Stored::open(&call);
    account::assume(user)?;
    let _ = std::env::home_dir().map(std::env::set_current_dir);
    io::stdout().write_all(&carry_out(&call, &stored).encode_to_vec())?;
    io::stdout().flush()
}

fn carry_out(call: &ModuleCall, link: &Stored) -> ModuleCallResult {
    let Some(last) = call.entries.last() else { return ModuleCallResult::default() };
    // The same whether the timer, sudo or a shell started this process.
    let login = account::login_environment(&last.user).unwrap_or_default().into_iter();
    let mut environment: BTreeMap<_, _> = login.map(|(name, value)| (name, value.display().to_string())).collect();
    environment.extend(last.environment.clone());
    let intent = if matches!(call.kind(), Kind::Repair | Kind::Handle) { Intent::Apply } else { Intent::Preview };
    let context = Context { intent, diff: false, environment: &environment, link };
    let tasks: Vec<Task> = call.entries.iter().map(|entry| entry.task.clone().unwrap_or_default()).collect();

    let health = match (call.kind(), &tasks[..]) {
        (Kind::PinnedForm, [task]) => return pinned_entries(task, &last.blobs, &context).unwrap_or_else(failed),
        (Kind::Handle, [task]) => {
            let outcome = modules::run(task, &context);
            let error = outcome.failed.then(|| outcome.msg().into());
            let is_act = |one: &Effect| matches!(one.kind(), effect::Kind::Restart | effect::Kind::Opaque);
            return ModuleCallResult {
                error,
                acts: outcome.effects.into_iter().filter(is_act).collect(),
                drift: outcome.changed.then(Drift::default),
                ..ModuleCallResult::default()
            };
        }
        (_, [task]) => modules::reconcile(task, &context),
        _ => modules::reconcile_together(&call.path, &tasks, &context),
    };
    match health {
        Ok(Health::Right) => ModuleCallResult::default(),
        Ok(Health::Drifted { what, withheld, touched }) => {
            let is_folded = call.kind() == Kind::Examine && tasks.len() > 1;
            let idle = if is_folded { modules::idle_among(&call.path, &tasks, &context) } else { Vec::new() };
            let idle = idle.into_iter().map(|index| index as u32).collect();
            ModuleCallResult { drift: Some(Drift { what, withheld, touched, idle }), ..ModuleCallResult::default() }
        }
        Err(error) => failed(error),
    }
}

fn pinned_entries(task: &Task, offered: &[Blob], context: &Context) -> Result<ModuleCallResult, String> {
    let mut result = ModuleCallResult::default();
    for part in modules::pinned_form(task, context).map_err(|failure| failure.msg)? {
        let blobs = match part.content {
            Some(_) if part.download.is_some() => Vec::new(),
            Some((blob, holder)) => {
                let source =
                    |path: std::path::PathBuf| Source { sha256: blob.sha256.clone(), path: path.display().to_string() };
                result.sources.extend(holder.map(source));
                vec![blob]
            }
            None if part.task == *task => offered.to_vec(),
            None => Vec::new(),
        };
        let claims = modules::claims(&part.task, context.environment);
        let (task, download, source) = (Some(part.task), part.download, part.source.unwrap_or_default());
        result.entries.push(Entry { task, claims, blobs, download, source, ..Entry::default() });
    }
    Ok(result)
}

/// Stands in for the controller.
struct Stored<'a> {
    witness: Option<&'a Recorder>,
    files: Vec<(Vec<u8>, File)>,
    deadline: Instant,
}

impl Stored<'_> {
    fn open(call: &ModuleCall) -> Self {
        let named = call.entries.iter().flat_map(|entry| &entry.blobs).filter(|_| call.kind() != Kind::PinnedForm);
        let files = named.filter_map(|blob| Some((blob.sha256.clone(), File::open(blobs::path_of(blob)).ok()?)));
        Self { witness: None, files: files.collect(), deadline: Instant::now() + TIME_LIMIT }
    }
}

impl Link for Stored<'_> {
    fn fetch(&self, blob: &Blob, into: &mut dyn Write) -> io::Result<()> {
        let found = self.files.iter().find(|(hash, _)| *hash == blob.sha256);
        let (_, file) = found.ok_or_else(|| io::Error::other("its pinned content is not stored"))?;
        fault::point("before pinned content is read");
        blobs::copy_verified(file, blob, into)?;
        fault::point("after pinned content is read");
        Ok(())
    }

    fn output(&self, _: Stream, _: &[u8]) {}

    fn reserved(&self) -> Result<Reserved, String> {
        super::reserved::reserved(None)
    }

    fn witness(&self) -> Option<&dyn Witness> {
        Some(self.witness?)
    }

    fn cancelled(&self) -> bool {
        Instant::now() >= self.deadline
    }
}
