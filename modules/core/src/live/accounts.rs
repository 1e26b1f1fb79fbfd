//! Users and groups, as the host's own files have them. A home's files are paths, and no move here deletes one.

use std::collections::BTreeSet;
use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::step::Step;
use hostwright_host::{Context, names, text};
use hostwright_proto::Subject;

use super::{Kind, Move, Obstacle, Properties, Undoing};
use super::{claim, each_obstacle, is_resource, name, processes, properties, resource_kind, value};
use crate::accounts::record;
use crate::system::read_or_empty;

/// Where a user's home is, for a change that takes the files along.
pub(crate) const HOME_OF: &str = "home of";
const PASSWORD: &str = "password";
/// The fields of `/etc/passwd` from the third on, with their options for `useradd` and `usermod`.
const SETTINGS: [(&str, &str); 5] = [("uid", "-u"), ("gid", "-g"), ("comment", "-c"), ("home", "-d"), ("shell", "-s")];
/// The same for `/etc/shadow` and `chage`.
const AGEING: [(&str, &str); 6] = [
    ("password_day", "-d"),
    ("password_expire_min", "-m"),
    ("password_expire_max", "-M"),
    ("password_expire_warn", "-W"),
    ("password_expire_account_disable", "-I"),
    ("expiry_day", "-E"),
];
const RANGES: [&str; 2] = ["subuid", "subgid"];

pub(super) struct Accounts;

impl Kind for Accounts {
    fn knows(&self, claim: &Claim) -> bool {
        matches!(claim, Claim::User(_) | Claim::Group(_)) || is_resource(claim, &[HOME_OF])
    }

    fn read(&self, subject: &Subject, _: &Context) -> Result<Properties> {
        match claim(subject) {
            Some(Claim::Group(name)) => group(name),
            Some(Claim::User(name)) => user(name),
            _ => Ok(properties(&[("home", value(&user(name(subject))?, "home"))])),
        }
    }

    fn survey(&self, own: &[Move], _: &[Move], undoing: &Undoing, _: &Context) -> Vec<(usize, Obstacle)> {
        each_obstacle(own, &|change| refusal(change, own, undoing).map(Obstacle::Refuses))
    }

    /// A group has to be there for its users, and they for its list of members.
    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        let groups = || moves.iter().filter(|change| is_group(change));
        for change in groups().filter(|change| !change.wanted.is_empty()) {
            make_group(change.name(), change.wanted, door)?;
        }
        for change in moves.iter().filter(|change| resource_kind(change.subject) == HOME_OF) {
            if ![change.wants("home"), ""].contains(&value(&user(change.name())?, "home")) && !change.wanted.is_empty()
            {
                Step::new("usermod -m -d").args([change.wants("home"), "--", change.name()]).check(door)?;
            }
        }
        for change in moves.iter().filter(|change| is_user(change)) {
            if change.wanted.is_empty() { remove_user(change.name(), door) } else { set_user(*change, door) }?;
        }
        for change in groups() {
            if !change.wanted.is_empty() {
                fill_group(change.name(), change.wanted, door)?;
            } else if !group(change.name())?.is_empty() {
                Step::new("groupdel --").arg(change.name()).check(door)?;
            }
        }
        Ok(())
    }
}

/// Whether it is locked, and whether there is one at all, may be shown.
pub(super) fn hide_password(shown: &mut Properties) {
    if let Some(password) = shown.get_mut(PASSWORD) {
        let marks = password.len() - password.trim_start_matches(['!', '*']).len();
        if marks < password.len() {
            password.replace_range(marks.., "********");
        }
    }
}

fn is_user(change: &Move) -> bool {
    matches!(claim(change.subject), Some(Claim::User(_)))
}

fn is_group(change: &Move) -> bool {
    matches!(claim(change.subject), Some(Claim::Group(_)))
}

fn lines(file: &str) -> Result<Vec<Vec<String>>> {
    Ok(read_or_empty(file)?.lines().map(|line| line.split(':').map(Into::into).collect()).collect())
}

