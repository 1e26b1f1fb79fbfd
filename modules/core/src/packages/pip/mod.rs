//! `pip`. A task that `pip list` and `pip check` show to be done runs nothing more. For the rest only pip knows: a
//! preview asks it with `--dry-run`, and a real run goes by what it then says that it did.

mod dependencies;
mod requirement;

use std::path::PathBuf;

use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Kind, Likelihood};
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::{self, Program};
use hostwright_host::step::spelt;
use hostwright_host::{Context, Environment, Intent, expand, words};
use hostwright_proto as proto;
use proto::pip::State;
use requirement::Installed;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

/// With one of these, a package that is there already may still be installed.
const REINSTALLING: [&str; 9] = [
    "--upgrade",
    "--force-reinstall",
    "--ignore-installed",
    "--target",
    "--prefix",
    "--root",
    "--requirement",
    "--constraint",
    "--editable",
];
const REINSTALLING_LETTERS: [char; 6] = ['U', 'I', 't', 'r', 'c', 'e'];

#[derive(Default)]
pub struct Observed {
    /// The command that makes the virtual environment, if that is missing.
    make: Option<Vec<String>>,
    command: Vec<String>,
    /// `None` if there is no pip yet.
    installed: Option<Installed>,
    /// A dry run found nothing to do.
    is_idle: bool,
    /// The named packages are there, and something that they need is not.
    lacks_dependencies: bool,
    /// Only the healer carries out what it has previewed, and it never changes a version.
    keeps_versions: bool,
}

pub enum Change {
    MakeEnvironment(Vec<String>),
    /// `constraints` are lines that hold packages at their versions.
    Run {
        command: Vec<String>,
        /// What was there before.
        installed: Option<Installed>,
        constraints: String,
    },
}

