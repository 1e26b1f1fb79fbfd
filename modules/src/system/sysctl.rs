//! `sysctl`: a kernel setting, in a file and in the running kernel.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use hostwright_proto as proto;
use proto::Presence;

use crate::driver::{Claim, Module, Report};
use crate::edits::{TextFile, text};
use crate::failure::{Attempt, Result, refuse};
use crate::files::attributes::Wanted;
use crate::files::change::Change as FileChange;
use crate::host::expand;
use crate::host::program::Program;
use crate::{Context, Healing};

pub(crate) struct Observed {
    file: TextFile,
    /// The running kernel's value, if it has the setting.
    live: Option<String>,
}

pub(crate) enum Change {
    SetLive,
    File(Box<FileChange>),
    Reload,
}

impl Module for proto::Sysctl {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::SysctlResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let file = TextFile::observe(self.sysctl_file(), true, Wanted::default(), context)?;
        Ok(Observed { file, live: fs::read_to_string(kernel_path(self.name())).ok() })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (name, value) = (self.name().trim(), wanted_value(self));
        if name.is_empty() || value == Some("") {
            refuse!("name and value cannot be blank");
        }
        if name.contains(['\n', '=']) || value.is_some_and(|value| value.contains('\n')) {
            refuse!("a setting must fit on one line, with no '=' in its name");
        }
        let edited = edit(seen.file.content.as_deref().unwrap_or_default(), name, value);
        let writes = edited.map(|content| seen.file.rewrite(content, false, None)).transpose()?.unwrap_or_default();
        let is_live =
            |value: &str| seen.live.as_ref().is_some_and(|live| live.split_whitespace().eq(value.split_whitespace()));
        let live_differs = value.is_some_and(|value| !is_live(value));
        let reload = self.reload.unwrap_or(true) && (live_differs || !writes.is_empty());
        // A setting that the kernel lacks is left to the reload, after which it is in the file for the next boot.
        let set_live = self.sysctl_set() && live_differs && (seen.live.is_some() || !reload);
        let writes = writes.into_iter().map(|write| Change::File(write.into()));
        Ok(set_live
            .then_some(Change::SetLive)
            .into_iter()
            .chain(writes)
            .chain(reload.then_some(Change::Reload))
            .collect())
    }

    fn apply(&self, change: &Change, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(change) => change.apply(context).map(drop),
            Change::SetLive => {
                let line = format!("{}\n", wanted_value(self).unwrap_or_default());
                let file = OpenOptions::new().write(true).open(kernel_path(self.name()));
                match file.and_then(|mut file| file.write_all(line.as_bytes())) {
                    Err(error) if error.kind() == ErrorKind::NotFound && self.ignoreerrors() => Ok(()),
                    result => result.cannot("set", self.name()),
                }
            }
            Change::Reload => {
                let file = expand::text(self.sysctl_file(), context.environment);
                let sysctl = Program::tool("sysctl", context)?.args(self.ignoreerrors().then_some("-e"));
                let output = sysctl.arg(format!("--load={file}")).run()?;
                // Some versions exit with 0 although the kernel refused a value.
                let refused =
                    ["Invalid argument", "Read-only file system"].iter().any(|why| output.stderr.contains(why));
                if output.rc != 0 || refused {
                    refuse!("Failed to reload sysctl: {}", output.complaint());
                }
                report.warnings.extend(output.stderr.lines().map(Into::into));
                Ok(())
            }
        }
    }

    fn diff(&self, change: &Change, context: &Context) -> Option<proto::Diff> {
        let Change::File(change) = change else { return None };
        Some(change.diff(context))
    }

    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn drift(&self, change: &Change) -> Option<String> {
        match change {
            Change::File(change) => Some(change.drift()),
            Change::SetLive | Change::Reload => Some(format!("{} is not in force as pinned", self.name().trim())),
        }
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        let edited = edit(content.unwrap_or_default(), self.name().trim(), wanted_value(self));
        Some(Ok(edited.or_else(|| content.map(Into::into))))
    }

    fn claims(&self) -> Vec<Claim> {
        let key = self.name().trim().replace('/', ".");
        let live = self.state() != Presence::Absent && (self.sysctl_set() || self.reload.unwrap_or(true));
        let in_file =
            Claim::FileKey(proto::FileKey { path: expand::claimed_through_link(self.sysctl_file()), key: key.clone() });
        [in_file].into_iter().chain(live.then_some(Claim::Sysctl(key))).collect()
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

/// Whichever of `.` and `/` comes first in a name is its separator, and the other stands for a dot.
fn kernel_path(name: &str) -> PathBuf {
    let name = name.trim();
    let separator = name.chars().find(|c| matches!(c, '.' | '/')).unwrap_or('.');
    let parts = name.split(separator).map(|part| part.replace('/', ".")).filter(|part| part != "..");
    ["/proc/sys".to_owned()].into_iter().chain(parts).collect()
}

/// The file's new content, unless the setting is right already. As in Ansible, every setting loses its spaces.
fn edit(content: &[u8], name: &str, value: Option<&str>) -> Option<Vec<u8>> {
    fn setting(line: &str) -> Option<(&str, &str)> {
        line.split_once('=').filter(|_| !line.starts_with(['#', ';'])).map(|(key, value)| (key.trim(), value.trim()))
    }
    let content = text::decode(content);
    let lines = content.lines().map(str::trim);
    if lines.clone().filter_map(setting).rfind(|(key, _)| *key == name).map(|(_, value)| value) == value {
        return None;
    }
    let mut ours = value.map(|value| format!("{name}={value}\n"));
    let mut edited = String::new();
    for line in lines {
        edited.extend(match setting(line) {
            Some((key, _)) if key == name => ours.take(),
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
        ] {
            assert_eq!(edit(before.as_bytes(), "a.b", value).as_deref(), after.map(str::as_bytes), "{before}");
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
