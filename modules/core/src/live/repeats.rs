//! The restarts and reloads that an undo makes again, so that services read the old files.

use hostwright_host::claim::Claim;
use hostwright_host::effect::{self, Kind};
use hostwright_host::failure::Result;
use hostwright_host::stake::Stake;
use hostwright_host::{Context, Intent, program, words};
use hostwright_proto::effect::Reversal;
use hostwright_proto::task::Module;
use hostwright_proto::{self as proto, Doing, Effect, Task, UnitState};

use super::units::{self, ACTIVE, FAILED};
use super::{Move, Undoing, claim, packages, value};
use crate::system::{sysctl, systemd};

/// Each has a program read its files again, and does nothing else.
const RELOADS: [&str; 20] = [
    "systemctl daemon-reload",
    "systemctl daemon-reexec",
    "nginx -s reload",
    "apachectl graceful",
    "apache2ctl graceful",
    "postfix reload",
    "rndc reload",
    "newaliases",
    "exportfs -ra",
    "exportfs -r",
    "update-ca-certificates",
    "update-ca-trust",
    "update-ca-trust extract",
    "update-grub",
    "ldconfig",
    "locale-gen",
    "udevadm control --reload",
    "udevadm control --reload-rules",
    FIREWALLD,
    NETWORK_MANAGER,
];
/// These test a config before it is reloaded. A reload that is made without one refuses a bad config by itself.
const CONFIG_TESTS: [&str; 6] =
    ["nginx -t", "nginx -t -q", "sshd -t", "apachectl configtest", "apache2ctl configtest", "postfix check"];
const FIREWALLD: &str = "firewall-cmd --reload";
const NETWORK_MANAGER: &str = "nmcli general reload conf";

/// The restarts and reloads among what a task did, as tasks that do them again. They hold no secret.
pub fn repeats(task: &Task, doing: &Doing, effects: &[Effect]) -> Vec<Task> {
    let (is_reload, reexecutes) = match &task.module {
        Some(Module::Command(_) | Module::Shell(_)) if effects.is_empty() => return Vec::new(),
        Some(Module::Command(_) | Module::Shell(_)) => return of_command(task, doing),
        Some(Module::Systemd(unit) | Module::Service(proto::Service { systemd: Some(unit), .. })) => {
            (unit.state() == UnitState::Reloaded, unit.daemon_reexec())
        }
        _ => (false, false),
    };
    let mut tasks = Vec::from_iter(reexecutes.then(|| command("systemctl daemon-reexec")));
    for effect in
        effects.iter().filter(|effect| effect.kind() == Kind::Restart && effect.reversal() == Reversal::Repeat)
    {
        let again = match effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()) {
            // A node module has multipathd reload, where a restart would drop its paths for a moment.
            Some(Claim::UnitState(unit)) if is_reload || unit == "multipathd.service" => {
                units::wishing(&units::task(unit), UnitState::Reloaded)
            }
            Some(Claim::UnitState(unit)) => units::wishing(&units::task(unit), UnitState::Restarted),
            Some(Claim::Resource(resource)) if resource.kind == "ufw" => command("ufw reload"),
            _ => continue,
        };
        if !tasks.contains(&again) {
            tasks.push(again);
        }
    }
    let is_about = |effect: &Effect, kind: &str| {
        effect.claim.iter().flat_map(|claim| &claim.kind).any(|claim| super::is_resource(claim, &[kind]))
    };
    tasks.extend(effects.iter().any(|effect| is_about(effect, "NetworkManager")).then(|| command(NETWORK_MANAGER)));
    tasks
}

/// The same before the task has acted, in case its end is never recorded.
pub fn foreseen_repeats(task: &Task, doing: &Doing) -> Vec<Task> {
    match &task.module {
        Some(Module::Command(_) | Module::Shell(_)) => of_command(task, doing),
        Some(Module::Systemd(unit) | Module::Service(proto::Service { systemd: Some(unit), .. }))
            if matches!(unit.state(), UnitState::Restarted | UnitState::Reloaded) =>
        {
            vec![units::wishing(&units::task(&systemd::claimed_name(unit)), unit.state())]
        }
        _ => Vec::new(),
    }
}