impl StateModule for proto::Pip {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::PipResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        if let Some(file) = &self.requirements {
            let file = expand::path(file, context.environment);
            foresight::note_content(&folder(self, context).unwrap_or_default().join(file), context);
        }
        let environment = environment(self, context);
        let pip = pip(self, environment.as_ref(), context);
        let mut seen = Observed { command: [pip.clone(), arguments(self)?].concat(), ..Observed::default() };
        if let Some(environment) = environment.filter(|path| !path.join("bin/activate").exists()) {
            return Ok(Observed { make: Some(maker(self, environment, context)?), ..seen });
        }
        let ask = |words: &[String]| -> Result<Program> {
            Ok(start(self, words, context)?.env("PYTHONDONTWRITEBYTECODE", "1").env("PIP_NO_CACHE_DIR", "1"))
        };
        let listed = ask(&pip)?.args(["list", "--format=freeze"]).check();
        let versions = |listed: String| {
            let pairs = listed.lines().filter_map(|line| line.split_once("=="));
            pairs.map(|(name, version)| (requirement::normal_name(name), version.into())).collect()
        };
        seen.installed = listed.ok().map(|listed| versions(listed.stdout));
        seen.keeps_versions = context.intent == Intent::Preview;
        let wants_dependencies = !self.extra_args().split_whitespace().any(|word| word.starts_with("--no-dep"));
        if self.state() != State::Absent && wants_dependencies && is_satisfied(self, &seen)? {
            let plain = names(self)?.iter().filter_map(|name| Some(requirement::plain(name)?.0)).collect();
            seen.lacks_dependencies = dependencies::are_broken(plain, |words| ask(&pip)?.args(words).run())?;
        }
        if context.intent == Intent::Preview
            && self.state() != State::Absent
            && seen.installed.is_some()
            && !is_satisfied(self, &seen)?
            && !is_certain(self, &seen)?
        {
            // Before 22.2 pip has no dry run, and the preview assumes a change.
            seen.is_idle =
                ask(&seen.command)?.arg("--dry-run").check().is_ok_and(|said| !said.stdout.contains("Would install"));
        }
        Ok(seen)
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let mut changes: Vec<_> = seen.make.iter().cloned().map(Change::MakeEnvironment).collect();
        if names(self)?.is_empty() && self.requirements.is_none() {
            report.warnings.push("pip was given no names".into());
            return Ok(changes);
        }
        report.returns = proto::PipResult {
            cmd: Some(proto::TextList { items: seen.command.clone() }),
            name: self.name.clone(),
            version: self.version.clone(),
            state: Some(spelt(self.state().as_str_name())),
            requirements: self.requirements.clone(),
            virtualenv: self.virtualenv.clone(),
            stdout: Some(String::new()),
            stderr: Some(String::new()),
        };
        if seen.installed.is_none() && seen.make.is_none() {
            let pip = seen.command.first().map_or("pip", String::as_str);
            report.unmet.push(Failure::lacks_program(pip, format!("`{pip} list` does not work: the host needs pip")));
        } else if !seen.is_idle && !is_satisfied(self, seen)? {
            let kept = seen.installed.iter().flatten().filter(|_| seen.keeps_versions);
            // Distributions have versions that pip would not take as a constraint.
            let kept = kept.filter(|(_, version)| {
                version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains(['-', '~'])
            });
            let constraints = kept.map(|(name, version)| format!("{name}==={version}\n")).collect();
            changes.push(Change::Run { command: seen.command.clone(), installed: seen.installed.clone(), constraints });
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Effect> {
        let effect = match change {
            Change::MakeEnvironment(command) => {
                let folder = claim::file(environment(self, context).unwrap_or_default());
                Effect::create(folder).shown_as_text(format!("{}\n", words::join(command)))
            }
            Change::Run { .. } => {
                // Its packages may bring any program.
                foresight::note_unlisted(Effect::opaque(), context);
                let claim = resource("Python packages of", seen.command.first().map_or("pip", String::as_str));
                let kind = match self.state() {
                    State::Absent => Kind::Delete,
                    State::Present | State::Unspecified => Kind::Create,
                    State::Latest | State::Forcereinstall => Kind::Update,
                };
                // pip does not say beforehand what else it brings.
                Effect::new(kind, claim).irreversible().with_likelihood(Likelihood::Likely)
            }
        };
        vec![effect.because("the installed Python packages are not as wanted")]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let (command, constraints) = match change {
            Change::MakeEnvironment(command) => return start(self, command, door)?.check().map(drop),
            Change::Run { command, constraints, .. } => (command, constraints),
        };
        let file = (!constraints.is_empty()).then(|| Scratch::in_memory(constraints.as_bytes())).transpose()?;
        let flag = file.iter().map(|file| format!("--constraint={}", file.path().display()));
        let output = start(self, command, door)?.args(flag).live().run()?;

        (report.returns.stdout, report.returns.stderr) = (Some(output.stdout.clone()), Some(output.stderr.clone()));
        if output.rc != 0 {
            refuse!("pip failed: {}", output.complaint());
        }
        // pip succeeds where it finds a package outside its environment, or has no record of its files.
        if self.state() == State::Absent && goes_by_list(self) {
            let now = self.observe(door)?.installed.unwrap_or_default();
            let is_left = |name: &String| requirement::plain(name).is_some_and(|(name, _)| now.contains_key(&name));
            if let Some(name) = names(self)?.into_iter().find(is_left) {
                refuse!("pip reported no error, but {name} is still installed: {}", output.stdout.trim());
            }
        }
        Ok(())
    }

    fn describe(&self, _: &Self::Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns = proto::PipResult { cmd: std::mem::take(&mut report.returns.cmd), ..Default::default() };
        }
    }

    fn took_effect(&self, change: &Change, context: &Context, report: &Report<Self::Returns>) -> bool {
        let Change::Run { installed, .. } = change else { return true };
        match (report.returns.stdout(), self.state()) {
            ("", State::Forcereinstall) => true,
            // A quiet pip does not say, so the list has to.
            ("", _) => self.observe(context).is_ok_and(|now| now.installed != *installed),
            (said, State::Absent) => said.contains("Successfully uninstalled"),
            (said, _) => said.contains("Successfully installed"),
        }
    }