fn field(line: &[String], index: usize) -> &str {
    line.get(index).map_or("", String::as_str)
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names.filter(|name| !name.is_empty()))).join(",")
}

fn user(name: &str) -> Result<Properties> {
    let Some(line) = record("/etc/passwd", name)? else {
        if names::user(name).is_some() {
            refuse!("the user {name} is not in /etc/passwd");
        }
        return Ok(Properties::new());
    };
    let shadow = record("/etc/shadow", name)?.unwrap_or_default();
    let mut pairs = vec![(PASSWORD, field(&shadow, 1))];
    pairs.extend(SETTINGS.iter().zip(2..).map(|((property, _), index)| (*property, field(&line, index))));
    pairs.extend(AGEING.iter().zip(2..).map(|((property, _), index)| (*property, field(&shadow, index))));
    let groups = lines("/etc/group")?;
    let own = groups.iter().filter(|group| field(group, 3).split(',').any(|member| member == name));
    let groups = sorted(own.map(|group| field(group, 0)));
    pairs.push(("groups", &groups));
    let mut all = properties(&pairs);
    for kind in RANGES {
        let range = |line: &Vec<String>| {
            let (first, count) = (field(line, 1).parse::<u32>().ok()?, field(line, 2).parse::<u32>().ok()?);
            (field(line, 0) == name).then(|| format!("{first}-{}", first.saturating_add(count.saturating_sub(1))))
        };
        let ranges = Vec::from_iter(lines(&format!("/etc/{kind}"))?.iter().filter_map(range));
        all.extend(properties(&[(kind, &ranges.join(" "))]));
    }
    Ok(all)
}

fn group(name: &str) -> Result<Properties> {
    let Some(line) = record("/etc/group", name)? else {
        if names::group(name).is_some_and(|group| group.name == name) {
            refuse!("the group {name} is not in /etc/group");
        }
        return Ok(Properties::new());
    };
    let shadow = record("/etc/gshadow", name)?.unwrap_or_default();
    let [members, administrators] = [field(&line, 3), field(&shadow, 2)].map(|list| sorted(list.split(',')));
    let (gid, password) = (field(&line, 2), field(&shadow, 1));
    Ok(properties(&[("gid", gid), ("members", &members), (PASSWORD, password), ("administrators", &administrators)]))
}

fn refusal(change: Move, own: &[Move], undoing: &Undoing) -> Option<String> {
    let name = change.name();
    if resource_kind(change.subject) == HOME_OF {
        let home = Path::new(change.wants("home"));
        let is_taken = !change.now.is_empty() && home.exists() && !undoing.paths.iter().any(|path| path == home);
        return is_taken.then(|| format!("the home of {name} cannot move back to {}, which exists", home.display()));
    }
    let (file, number) = if is_user(&change) { ("/etc/passwd", "uid") } else { ("/etc/group", "gid") };
    let (now, wanted) = (value(change.now, number), change.wants(number));
    if now == wanted {
        return None;
    }
    // The first account in a file that has this number, and that the undo leaves alone.
    let other = |file: &str, index: usize, number: &str| {
        let is_moved =
            |other: &str| own.iter().any(|change| change.name() == other && is_user(change) == (file == "/etc/passwd"));
        lines(file).ok()?.into_iter().find(|line| field(line, index) == number && !is_moved(field(line, 0)))
    };
    if let Some(line) = other(file, 2, wanted).filter(|_| !wanted.is_empty()) {
        return Some(format!("{name} cannot get the {number} {wanted} back, since {} has it", field(&line, 0)));
    }
    if is_group(&change) {
        let user = other("/etc/passwd", 3, now).filter(|_| wanted.is_empty())?;
        return Some(format!("the group {name} cannot go, since it is the primary group of {}", field(&user, 0)));
    }
    // With a number that another user shares, the processes may be that one's.
    let process = processes::of_login(now).filter(|_| other(file, 2, now).is_none())?;
    Some(format!("the user {name} is in use by the process {process}"))
}