/// Makes one of [`repeats`] at the end of an undo, and returns its effects. There are none for a unit that is gone, or
/// that is to stay stopped. `moves` are all of the undo's. A preview has made none of them, and foretells the same.
pub fn repeat(task: &Task, moves: &[Move], undoing: &Undoing, context: &Context) -> Result<Vec<Effect>> {
    if let Some(Module::Systemd(unit)) = &task.module {
        let claimed = systemd::claimed_name(unit);
        if is_started_or_stopped(&claimed, moves)
            || (context.intent == Intent::Preview && packages::take_away(unit.name(), moves, context))
            || ![ACTIVE, FAILED].contains(&units::state(&claimed, context)?)
        {
            return Ok(Vec::new());
        }
        if context.intent == Intent::Apply {
            units::refresh_own_manager(unit, context)?;
            units::reset_failed(unit, context)?;
        }
        return Ok(undoing.perform(task, context)?.effects);
    }
    let words = plain_words(task).unwrap_or_default();
    if let Some(program) = words.first().filter(|_| is_reload(&words) || words[0] == "ufw") {
        let unit = format!("{}.service", program.replace("firewall-cmd", "firewalld"));
        let is_gone = program::find(program, context).is_none()
            || (context.intent == Intent::Preview && packages::take_away(program, moves, context));
        // The values that a load of sysctls changed are back, and another load might change more.
        if is_gone || loaded_files(&words).is_some() || is_started_or_stopped(&unit, moves) {
            return Ok(Vec::new());
        }
    }
    if context.intent == Intent::Apply {
        undoing.perform(task, context)?;
    }
    // Any other command may hold a secret.
    let name = if is_reload(&words) { words.join(" ") } else { "of a handler".into() };
    Ok(vec![effect::Effect::restart(hostwright_host::claim::resource("command", name)).into_parts().0])
}

/// What a command that is plainly a restart or a load of sysctls may change.
pub(crate) fn command_stakes(argv: &[String]) -> Vec<Stake> {
    let commands = match argv {
        [_, flag, script] if flag == "-c" => script_commands(script),
        _ => Some(vec![without_folder(argv.to_vec())]),
    };
    let mut stakes = Vec::new();
    for words in commands.unwrap_or_default() {
        stakes.extend(loaded_files(&words).iter().flatten().flat_map(|file| sysctl::stakes_of_loading(file)));
        let restarted = restarted_units(&words).into_iter();
        stakes.extend(restarted.map(|unit| Stake::live(Claim::UnitState(systemd::claimed_name(&unit)), None)));
    }
    stakes
}

/// If the undo does either, a restart has nothing to add.
fn is_started_or_stopped(unit: &str, moves: &[Move]) -> bool {
    let own = moves.iter().filter(|change| matches!(claim(change.subject), Some(Claim::UnitState(own)) if own == unit));
    own.flat_map(|change| [change.now, change.wanted]).any(|state| value(state, "state") != ACTIVE)
}

fn of_command(task: &Task, doing: &Doing) -> Vec<Task> {
    let commands = match &task.module {
        Some(Module::Shell(shell)) if shell.argv.is_empty() => script_commands(shell.cmd()),
        _ => plain_words(task).map(|words| vec![words]),
    };
    let is_vouched_for = doing.is_handler && doing.tagged_heal && !doing.no_log;
    commands.and_then(|all| restarts_in(&all)).unwrap_or_else(|| Vec::from_iter(is_vouched_for.then(|| task.clone())))
}

/// `None` if the commands do anything else.
fn restarts_in(commands: &[Vec<String>]) -> Option<Vec<Task>> {
    let (mut tasks, mut is_tested, mut has_restart) = (Vec::new(), false, false);
    for words in commands {
        let restarted = restarted_units(words);
        if !restarted.is_empty() {
            has_restart |= restarted.iter().any(|unit| unit.state() == UnitState::Restarted);
            tasks.extend(restarted.into_iter().map(proto::Systemd::into_task));
        } else if is_reload(words) {
            tasks.push(command(&words::join(words)));
        } else if CONFIG_TESTS.contains(&words.join(" ").as_str()) {
            is_tested = true;
        } else if !["set", "sleep"].contains(&words.first()?.as_str()) {
            return None;
        }
    }
    // Without its test, a restart could stop a service for good.
    let is_safe = !(is_tested && has_restart);
    Some(tasks).filter(|tasks| is_safe && !tasks.is_empty())
}

fn command(line: &str) -> Task {
    proto::Command { cmd: Some(line.into()), ..Default::default() }.into_task()
}

/// `None` for a script that needs its shell.
fn plain_words(task: &Task) -> Option<Vec<String>> {
    let words = match task.module.as_ref()? {
        Module::Command(proto::Command { argv, .. }) | Module::Shell(proto::Shell { argv, .. }) if !argv.is_empty() => {
            argv.clone()
        }
        Module::Command(command) => script_words(command.cmd())?,
        Module::Shell(shell) => script_words(shell.cmd())?,
        _ => return None,
    };
    Some(without_folder(words))
}

/// The commands of a script that only runs one after the other.
fn script_commands(script: &str) -> Option<Vec<Vec<String>>> {
    let commands = script.split("&&").flat_map(|part| part.split([';', '\n'])).filter(|part| !part.trim().is_empty());
    commands.map(|command| script_words(command).map(without_folder)).collect()
}