    /// pip has no lock of its own, and a file of requirements claims nothing.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        match environment(self, context) {
            Some(folder) => Lock::on_path(&folder),
            None => vec![Lock::Named("pip".into())],
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let place = self
            .virtualenv
            .as_ref()
            .or(self.executable.as_ref())
            .map(|place| format!(" of {place}"))
            .unwrap_or_default();
        let claim = |name: &String| Some(resource("Python package", requirement::plain(name)?.0 + &place));
        names(self).unwrap_or_default().iter().filter_map(claim).collect()
    }
}

impl Healable for proto::Pip {
    fn healing(&self) -> Healing {
        let is_plain = names(self).is_ok_and(|names| names.iter().all(|name| requirement::plain(name).is_some()));
        match self.state() {
            State::Latest | State::Forcereinstall => Healing::Uncovered("latest"),
            _ if !is_plain || !goes_by_list(self) => {
                Healing::Uncovered("only pip and its index know whether it is done")
            }
            State::Absent => crate::packages::REMOVAL,
            _ => Healing::Repaired,
        }
    }

    fn withheld(&self, _: &Change, seen: &Observed) -> Option<&'static str> {
        let (installed, names) = (seen.installed.as_ref()?, names(self).ok()?);
        let is_other_version = |name: &String| {
            !requirement::is_met(name, installed)
                && requirement::plain(name).is_some_and(|(name, _)| installed.contains_key(&name))
        };
        names.iter().any(is_other_version).then_some("the healer never changes a package's version")
    }

    fn parts(&self) -> Vec<Self> {
        let part = |name| Self { name: Some(proto::TextList { items: vec![name] }), version: None, ..self.clone() };
        names(self).unwrap_or_default().into_iter().map(part).collect()
    }
}

/// The requirements, with `version` in them.
fn names(task: &proto::Pip) -> Result<Vec<String>> {
    let names = requirement::rejoin(task.name.as_ref().map_or(&[], |list| &list.items));
    match (&names[..], task.version()) {
        (_, "") | ([], _) => Ok(names),
        _ if task.state() == State::Latest => refuse!("version cannot be used with state=latest"),
        ([name], version) if !name.contains(['<', '>', '=']) => Ok(vec![format!(
            "{name}{}{version}",
            if version.starts_with(|c: char| c.is_ascii_digit()) { "==" } else { "" }
        )]),
        _ => refuse!("version needs one name, with no version of its own"),
    }
}

/// Whether the list of installed packages can show the task to be done.
fn goes_by_list(task: &proto::Pip) -> bool {
    let may_reinstall = |word: &str| match word.starts_with("--") {
        true => REINSTALLING.contains(&word.split('=').next().unwrap_or(word)),
        // What follows -i or -f is an address.
        false => word.starts_with('-') && word.split(['i', 'f']).next().unwrap_or(word).contains(REINSTALLING_LETTERS),
    };
    task.requirements.is_none() && !task.editable() && !task.extra_args().split_whitespace().any(may_reinstall)
}

fn is_satisfied(task: &proto::Pip, seen: &Observed) -> Result<bool> {
    let Some(installed) = seen.installed.as_ref().filter(|_| goes_by_list(task)) else { return Ok(false) };
    Ok(!seen.lacks_dependencies
        && names(task)?.iter().all(|name| match task.state() {
            State::Absent => requirement::plain(name).is_some_and(|(name, _)| !installed.contains_key(&name)),
            State::Latest | State::Forcereinstall => false,
            _ => requirement::is_met(name, installed),
        }))
}

/// Whether a named package or one of its dependencies is missing, so that there is no need to ask the index.
fn is_certain(task: &proto::Pip, seen: &Observed) -> Result<bool> {
    let is_missing = |name: &String| {
        requirement::plain(name).zip(seen.installed.as_ref()).is_some_and(|((name, _), all)| !all.contains_key(&name))
    };
    Ok(seen.lacks_dependencies || (goes_by_list(task) && names(task)?.iter().any(is_missing)))
}

fn environment(task: &proto::Pip, context: &Context) -> Option<PathBuf> {
    let base = folder(task, context).or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    task.virtualenv.as_ref().map(|path| base.join(expand::path(path, context.environment)))
}

