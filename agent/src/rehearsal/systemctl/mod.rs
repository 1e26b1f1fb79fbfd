//! The copy's `systemctl`, for modules, commands and packages' scripts alike. The real one would find no systemd.
//!
//! What works on files is left to the real one, offline. A start or a stop is recorded, and later questions about that
//! `unit` are answered as if it had been made.

mod arguments;
mod listing;
mod unit;

use std::fs;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use arguments::Arguments;
use hostwright_host::rehearsal::FOLDER;
use unit::Unit;

use super::Step;
use super::units::{Answer, Question, SOCKET, Transition};

pub(crate) const ARGUMENT: &str = "rehearsal-systemctl";
/// The names of this program and of the real systemctl, in [`FOLDER`].
pub(super) const AGENT: &str = "hostwright-agent";
const REAL: &str = "systemctl";

const ON_FILES: &str = "enable disable reenable mask unmask preset preset-all link revert add-wants add-requires \
    is-enabled list-unit-files get-default set-default";
const TRANSITIONS: &str = "start stop restart reload try-restart condrestart reload-or-restart try-reload-or-restart \
    reload-or-try-restart force-reload";
/// They leave nothing that a plan would show.
const WITHOUT_EFFECT: &str =
    "daemon-reload daemon-reexec reset-failed set-property import-environment show-environment";

/// Exit statuses, as systemctl has them.
const NOT_RUNNING: u8 = 3;
const UNKNOWN_UNIT: u8 = 4;
const NOT_INSTALLED: u8 = 5;

/// Takes the place of the copy's systemctl. It is a plain file and no mount, so that a package can replace it.
pub(super) fn install() -> io::Result<()> {
    let found = ["/usr/bin/systemctl", "/bin/systemctl"].into_iter().map(Path::new).find(|path| path.is_file());
    let Some(path) = found.filter(|_| Path::new("/run/systemd/system").exists()) else { return Ok(()) };
    let script = format!("#!/bin/sh\nexec {FOLDER}/{AGENT} {ARGUMENT} -- \"${{0##*/}}\" \"$@\"\n");
    let replace = || {
        if fs::read(path)? != script.as_bytes() {
            fs::copy(path, Path::new(FOLDER).join(REAL))?;
            fs::remove_file(path)?;
            fs::write(path, &script)?;
        }
        fs::set_permissions(path, PermissionsExt::from_mode(0o755))
    };
    replace().cannot("replace the copy's systemctl")
}

/// `name` is what it was called by: `reboot` and its kin are links to systemctl.
pub(crate) fn main(name: &str, words: Vec<String>) -> ExitCode {
    let status = match name {
        "systemctl" => run(&Arguments::parse(words)),
        "runlevel" => writeln!(io::stdout(), "N 5").map(|()| 0),
        _ => record_other(name.to_owned()),
    };
    status.map_or_else(|error| complain(&format!("systemctl in a rehearsal: {error}"), 1), Ok).unwrap_or(1).into()
}

fn run(arguments: &Arguments) -> io::Result<u8> {
    let verb = arguments.verb.as_deref().unwrap_or("list-units");
    let is_among = |verbs: &str| verbs.split_whitespace().any(|known| known == verb);
    if is_among(ON_FILES) || ["--root", "--version", "--help", "-h"].iter().any(|option| arguments.has(option)) {
        return on_files(arguments);
    }
    match verb {
        _ if is_among(TRANSITIONS) => each_unit(arguments, |unit| transition(verb, unit, arguments)),
        _ if is_among(WITHOUT_EFFECT) => Ok(0),
        "show" if arguments.names.is_empty() => Ok(0),
        "show" => each_unit(arguments, |unit| show(unit, arguments)),
        "cat" => each_unit(arguments, cat),
        "status" => each_unit(arguments, status),
        "is-active" => is_any(arguments, &["active", "reloading"], NOT_RUNNING),
        "is-failed" => is_any(arguments, &["failed"], 1),
        "is-system-running" => say(arguments, "running").map(|()| 0),
        "list-units" => write!(io::stdout(), "{}", listing::list_units(arguments)?).map(|()| 0),
        _ if verb.starts_with("list-") => complain(&format!("A rehearsal cannot answer `systemctl {verb}`."), 1),
        _ => record_other([&[verb.to_owned()], &arguments.names[..]].concat().join(" ")),
    }
}