fn make_group(name: &str, wanted: &Properties, door: &Door) -> Result<()> {
    let (now, gid) = (group(name)?, value(wanted, "gid"));
    if value(&now, "gid") != gid {
        Step::new(if now.is_empty() { "groupadd" } else { "groupmod" })
            .args(["-o", "-g", gid, "--", name])
            .check(door)?;
    }
    Ok(())
}

fn fill_group(name: &str, wanted: &Properties, door: &Door) -> Result<()> {
    let now = group(name)?;
    for (property, option) in [("members", "-M"), ("administrators", "-A")] {
        if value(&now, property) != value(wanted, property) {
            // A user that a later move brings back joins its groups then.
            let users = sorted(value(wanted, property).split(',').filter(|user| names::user(user).is_some()));
            Step::new("gpasswd").args([option, &users, "--", name]).check(door)?;
        }
    }
    set_password("chgpasswd", name, &now, wanted, door)
}

fn set_password(tool: &str, name: &str, now: &Properties, wanted: &Properties, door: &Door) -> Result<()> {
    if value(now, PASSWORD) != value(wanted, PASSWORD) {
        let line = format!("{name}:{}\n", value(wanted, PASSWORD));
        Step::new(tool).arg("-e").program(door)?.input(text::encode(&line)).check()?;
    }
    Ok(())
}

fn remove_user(name: &str, door: &Door) -> Result<()> {
    if user(name)?.is_empty() {
        return Ok(());
    }
    let namesake = group(name)?;
    // The survey has minded its logins. A worker of this very run may still have its number.
    Step::new("userdel -f --").arg(name).check(door)?;
    // userdel takes the group of that name along, which may be older than the user. If not, it has a move of its own.
    if !namesake.is_empty() && group(name)?.is_empty() {
        make_group(name, &namesake, door)?;
        fill_group(name, &namesake, door)?;
    }
    Ok(())
}

fn set_user(change: Move, door: &Door) -> Result<()> {
    let name = change.name();
    if user(name)?.is_empty() {
        let ids = ["-u", change.wants("uid"), "-g", change.wants("gid"), "-d", change.wants("home"), "--", name];
        // A system account gets no mailbox, no ageing and no ranges of its own.
        Step::new("useradd -r -M -N -o").args(ids).check(door)?;
    }
    let now = user(name)?;
    let differs = |property: &str| value(&now, property) != change.wants(property);
    let mut options = Vec::new();
    for (property, option) in SETTINGS.into_iter().chain([("groups", "-G")]).filter(|(property, _)| differs(property)) {
        options.extend([option, change.wants(property)].map(String::from));
    }
    options.extend(differs("uid").then(|| "-o".into()));
    for kind in RANGES.into_iter().filter(|kind| differs(kind)) {
        options.extend(value(&now, kind).split_whitespace().map(|range| format!("--del-{kind}s={range}")));
        options.extend(change.wants(kind).split_whitespace().map(|range| format!("--add-{kind}s={range}")));
    }
    if !options.is_empty() {
        Step::new("usermod").args(options).args(["--", name]).check(door)?;
    }
    set_password("chpasswd", name, &now, change.wanted, door)?;
    // A new password has moved its day.
    let now = user(name)?;
    if AGEING.iter().any(|(property, _)| value(&now, property) != change.wants(property)) {
        let days = |property| change.wanted.get(property).map_or("-1", String::as_str);
        let options = AGEING.into_iter().flat_map(|(property, option)| [option, days(property)]);
        Step::new("chage").args(options).args(["--", name]).check(door)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_hash_is_shown() {
        for (password, expected) in [("$6$salt$hash", "********"), ("!$y$hash", "!********"), ("!", "!"), ("*", "*")] {
            let mut shown = properties(&[(PASSWORD, password)]);
            hide_password(&mut shown);
            assert_eq!(shown[PASSWORD], expected);
        }
    }
}