fn arguments(task: &proto::Pip) -> Result<Vec<String>> {
    let verb: &[&str] = match task.state() {
        State::Absent => &["uninstall", "-y"],
        State::Latest => &["install", "-U"],
        State::Forcereinstall => &["install", "-U", "--force-reinstall"],
        State::Present | State::Unspecified => &["install"],
    };
    let mut all: Vec<String> = verb.iter().map(|word| (*word).into()).collect();
    all.extend(words::split(task.extra_args())?.into_iter().filter(|word| word != "-e" || !task.editable()));
    for name in names(task)? {
        if task.editable() && task.state() != State::Absent {
            all.push("-e".into());
        }
        all.push(name);
    }
    all.extend(task.requirements.iter().flat_map(|file| ["-r".into(), file.clone()]));
    Ok(all)
}

fn folder(task: &proto::Pip, context: &Context) -> Option<PathBuf> {
    task.chdir.as_ref().map(|folder| expand::path(folder, context.environment))
}

fn located(name: &str, context: &Context) -> String {
    let name = expand::text(name, context.environment);
    program::find(&name, context).map_or(name, |path| path.display().to_string())
}

fn pip(task: &proto::Pip, environment: Option<&PathBuf>, context: &Context) -> Vec<String> {
    match (environment, &task.executable) {
        (Some(environment), _) => vec![environment.join("bin/pip3").display().to_string()],
        (None, Some(executable)) => vec![located(executable, context)],
        (None, None) => vec![located("python3", context), "-m".into(), "pip.__main__".into()],
    }
}

fn maker(task: &proto::Pip, environment: PathBuf, context: &Context) -> Result<Vec<String>> {
    let mut command = words::split(task.virtualenv_command())?;
    let is_venv = command.iter().any(|word| word == "venv" || word.ends_with("pyvenv"));
    command.iter_mut().take(1).for_each(|name| *name = located(name, context));
    if task.virtualenv_site_packages() {
        command.push("--system-site-packages".into());
    }
    match &task.virtualenv_python {
        Some(_) if is_venv => refuse!("venv takes no virtualenv_python: name that Python in virtualenv_command"),
        python => command.extend(python.iter().map(|python| format!("-p{python}"))),
    }
    command.push(environment.display().to_string());
    Ok(command)
}

fn start<'a>(task: &proto::Pip, command: &[String], context: &Context<'a>) -> Result<Program<'a>> {
    // Only a shell can give one child its own umask. The command stays a list of arguments.
    let umask = match task.umask.as_deref().map(|umask| u32::from_str_radix(umask, 8)) {
        Some(Ok(umask @ ..=0o777)) => format!("umask {umask:o} && "),
        Some(_) => refuse!("umask must be octal, in quotes, such as \"0022\""),
        None => String::new(),
    };
    let mut program = Program::tool("sh", context)?.args(["-c", &format!("{umask}exec \"$@\""), "pip"]).args(command);
    if task.break_system_packages() {
        program = program.env("PIP_BREAK_SYSTEM_PACKAGES", "1");
    }
    // `python3 -m` imports from the folder that it runs in, so that is never one that others can write to.
    let folder = folder(task, context).unwrap_or_else(|| "/".into());
    if !folder.is_dir() {
        return Err(Failure::lacks_folder(&folder, format!("chdir: {} is not a folder", folder.display())));
    }
    Ok(program.env("PIP_DISABLE_PIP_VERSION_CHECK", "1").folder(&folder))
}

#[cfg(test)]
mod tests {
    #[test]
    fn pip_is_asked_when_an_option_may_change_what_is_installed() {
        let goes_by_list = |words: &str| {
            super::goes_by_list(&hostwright_proto::Pip { extra_args: Some(words.into()), ..Default::default() })
        };
        assert!(["", "-q", "--no-index -f/srv/wheels"].into_iter().all(goes_by_list));
        assert!(!["-qU", "-t/opt/x", "--constraint=c.txt", "-e ."].into_iter().any(goes_by_list));
    }
}