fn script_words(script: &str) -> Option<Vec<String>> {
    let is_plain = script.trim().chars().all(|c| c.is_ascii_alphanumeric() || " -_./@=:".contains(c));
    is_plain.then(|| script.split_whitespace().map(Into::into).collect())
}

/// Only the system's own folders go, so that a program of the same name elsewhere is not taken for the system's.
fn without_folder(mut words: Vec<String>) -> Vec<String> {
    if let Some(first) = words.first_mut()
        && let Some(("/bin" | "/sbin" | "/usr/bin" | "/usr/sbin", program)) = first.rsplit_once('/')
    {
        *first = program.into();
    }
    words
}

fn is_reload(words: &[String]) -> bool {
    RELOADS.contains(&words.join(" ").as_str()) || loaded_files(words).is_some()
}

fn restarted_units(words: &[String]) -> Vec<proto::Systemd> {
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let (verb, units) = match &words[..] {
        ["systemctl", verb, units @ ..] => (*verb, units),
        ["service", _, verb] => (*verb, &words[1..2]),
        _ => return Vec::new(),
    };
    let state = match verb {
        _ if units.iter().any(|unit| unit.starts_with('-')) => return Vec::new(),
        "restart" | "try-restart" | "reload-or-restart" | "try-reload-or-restart" | "force-reload" => {
            UnitState::Restarted
        }
        "reload" => UnitState::Reloaded,
        _ => return Vec::new(),
    };
    units.iter().map(|unit| proto::Systemd { state: Some(state.into()), ..units::task(unit) }).collect()
}

/// The files that a call of `sysctl` loads, if that is all that it does.
fn loaded_files(words: &[String]) -> Option<Vec<std::path::PathBuf>> {
    let words = Vec::from_iter(words.iter().map(String::as_str).filter(|word| !["-e", "-q"].contains(word)));
    match words[..] {
        ["sysctl", "--system"] => Some(sysctl::files_of_system()),
        ["sysctl", "-p" | "--load"] => Some(vec!["/etc/sysctl.conf".into()]),
        ["sysctl", "-p" | "--load", file] if file.starts_with('/') => Some(vec![file.into()]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_restart_or_a_tagged_handler_is_repeated() {
        let unit = |name, state| vec![units::wishing(&units::task(name), state)];
        let shell = |line: &str| proto::Shell { cmd: Some(line.into()), ..Default::default() }.into_task();
        let cases = [
            ("/usr/bin/systemctl restart web", false, unit("web", UnitState::Restarted)),
            ("service web reload\n", false, unit("web", UnitState::Reloaded)),
            ("/usr/sbin/nginx -s reload", false, vec![command("nginx -s reload")]),
            ("sysctl -p /etc/sysctl.d/a.conf", false, vec![command("sysctl -p /etc/sysctl.d/a.conf")]),
            (
                "set -e\nsystemctl daemon-reload && sleep 1; /bin/systemctl restart web\n",
                false,
                [vec![command("systemctl daemon-reload")], unit("web", UnitState::Restarted)].concat(),
            ),
            ("nginx -t && systemctl reload nginx", false, unit("nginx", UnitState::Reloaded)),
            ("sshd -t && systemctl restart ssh", false, Vec::new()),
            ("systemctl reload web || systemctl restart web", false, Vec::new()),
            ("sleep 1", false, Vec::new()),
            ("/opt/nginx -s reload", false, Vec::new()),
            ("systemctl restart web; rm /srv/data", false, Vec::new()),
            ("systemctl restart web\nreboot", false, Vec::new()),
            ("systemctl restart --user web", false, Vec::new()),
            ("systemctl stop web", false, Vec::new()),
            ("sysctl -w a=1", false, Vec::new()),
            ("make -C /srv", true, vec![shell("make -C /srv")]),
        ];
        for (line, tagged_heal, expected) in cases {
            let doing = Doing { is_handler: true, tagged_heal, ..Default::default() };
            assert_eq!(repeats(&shell(line), &doing, &[Effect::default()]), expected, "{line}");
        }
    }

    #[test]
    fn a_reload_stays_a_reload() {
        let effects = [effect::Effect::restart(Claim::UnitState("user/web.service".into())).into_parts().0];
        for state in [UnitState::Reloaded, UnitState::Restarted] {
            let task = units::wishing(&units::task("user/web.service"), state);
            assert_eq!(foreseen_repeats(&task, &Doing::default()), repeats(&task, &Doing::default(), &effects));
            assert_eq!(repeats(&task, &Doing::default(), &effects), [task]);
        }
    }

    #[test]
    fn the_restart_of_a_task_that_stays_is_not_repeated() {
        let restart = effect::Effect::restart(Claim::UnitState("rke2-server.service".into()));
        assert_eq!(repeats(&Task::default(), &Doing::default(), &[restart.irreversible().into_parts().0]), []);
    }
}
