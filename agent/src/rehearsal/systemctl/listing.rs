//! `systemctl list-units`: the host's list, with each unit that the copy has started or stopped in its new state.

use std::io;

use hostwright_pyregex::fnmatch;

use super::arguments::Arguments;
use super::ask;
use super::unit::Unit;
use crate::rehearsal::units::Question;

const STATES: [&str; 3] = ["LoadState", "ActiveState", "SubState"];

pub(super) fn list_units(arguments: &Arguments) -> io::Result<String> {
    let answer = ask(&Question::List { options: arguments.options.clone(), patterns: arguments.names.clone() })?;
    // A mark may come before the name.
    let is_touched = |line: &str| line.split_whitespace().take(2).any(|word| answer.running.contains_key(word));
    let mut lines = Vec::from_iter(answer.text.lines().filter(|line| !is_touched(line)).map(str::to_owned));

    let mut rows = Vec::new();
    for name in answer.running.keys().filter(|name| !name.starts_with("user/")) {
        let unit = Unit::read(name, false)?;
        if is_listed(&unit, arguments) {
            rows.push(format!("{name} {} {name}", STATES.map(|state| unit.get(state)).join(" ")));
        }
    }
    rows.sort();
    let top = usize::from(lines.first().is_some_and(|line| line.trim_start().starts_with("UNIT ")));
    lines.splice(top..top, rows);
    Ok(lines.into_iter().map(|line| line + "\n").collect())
}

fn is_listed(unit: &Unit, arguments: &Arguments) -> bool {
    let (types, mut states) = (arguments.values("--type"), arguments.values("--state"));
    states.extend(arguments.has("--failed").then_some("failed"));
    let has_state = match states.is_empty() {
        true => unit.is_up() || arguments.has("--all") || arguments.has("-a"),
        false => STATES.iter().any(|state| states.contains(&unit.get(state))),
    };
    let has_type = types.is_empty() || unit.name.rsplit('.').next().is_some_and(|suffix| types.contains(&suffix));
    let has_name = arguments.names.is_empty() || arguments.names.iter().any(|pattern| fnmatch(pattern, &unit.name));
    has_state && has_type && has_name
}