fn on_files(arguments: &Arguments) -> io::Result<u8> {
    let mut real = Command::new(Path::new(FOLDER).join(REAL));
    real.arg0(REAL).env("SYSTEMD_OFFLINE", "1").args(arguments.options.iter().filter(|option| *option != "--now"));
    let status = real.args(&arguments.verb).arg("--").args(&arguments.names).status()?;
    if !status.success() || !arguments.has("--now") {
        return Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1));
    }
    let verb = if matches!(arguments.verb.as_deref(), Some("disable" | "mask")) { "stop" } else { "start" };
    each_unit(arguments, |unit| transition(verb, unit, arguments))
}

/// Gives the worst status.
fn each_unit(arguments: &Arguments, act: impl Fn(&Unit) -> io::Result<u8>) -> io::Result<u8> {
    let mut worst = 0;
    for name in &arguments.names {
        worst = worst.max(act(&Unit::read(name, arguments.has("--user"))?)?);
    }
    Ok(worst)
}

fn transition(verb: &str, unit: &Unit, arguments: &Arguments) -> io::Result<u8> {
    let fail = |cause: &str, status| complain(&format!("Failed to {verb} {}: {cause}", unit.name), status);
    if !nix::unistd::geteuid().is_root() && !arguments.has("--user") {
        return fail("Interactive authentication required.", 1);
    }
    if unit.name.contains(['*', '?', '[']) {
        return record_other(format!("{verb} {}", unit.name));
    }
    let to = match (verb, unit.get("LoadState"), unit.is_up()) {
        ("stop", _, true) => Transition::Stop,
        (_, "not-found", _) => return fail(&format!("Unit {} not found.", unit.name), NOT_INSTALLED),
        ("stop", ..) => return Ok(0),
        (_, "masked", _) => return fail(&format!("Unit {} is masked.", unit.name), 1),
        ("start", _, true) => return Ok(0),
        (_, _, true) => Transition::Restart,
        ("start" | "restart" | "reload-or-restart", ..) => Transition::Start,
        ("reload", ..) => return fail(&format!("{} is not active, cannot reload.", unit.name), 1),
        _ => return Ok(0),
    };
    unit.record(to).map(|()| 0)
}

fn show(unit: &Unit, arguments: &Arguments) -> io::Result<u8> {
    let wanted = arguments.values("--property");
    let names = if wanted.is_empty() { unit.properties.keys().map(String::as_str).collect() } else { wanted };
    let line = |name: &&str| match arguments.has("--value") {
        true => format!("{}\n", unit.get(name)),
        false => format!("{name}={}\n", unit.get(name)),
    };
    write!(io::stdout(), "{}", names.iter().map(line).collect::<String>()).map(|()| 0)
}

fn cat(unit: &Unit) -> io::Result<u8> {
    let files = unit.files();
    if files.is_empty() {
        return complain(&format!("No files found for {}.", unit.name), 1);
    }
    for file in files {
        writeln!(io::stdout(), "# {}\n{}", file.display(), String::from_utf8_lossy(&fs::read(&file)?))?;
    }
    Ok(0)
}

fn status(unit: &Unit) -> io::Result<u8> {
    if unit.get("LoadState") == "not-found" && !unit.is_up() {
        return complain(&format!("Unit {} could not be found.", unit.name), UNKNOWN_UNIT);
    }
    let [load, file, active, detail] =
        ["LoadState", "FragmentPath", "ActiveState", "SubState"].map(|name| unit.get(name));
    writeln!(io::stdout(), "* {}\n     Loaded: {load} ({file})\n     Active: {active} ({detail})", unit.name)?;
    Ok(if unit.is_up() { 0 } else { NOT_RUNNING })
}

/// Prints each unit's state, and succeeds if any is one of `states`.
fn is_any(arguments: &Arguments, states: &[&str], otherwise: u8) -> io::Result<u8> {
    let mut status = otherwise;
    for name in &arguments.names {
        let unit = Unit::read(name, arguments.has("--user"))?;
        say(arguments, unit.get("ActiveState"))?;
        if states.contains(&unit.get("ActiveState")) {
            status = 0;
        }
    }
    Ok(status)
}

fn record_other(words: String) -> io::Result<u8> {
    ask(&Question::Other { words }).map(|_| 0)
}

fn say(arguments: &Arguments, word: &str) -> io::Result<()> {
    if arguments.has("--quiet") { Ok(()) } else { writeln!(io::stdout(), "{word}") }
}

fn complain(text: &str, status: u8) -> io::Result<u8> {
    writeln!(io::stderr(), "{text}").map(|()| status)
}

fn ask(question: &Question) -> io::Result<Answer> {
    let mut socket = UnixStream::connect(SOCKET)?;
    socket.write_all(&serde_json::to_vec(question)?)?;
    socket.shutdown(Shutdown::Write)?;
    Ok(serde_json::from_str(&io::read_to_string(socket)?)?)
}
