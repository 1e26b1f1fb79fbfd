//! `mount_facts`, and what `setup` shares with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};
use std::{fs, io};

use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, wait};
use hostwright_ostext::{from_os, to_path};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use nix::sys::statvfs::{Statvfs, statvfs};
use proto::mount_facts::OnTimeout;
use serde_json::{Value, json};

use super::read;
use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;
use crate::storage::fstab::unescape;
use crate::value::{map_of, to_value};

const DYNAMIC: [&str; 2] = ["/etc/mtab", "/proc/mounts"];
const STATIC: [&str; 1] = ["/etc/fstab"];
/// The source that stands for the output of `mount_binary`.
const PROGRAM: &str = "mount";

/// The UUID of each device that udev knows one of.
pub(super) struct Uuids(BTreeMap<PathBuf, String>);

impl Uuids {
    pub(super) fn read() -> Self {
        let links = fs::read_dir("/dev/disk/by-uuid").into_iter().flatten().flatten();
        Self(links.filter_map(|link| Some((link.path().canonicalize().ok()?, from_os(link.file_name())))).collect())
    }

    pub(super) fn of(&self, device: &str) -> Option<&str> {
        self.0.get(&Path::new(device).canonicalize().ok()?).map(String::as_str)
    }
}

pub(super) fn add_sizes(facts: &mut Value, usage: &Statvfs) {
    for (name, value) in [
        ("size_total", usage.fragment_size().saturating_mul(usage.blocks())),
        ("size_available", usage.fragment_size().saturating_mul(usage.blocks_available())),
        ("block_size", usage.block_size()),
        ("block_total", usage.blocks()),
        ("block_available", usage.blocks_available()),
        ("block_used", usage.blocks().saturating_sub(usage.blocks_available())),
        ("inode_total", usage.files()),
        ("inode_available", usage.files_available()),
        ("inode_used", usage.files().saturating_sub(usage.files_available())),
    ] {
        facts[name] = value.into();
    }
}

impl QueryModule for proto::MountFacts {
    type Returns = proto::SetupResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        if self.timeout.is_some_and(|seconds| seconds <= 0.0) {
            refuse!("timeout must be a positive number, or null");
        }
        let (uuids, warnings) = (Uuids::read(), &mut report.warnings);
        let mut mounts = Vec::new();
        for source in sources(self)? {
            for mut mount in entries(self, &source, context, warnings)? {
                if !fits(&self.devices, text(&mount, "device")) || !fits(&self.fstypes, text(&mount, "fstype")) {
                    continue;
                }
                let device = text(&mount, "device");
                mount["uuid"] = device.strip_prefix("UUID=").or_else(|| uuids.of(device)).into();
                if let Some(usage) = usage(self, text(&mount, "mount"), context, warnings)? {
                    add_sizes(&mut mount, &usage);
                }
                mounts.push(mount);
            }
        }
        let mut firsts: Vec<&Value> = Vec::new();
        for mount in &mounts {
            match firsts.iter().find(|first| first["mount"] == mount["mount"]) {
                None => firsts.push(mount),
                Some(first) if self.include_aggregate_mounts.is_none() && source_of(first) == source_of(mount) => {
                    warnings.push(format!(
                        "{} has several mounts on {}, and mount_points has the first: set include_aggregate_mounts",
                        source_of(mount),
                        text(mount, "mount")
                    ));
                }
                Some(_) => {}
            }
        }
        let points = map_of(firsts.into_iter().map(|mount| (text(mount, "mount").into(), to_value(mount.clone()))));
        let all = if self.include_aggregate_mounts() { mounts } else { Vec::new() };
        report.returns.ansible_facts = Some(map_of([
            ("mount_points".into(), proto::Value { kind: Some(proto::value::Kind::Map(points)) }),
            ("aggregate_mounts".into(), to_value(all.into())),
        ]));
        Ok(())
    }
}

fn text<'a>(facts: &'a Value, key: &str) -> &'a str {
    facts[key].as_str().unwrap_or_default()
}

fn source_of(mount: &Value) -> &str {
    text(&mount["ansible_context"], "source")
}

fn fits(patterns: &[String], text: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| fnmatch(pattern, text))
}

