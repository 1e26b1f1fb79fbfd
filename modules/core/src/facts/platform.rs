//! The kernel, the host's names, the clock, and the user and environment that tasks run with.

use std::env;
use std::net::ToSocketAddrs;
use std::path::Path;
use std::time::Instant;

use hostwright_host::step::Step;
use hostwright_host::wait::detached;
use hostwright_host::{resolver, words};
use jiff::ZonedDateTime;
use nix::sys::utsname::uname;
use nix::unistd::{User, getegid, geteuid, getgid, getuid};
use serde_json::{Value, json};

use super::{Facts, Gathering, read};
use crate::system::runs_systemd;
use crate::system::systemd_socket::manager_property;

pub(super) fn collect(gathering: &mut Gathering) {
    let Ok(system) = uname() else { return };
    let (nodename, machine) = (system.nodename().to_string_lossy(), system.machine().to_string_lossy());
    let fqdn = fqdn(&nodename, gathering).unwrap_or_else(|| nodename.to_string());
    gathering.set_all(json!({
        "system": system.sysname().to_string_lossy(),
        "kernel": system.release().to_string_lossy(),
        "kernel_version": system.version().to_string_lossy(),
        "machine": machine,
        "architecture": machine,
        "userspace_bits": usize::BITS.to_string(),
        "nodename": nodename,
        "hostname": nodename.split('.').next(),
        "domain": fqdn.split_once('.').map_or("", |(_, domain)| domain),
        "fqdn": fqdn,
    }));
    if machine == "x86_64" {
        gathering.set("userspace_architecture", "x86_64");
    }
    if let Some(id) = read("/var/lib/dbus/machine-id").or_else(|| read("/etc/machine-id")) {
        gathering.set("machine_id", id);
    }
}

/// The first name with a dot that the host's own address goes by.
fn fqdn(nodename: &str, gathering: &mut Gathering) -> Option<String> {
    let (start, name) = (Instant::now(), nodename.to_owned());
    let resolved = detached(move || (name, 0).to_socket_addrs().ok()?.next()).recv_timeout(gathering.timeout);
    if resolved.is_err() {
        gathering.warnings.push(format!("DNS did not answer for {nodename} in time, so ansible_fqdn is that name"));
    }
    let address = resolved.ok()??.ip();
    let names = detached(move || resolver::names_of(address));
    let names = names.recv_timeout(gathering.timeout.saturating_sub(start.elapsed())).ok()?;
    names.iter().find(|name| name.contains('.')).or(names.first()).cloned()
}

pub(super) fn cmdline(gathering: &mut Gathering) {
    let (mut last, mut all) = (Facts::new(), Facts::new());
    for word in read("/proc/cmdline").and_then(|line| words::split(&line).ok()).unwrap_or_default() {
        let (name, value) = word.split_once('=').map_or((&*word, json!(true)), |(name, value)| (name, json!(value)));
        last.insert(name.into(), value.clone());
        match all.get_mut(name).filter(|_| value.is_string()) {
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = json!([first.take(), value]),
            None => drop(all.insert(name.into(), value)),
        }
    }
    gathering.set_all(json!({ "cmdline": last, "proc_cmdline": all }));
}

pub(super) fn date_time(gathering: &mut Gathering) {
    const LOCAL: &str = "year %Y,month %m,weekday %A,weekday_number %w,weeknumber %W,day %d,hour %H,minute %M,\
        second %S,epoch %s,epoch_int %s,date %Y-%m-%d,time %H:%M:%S,iso8601_basic %Y%m%dT%H%M%S%6f,\
        iso8601_basic_short %Y%m%dT%H%M%S,tz %Z,tz_offset %z";
    let now = ZonedDateTime::now();
    let formats = LOCAL.split(',').filter_map(|entry| entry.split_once(' '));
    let mut facts: Value = formats.map(|(name, format)| (name, now.strftime(format).to_string())).collect();
    facts["iso8601"] = now.timestamp().strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
    facts["iso8601_micro"] = now.timestamp().strftime("%Y-%m-%dT%H:%M:%S.%6fZ").to_string().into();
    let seasons = [1, 7].into_iter().filter_map(|month| now.with().month(month).day(1).build().ok());
    facts["tz_dst"] = seasons.max_by_key(ZonedDateTime::offset).map(|summer| summer.strftime("%Z").to_string()).into();
    gathering.set("date_time", facts);
}

pub(super) fn env(gathering: &mut Gathering) {
    let own = env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    gathering.set("env", own.chain(gathering.context.environment.clone()).collect::<Value>());
}

pub(super) fn user(gathering: &mut Gathering) {
    gathering.set_all(json!({
        "real_user_id": getuid().as_raw(),
        "effective_user_id": geteuid().as_raw(),
        "real_group_id": getgid().as_raw(),
        "effective_group_id": getegid().as_raw(),
    }));
    let Ok(Some(user)) = User::from_uid(getuid()) else { return };
    gathering.set_all(json!({
        "user_id": user.name,
        "user_uid": user.uid.as_raw(),
        "user_gid": user.gid.as_raw(),
        "user_gecos": hostwright_ostext::from_bytes(user.gecos.as_bytes()),
        "user_dir": hostwright_ostext::from_os(&user.dir),
        "user_shell": hostwright_ostext::from_os(&user.shell),
    }));
}

pub(super) fn service_mgr(gathering: &mut Gathering) {
    let has_systemd = Path::new("/run/systemd/system").exists()
        || Path::new("/sbin/init").read_link().is_ok_and(|init| init.ends_with("systemd"));
    let manager = if has_systemd {
        "systemd"
    } else if Path::new("/sbin/openrc").exists() {
        "openrc"
    } else if Path::new("/etc/init.d").exists() {
        "sysvinit"
    } else {
        "service"
    };
    gathering.set("service_mgr", manager);
}

pub(super) fn systemd(gathering: &mut Gathering) {
    if !runs_systemd() {
        return;
    }
    let Some(facts) = running_systemd(gathering).or_else(|| installed_systemd(gathering)) else { return };
    gathering.set("systemd", facts);
}

/// Only where it is sure to be the installed one. The task's `environment` could lead to another systemctl.
fn running_systemd(gathering: &Gathering) -> Option<Value> {
    let is_installed = Path::new("/proc/1/exe").read_link().is_ok_and(|program| program.ends_with("systemd/systemd"));
    if !is_installed || !gathering.context.environment.is_empty() {
        return None;
    }
    let (version, features) = (manager_property("Version")?, manager_property("Features")?);
    let number = version.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()?;
    Some(json!({ "version": number, "features": features }))
}

fn installed_systemd(gathering: &Gathering) -> Option<Value> {
    let printed = gathering.ask(&Step::new("systemctl --version"))?;
    let version = printed.split_whitespace().nth(1).and_then(|version| version.parse::<u32>().ok());
    Some(json!({ "version": version, "features": printed.lines().nth(1) }))
}
