//! What a task asks of units, and what the plainest command lines ask for.

use hostwright_core_modules::driver::healing::CommandLine;
use hostwright_core_modules::driver::kinds::StateModule;
use hostwright_host::{Environment, expand, words};
use hostwright_proto as proto;
use proto::UnitState;
use proto::claim::Kind;

use crate::registry::{command_line, finest_parts, unit_wish};

/// The system's units that the task wants up (`true`) or down, in its own order.
pub fn unit_wishes(task: &proto::Task) -> Vec<(String, bool)> {
    let as_unit = |task: &proto::Task| unit_wish(task).cloned();
    let mut units = Vec::from_iter(as_unit(task));
    units.extend(finest_parts(task).iter().filter_map(as_unit));
    units.extend(command_lines(task).iter().flat_map(|words| units_in(words)));
    let wish = |unit: &proto::Systemd| {
        let name = unit.claims(&Environment::new()).into_iter().find_map(|claim| match claim {
            Kind::UnitState(name) if !name.contains('/') => Some(name),
            _ => None,
        });
        Some((name?, unit.state() != UnitState::Stopped))
    };
    units.iter().filter_map(wish).collect()
}

/// What `systemctl`, `service`, `sysctl` and `rm` are told to set. They leave no trace when it is so already.
pub fn named_by_command(task: &proto::Task, environment: &Environment) -> Vec<proto::Claim> {
    let mut kinds = Vec::new();
    for words in command_lines(task) {
        kinds.extend(units_in(&words).iter().flat_map(|unit| unit.claims(environment)));
        match program(&words) {
            "sysctl" => {
                let settings = operands(&words).filter_map(|word| word.split_once('='));
                kinds.extend(settings.map(|(name, _)| Kind::Sysctl(name.trim().replace('/', "."))));
            }
            "rm" => kinds.extend(operands(&words).map(|path| Kind::File(expand::claimed(path, environment)))),
            _ => {}
        }
    }
    kinds.into_iter().map(|kind| proto::Claim { kind: Some(kind) }).collect()
}

/// Every word of a command, with redirections and assignments taken apart.
pub fn command_words(task: &proto::Task) -> Vec<String> {
    let words = command_lines(task).concat();
    words.iter().flat_map(|word| word.split(['<', '>', '=', ' '])).map(Into::into).collect()
}

/// The absolute paths among a command's words, the one that it `creates`, and the folder that it runs in.
pub fn paths_in_command(task: &proto::Task, environment: &Environment) -> Vec<String> {
    let folder = match &task.module {
        Some(
            proto::task::Module::Command(proto::Command { options, .. })
            | proto::task::Module::Shell(proto::Shell { options, .. }),
        ) => options.as_ref().and_then(|options| options.chdir.clone()),
        _ => None,
    };
    let made = command_line(task).and_then(|line| line.creates).map(String::from);
    let words = command_words(task).into_iter().chain(made).chain(folder);
    words.filter(|word| word.starts_with(['/', '~'])).map(|path| expand::claimed(&path, environment)).collect()
}

/// The words of each simple command, without `sudo`.
fn command_lines(task: &proto::Task) -> Vec<Vec<String>> {
    let Some(CommandLine { text, argv, is_script: false, .. }) = command_line(task) else { return Vec::new() };
    let lines = text.split([';', '&', '|', '\n']).filter_map(|line| words::split(line).ok());
    let lines = lines.chain([argv.to_vec()]).map(|words| words.into_iter().skip_while(|word| word == "sudo").collect());
    lines.filter(|words: &Vec<String>| !words.is_empty()).collect()
}

fn program(words: &[String]) -> &str {
    words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

fn operands(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().skip(1).map(String::as_str).filter(|word| !word.starts_with('-') && !word.contains(['<', '>']))
}

/// The tasks that would do what a command line does to units.
fn units_in(words: &[String]) -> Vec<proto::Systemd> {
    let has = |option: &str| words.iter().any(|word| word == option);
    let operands = Vec::from_iter(operands(words));
    let (verb, names) = match (program(words), &operands[..]) {
        ("systemctl", [verb, names @ ..]) if !has("--user") => (*verb, names),
        ("service", [name, verb]) => (*verb, std::slice::from_ref(name)),
        _ => return Vec::new(),
    };
    let state = match verb {
        "start" | "restart" | "try-restart" | "reload" | "reload-or-restart" => Some(UnitState::Started),
        "stop" => Some(UnitState::Stopped),
        "enable" if has("--now") => Some(UnitState::Started),
        "disable" | "mask" if has("--now") => Some(UnitState::Stopped),
        _ => None,
    };
    let enabled = ["enable", "disable"].contains(&verb).then_some(verb == "enable");
    let masked = ["mask", "unmask"].contains(&verb).then_some(verb == "mask");
    let unit = |name: &&str| proto::Systemd {
        name: Some((*name).into()),
        state: state.map(Into::into),
        enabled,
        masked,
        ..Default::default()
    };
    names.iter().map(unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_plain_command_lines() {
        for (script, wishes, named) in [
            ("systemctl daemon-reload && sudo /bin/systemctl restart a b.socket 2>&1", "a.service+ b.socket+", 2),
            ("service a stop; systemctl disable --now b", "a.service- b.service-", 3),
            ("systemctl status a\nsystemctl --user stop b; echo systemctl stop c", "", 0),
            ("sysctl -w a.b=1 || sysctl -n a.c; rm -f /a '/b c'; cat /d", "", 3),
        ] {
            let shell = proto::Shell { cmd: Some(script.into()), ..Default::default() };
            let task = shell.into_task();
            let shown = |(unit, is_up): (String, bool)| format!("{unit}{}", if is_up { '+' } else { '-' });
            assert_eq!(Vec::from_iter(unit_wishes(&task).into_iter().map(shown)).join(" "), wishes);
            assert_eq!(named_by_command(&task, &Environment::new()).len(), named, "{script}");
        }
    }
}