/// Each once, however many names lead to it.
fn sources(task: &proto::MountFacts) -> Result<Vec<String>> {
    let mut dynamic = DYNAMIC.to_vec();
    if !task.mount_binary().is_empty() && !DYNAMIC.iter().any(|path| Path::new(path).exists()) {
        dynamic.push(PROGRAM);
    }
    let mut named = Vec::new();
    let all = ["all".to_owned()];
    for source in if task.sources.is_empty() { &all } else { &task.sources[..] } {
        match source.as_str() {
            "" => refuse!("sources contains an empty string"),
            "all" => named.extend(dynamic.iter().chain(&STATIC)),
            "dynamic" => named.extend(&dynamic),
            "static" => named.extend(STATIC),
            other => named.push(other),
        }
    }
    let (mut sources, mut seen) = (Vec::new(), Vec::new());
    for source in named {
        let real = to_path(source).canonicalize().ok().filter(|_| source != PROGRAM).unwrap_or_else(|| source.into());
        if !seen.contains(&real) {
            seen.push(real);
            sources.push(source.to_owned());
        }
    }
    Ok(sources)
}

fn entries(
    task: &proto::MountFacts,
    source: &str,
    context: &Context,
    warnings: &mut Vec<String>,
) -> Result<Vec<Value>> {
    let (table, parse): (_, fn(&str) -> Option<Value>) =
        if source == PROGRAM { (listing(task, context, warnings)?, listed) } else { (read(to_path(source)), tabled) };
    let mut mounts = Vec::new();
    for line in table.unwrap_or_default().lines().map(str::trim) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        // The line is not quoted, since the file may be anything.
        let Some(mut mount) = parse(line) else {
            warnings.push(format!("{source} is left out, since a line of it does not describe a mount"));
            return Ok(Vec::new());
        };
        mount["ansible_context"] = json!({"source": source, "source_data": line});
        mounts.push(mount);
    }
    Ok(mounts)
}

/// A line in the format of fstab.
fn tabled(line: &str) -> Option<Value> {
    let fields = Vec::from_iter(line.split_whitespace().take_while(|field| !field.starts_with('#')).map(unescape));
    let [device, mount, fstype, options, numbers @ ..] = &fields[..] else { return None };
    let mut facts = json!({"device": device, "mount": mount, "fstype": fstype, "options": options});
    for (name, number) in ["dump", "passno"].into_iter().zip(numbers) {
        facts[name] = number.parse::<i64>().ok()?.into();
    }
    Some(facts)
}

/// A line that `mount` printed.
fn listed(line: &str) -> Option<Value> {
    let (device, rest) = line.split_once(" on ")?;
    let (mount, rest) = rest.rsplit_once(" type ")?;
    let (fstype, rest) = rest.split_once(" (")?;
    let (options, _label) = rest.rsplit_once(')')?;
    Some(json!({"device": device, "mount": mount, "fstype": fstype, "options": options}))
}

fn patience(task: &proto::MountFacts) -> Option<Duration> {
    Duration::try_from_secs_f64(task.timeout?).ok()
}

fn timed_out(task: &proto::MountFacts, what: &str, warnings: &mut Vec<String>) -> Result<()> {
    let msg = format!("{what} timed out after {} seconds", task.timeout());
    match task.on_timeout() {
        OnTimeout::Error | OnTimeout::Unspecified => return Err(msg.into()),
        OnTimeout::Warn => warnings.push(msg),
        OnTimeout::Ignore => {}
    }
    Ok(())
}

fn listing(task: &proto::MountFacts, context: &Context, warnings: &mut Vec<String>) -> Result<Option<String>> {
    let name = task.mount_binary();
    let Some(path) = program::find(name, context) else {
        refuse!("mount_binary must be a program, and '{name}' is not")
    };
    let program =
        Program::users(path, context).env("LC_ALL", "C.UTF-8").timeout(patience(task).unwrap_or(Duration::MAX));
    match program.try_run() {
        Ok(output) if output.rc == 0 => Ok(Some(output.stdout)),
        Ok(output) => refuse!("{name} failed: {}", output.complaint()),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => timed_out(task, name, warnings).map(|()| None),
        Err(error) => Err(error).cannot("run", name),
    }
}

/// A share whose server has gone never answers.
fn usage(
    task: &proto::MountFacts,
    point: &str,
    context: &Context,
    warnings: &mut Vec<String>,
) -> Result<Option<Statvfs>> {
    let (path, start) = (to_path(point), Instant::now());
    let answer = wait::detached(move || statvfs(&path));
    loop {
        match answer.recv_timeout(wait::TICK) {
            Err(RecvTimeoutError::Timeout) => {}
            answered => return Ok(answered.ok().and_then(|usage| usage.ok())),
        }
        if context.link.cancelled() {
            refuse!("the task was cancelled, or its timeout passed");
        }
        if patience(task).is_some_and(|patience| start.elapsed() >= patience) {
            return timed_out(task, &format!("reading the size of {point}"), warnings).map(|()| None);
        }
    }
}
