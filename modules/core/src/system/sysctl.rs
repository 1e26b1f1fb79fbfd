//! `sysctl`: a kernel setting, in a file and in the running kernel.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::files::node;
use hostwright_host::program::Program;
use hostwright_host::stake::Stake;
use hostwright_host::text_file::TextFile;
use hostwright_host::{Context, Environment, Intent, expand, rehearsal, text};
use hostwright_proto as proto;
use proto::Presence;

use super::read_or_empty;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

/// Read at boot. Of two files with one name, the first folder's counts.
const FOLDERS: [&str; 4] = ["/etc/sysctl.d", "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d"];

pub struct Observed {
    file: TextFile,
    is_in_kernel: bool,
    /// The running kernel's value, if it has the setting and shows it.
    live: Option<String>,
    /// A file that gives it another value at boot. It is looked for only when the kernel's value is wrong.
    overruled_by: Option<PathBuf>,
}

pub enum Change {
    SetLive,
    File(Box<FileChange>),
    Reload,
}

impl StateModule for proto::Sysctl {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::SysctlResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let file = TextFile::observe(self.sysctl_file(), true, Wanted::default(), context)?;
        let live = live_value(self);
        let overruled_by = match wanted_value(self).filter(|value| !is_same(live.as_deref(), value)) {
            Some(value) => overruling(&expand::path(self.sysctl_file(), context.environment), self.name(), value)?,
            None => None,
        };
        // A few settings can be written and not read.
        let is_in_kernel = live.is_some() || kernel_path(self.name()).exists();
        Ok(Observed { file, is_in_kernel, live, overruled_by })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (name, value) = (self.name().trim(), wanted_value(self));
        if name.is_empty() || value == Some("") {
            refuse!("name and value cannot be blank");
        }
        if name.contains(['\n', '=']) || value.is_some_and(|value| value.contains('\n')) {
            refuse!("a setting must fit on one line, with no '=' in its name");
        }
        let edited = edit(seen.file.content.as_deref().unwrap_or_default(), name, value);
        let writes = edited.map(|content| seen.file.rewrite(content, false, None)).transpose()?.unwrap_or_default();
        let live_differs = value.is_some_and(|value| !is_same(seen.live.as_deref(), value));
        let overruled =
            seen.overruled_by.iter().map(|file| format!("{} sets {name} otherwise at boot", file.display()));
        report.warnings.extend(overruled);
        let reload = self.reload.unwrap_or(true) && (live_differs || !writes.is_empty());
        // A setting that the kernel lacks is left to the reload, after which it is in the file for the next boot.
        let set_live = self.sysctl_set() && live_differs && (seen.live.is_some() || !reload);
        let mut changes = Vec::new();
        if set_live {
            changes.push(Change::SetLive);
        }
        changes.extend(writes.into_iter().map(|write| Change::File(write.into())));
        if reload {
            changes.push(Change::Reload);
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Effect> {
        let (name, wanted) = (self.name().trim(), wanted_value(self));
        let live = || {
            // A kernel module or an interface may bring the setting, and then perhaps with this very value.
            if context.intent == Intent::Preview && !seen.is_in_kernel {
                return Effect::unknown(format!("the kernel has no setting {name} yet"));
            }
            let effect = Effect::update(Claim::Sysctl(name.replace('/', ".")))
                .was_if_known("value", seen.live.as_deref().map(str::trim));
            effect.becomes_if_given("value", wanted).because(format!("{name} is not in force as wanted"))
        };
        match change {
            Change::File(change) => vec![change.effect(context).deleting_key(wanted.is_none().then(|| name.into()))],
            Change::SetLive => vec![live()],
            Change::Reload => {
                let is_set = (self.sysctl_set() && seen.live.is_some())
                    || wanted.is_none_or(|value| is_same(seen.live.as_deref(), value));
                let reload = Effect::restart(resource("settings of", self.sysctl_file()));
                (!is_set).then(live).into_iter().chain([reload]).collect()
            }
        }
    }

    fn at_stake(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Stake> {
        match change {
            Change::Reload => stakes_of_loading(&expand::path(self.sysctl_file(), context.environment)),
            Change::SetLive | Change::File(_) => Vec::new(),
        }
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        // A rehearsal loads no module, and so lacks the settings that one would bring.
        let may_be_missing = self.ignoreerrors() || rehearsal::is_inside();
        match change {
            Change::File(change) => change.apply(door).map(drop),
            Change::SetLive => {
                let line = format!("{}\n", wanted_value(self).unwrap_or_default());
                match door.tell_kernel(kernel_path(self.name()), &line) {
                    Err(error) if error.kind() == ErrorKind::NotFound && may_be_missing => Ok(()),
                    result => result.cannot("set", self.name()).and_then(|()| confirm(self, report)),
                }
            }
            Change::Reload => {
                let file = expand::text(self.sysctl_file(), door.environment);
                let sysctl = Program::tool("sysctl", door)?.args(may_be_missing.then_some("-e"));
                let output = sysctl.arg(format!("--load={file}")).run()?;
                // Some versions exit with 0 although the kernel refused a value.
                let refused =
                    ["Invalid argument", "Read-only file system"].iter().any(|why| output.stderr.contains(why));
                if output.rc != 0 || refused {
                    refuse!("Failed to reload sysctl: {}", output.complaint());
                }
                report.warnings.extend(output.stderr.lines().map(Into::into));
                confirm(self, report)
            }
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let key = self.name().trim().replace('/', ".");
        let live = self.state() != Presence::Absent && (self.sysctl_set() || self.reload.unwrap_or(true));
        let in_file = Claim::FileKey(proto::FileKey {
            path: expand::claimed_through_link(self.sysctl_file(), environment),
            key: key.clone(),
        });
        [in_file].into_iter().chain(live.then_some(Claim::Sysctl(key))).collect()
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Sysctl {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    /// A reload would also set the file's other keys, which may be suspended or paused.
    fn narrowed(&self) -> Option<Self> {
        self.reload.unwrap_or(true).then(|| Self { reload: Some(false), sysctl_set: Some(true), ..self.clone() })
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        let edited = edit(content.unwrap_or_default(), self.name().trim(), wanted_value(self));
        Some(Ok(edited.or_else(|| content.map(Into::into))))
    }
}

/// `None` for a setting that should be absent.
fn wanted_value(task: &proto::Sysctl) -> Option<&str> {
    let value = task.value().trim();
    (task.state() != Presence::Absent).then(|| match value.to_lowercase().as_str() {
        "y" | "yes" | "on" | "true" | "t" => "1",
        "n" | "no" | "off" | "false" | "f" => "0",
        _ => value,
    })
}

/// `None` also for a setting that can only be written.
fn live_value(task: &proto::Sysctl) -> Option<String> {
    fs::read_to_string(kernel_path(task.name())).ok()
}

/// The kernel takes hexadecimal and octal too, and shows decimal.
fn number(word: &str) -> Option<i128> {
    match word.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => i128::from_str_radix(word, if word.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

/// A list of numbers that is given in part keeps the rest.
fn is_same(live: Option<&str>, wanted: &str) -> bool {
    let Some(live) = live else { return false };
    let numbers = |text: &str| text.split_whitespace().map(number).collect::<Option<Vec<_>>>();
    live.split_whitespace().eq(wanted.split_whitespace())
        || numbers(live).zip(numbers(wanted)).is_some_and(|(live, wanted)| live.starts_with(&wanted))
}

/// The kernel may take a value and then hold another, such as fewer huge pages.
fn confirm(task: &proto::Sysctl, report: &mut Report<proto::SysctlResult>) -> Result<()> {
    let (Some(live), Some(wanted)) = (live_value(task), wanted_value(task)) else { return Ok(()) };
    if is_same(Some(&live), wanted) {
        return Ok(());
    }
    let found = format!("{} was set to '{wanted}', and the kernel has '{}'", task.name().trim(), live.trim());
    // Anything but a number it may only have spelt in its own way.
    if [&live, wanted].iter().flat_map(|text| text.split_whitespace()).all(|word| number(word).is_some())
        && !task.ignoreerrors()
    {
        refuse!("{found}");
    }
    report.warnings.push(found);
    Ok(())
}

/// In the order in which they are read.
fn files_at_boot() -> Vec<PathBuf> {
    let mut files = BTreeMap::new();
    for file in FOLDERS.iter().rev().flat_map(|folder| expand::glob(Path::new("/"), &format!("{folder}/*.conf"))) {
        files.insert(file.file_name().unwrap_or_default().to_owned(), file);
    }
    files.into_values().collect()
}

/// Those that `sysctl --system` loads.
pub(crate) fn files_of_system() -> Vec<PathBuf> {
    files_at_boot().into_iter().chain(Some("/etc/sysctl.conf".into()).filter(|file: &PathBuf| file.exists())).collect()
}

/// The settings that loading a file would give another value.
pub(crate) fn stakes_of_loading(file: &Path) -> Vec<Stake> {
    let mut stakes = Vec::new();
    for (key, value) in read_or_empty(file).unwrap_or_default().lines().map(str::trim).filter_map(setting) {
        let path = kernel_path(key.trim_start_matches('-'));
        let paths = if key.contains('*') { expand::glob(Path::new("/"), &path.to_string_lossy()) } else { vec![path] };
        for path in paths.iter().filter(|path| fs::read_to_string(path).is_ok_and(|live| !is_same(Some(&live), value)))
        {
            let name = path.to_string_lossy().trim_start_matches("/proc/sys/").replace('/', ".");
            stakes.push(Stake::live(Claim::Sysctl(name), None));
        }
    }
    stakes
}

/// The file that has the last word on a setting at boot, if that comes after `own` and says otherwise.
fn overruling(own: &Path, name: &str, value: &str) -> Result<Option<PathBuf>> {
    let (files, own) = (files_at_boot(), node::resolve(own));
    let Some(at) = files.iter().position(|file| node::resolve(file) == own) else { return Ok(None) };
    for file in files.iter().skip(at + 1).rev() {
        if let Some(last) = last_value(&read_or_empty(file)?, name) {
            return Ok((!is_same(Some(last), value)).then(|| file.clone()));
        }
    }
    Ok(None)
}

fn setting(line: &str) -> Option<(&str, &str)> {
    line.split_once('=').filter(|_| !line.starts_with(['#', ';'])).map(|(key, value)| (key.trim(), value.trim()))
}

/// A key may have slashes for its dots, and a `-` before it.
fn is_key_of(key: &str, name: &str) -> bool {
    key == name
        || ((key.contains('/') || name.contains('/') || key.starts_with('-'))
            && kernel_path(key.trim_start_matches('-')) == kernel_path(name))
}

fn last_value<'a>(content: &'a str, name: &str) -> Option<&'a str> {
    content.lines().map(str::trim).filter_map(setting).rfind(|(key, _)| is_key_of(key, name)).map(|(_, value)| value)
}

/// Whichever of `.` and `/` comes first in a name is its separator, and the other stands for a dot.
fn kernel_path(name: &str) -> PathBuf {
    let name = name.trim();
    let separator = name.chars().find(|c| matches!(c, '.' | '/')).unwrap_or('.');
    let parts = name.split(separator).map(|part| part.replace('/', ".")).filter(|part| part != "..");
    ["/proc/sys".to_owned()].into_iter().chain(parts).collect()
}

/// The file's new content, unless the setting is right already. As in Ansible, every setting loses its spaces.
fn edit(content: &[u8], name: &str, value: Option<&str>) -> Option<Vec<u8>> {
    let content = text::decode(content);
    if last_value(&content, name) == value {
        return None;
    }
    let mut ours = value.map(|value| format!("{name}={value}\n"));
    let mut edited = String::new();
    for line in content.lines().map(str::trim) {
        edited.extend(match setting(line) {
            Some((key, _)) if is_key_of(key, name) => ours.take(),
            Some((key, value)) => Some(format!("{key}={value}\n")),
            None => Some(format!("{line}\n")),
        });
    }
    edited.extend(ours);
    Some(text::encode(&edited))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_one_setting() {
        for (before, value, after) in [
            ("", Some("1"), Some("a.b=1\n")),
            ("# a.b=2\n a.b = 1 \n", Some("1"), None),
            ("a.b=1\nc = 3\n\na.b=2", Some("1"), Some("a.b=1\nc=3\n\n")),
            ("c=1\nc=2\n; a.b = 0\n", Some("1 2"), Some("c=1\nc=2\n; a.b = 0\na.b=1 2\n")),
            ("a.b=1\n", None, Some("")),
            ("a.bc=1\n", None, None),
            ("a.b=1\na/b=0\n", Some("1"), Some("a.b=1\n")),
            ("-a.b=1\n", None, Some("")),
        ] {
            assert_eq!(edit(before.as_bytes(), "a.b", value).as_deref(), after.map(str::as_bytes), "{before}");
        }
    }

    #[test]
    fn compares_values_as_the_kernel_reads_them() {
        for (live, wanted, same) in [
            ("16\n", "0x10", true),
            ("4\t4\t1\t7", "4 4", true),
            ("4", "4 4", false),
            ("a b", "a", false),
            ("0", "00", true),
        ] {
            assert_eq!(is_same(Some(live), wanted), same, "{live} {wanted}");
        }
    }

    #[test]
    fn finds_a_setting_in_the_kernel() {
        for name in ["net.ipv4.conf.eth0/7.rp_filter", "net/ipv4/conf/eth0.7/rp_filter"] {
            assert_eq!(kernel_path(name), PathBuf::from("/proc/sys/net/ipv4/conf/eth0.7/rp_filter"));
        }
        assert!(kernel_path("/../../etc/passwd").starts_with("/proc/sys/etc"));
    }
}
