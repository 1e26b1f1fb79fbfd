//! Running dnf: a task's options, dnf's locks, and its queries.

use std::fs;
use std::path::Path;
use std::time::Instant;

use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, wait};
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::rpm::Package;

const LOCKS: [&str; 3] =
    ["/var/lib/dnf/rpmdb_lock.pid", "/var/cache/dnf/metadata_lock.pid", "/var/cache/dnf/download_lock.pid"];

/// dnf with the task's options, once no other is running.
pub(super) fn dnf<'a>(task: &proto::Dnf, context: &Context<'a>) -> Result<Program<'a>> {
    wait_for_others(task, context)?;
    Ok(Program::tool("dnf", context)?.args(options(task)))
}

fn options(task: &proto::Dnf) -> Vec<String> {
    let best = task.best.or(task.nobest.map(|nobest| !nobest));
    let settings = [
        ("best", best),
        ("clean_requirements_on_remove", Some(task.autoremove())),
        ("install_weak_deps", task.install_weak_deps),
        ("localpkg_gpgcheck", Some(!task.disable_gpg_check())),
        ("sslverify", task.sslverify.filter(|verify| !verify)),
        // dnf.conf may have dnf pass over a name that it cannot install.
        ("strict", Some(!task.skip_broken())),
        ("exit_on_lock", Some(false)),
    ];
    let settings = settings.into_iter().filter_map(|(name, on)| Some(format!("--setopt={name}={}", u8::from(on?))));
    let flags = [
        ("--color=never", true),
        ("--allowerasing", task.allowerasing()),
        ("--cacheonly", task.cacheonly()),
        ("--nogpgcheck", task.disable_gpg_check()),
    ];
    let root = task.installroot.clone().filter(|root| root != "/");
    // Unlike `--enablerepo`, a setting passes over an unknown repository, as Ansible does. The later one wins.
    let repos = [(&task.disablerepo, 0), (&task.enablerepo, 1)];
    let repos = repos.into_iter().flat_map(|(ids, on)| items(ids).map(move |id| format!("--setopt={id}.enabled={on}")));
    let valued = [
        ("config", task.conf_file.as_slice()),
        ("installroot", root.as_slice()),
        ("releasever", task.releasever.as_slice()),
        ("disableexcludes", task.disable_excludes.as_slice()),
        ("disableplugin", &task.disable_plugin),
        ("enableplugin", &task.enable_plugin),
        ("exclude", &task.exclude),
    ];
    let valued = valued.iter().flat_map(|(name, values)| items(values).map(move |value| format!("--{name}={value}")));
    settings
        .chain(flags.iter().filter(|(_, on)| *on).map(|(flag, _)| (*flag).into()))
        .chain(repos)
        .chain(valued)
        .collect()
}

/// The items of a list, each of which may be several with commas between.
pub(super) fn items(list: &[String]) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|item| item.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

/// Whether it had to wait.
pub(super) fn wait_for_others(task: &proto::Dnf, context: &Context) -> Result<bool> {
    let holder = || {
        let mut holders =
            LOCKS.iter().filter_map(|lock| Some((fs::read_to_string(lock).ok()?.trim().parse::<u32>().ok()?, lock)));
        holders.find(|(process, _)| Path::new(&format!("/proc/{process}")).exists())
    };
    let Some((first, lock)) = holder() else { return Ok(false) };
    context.link.notice(&format!("Waiting for process {first} to release {lock}"));
    let start = Instant::now();
    while let Some((process, lock)) = holder() {
        if task.lock_timeout.is_some_and(|limit| start.elapsed() >= wait::seconds(limit)) {
            refuse!("process {process} holds dnf's lock {lock}; raise lock_timeout to wait longer");
        }
        wait::sleep(wait::TICK, context)?;
    }
    Ok(true)
}

/// The packages that `dnf repoquery` finds, each with its repository.
pub(super) fn query(task: &proto::Dnf, arguments: &[&str], context: &Context) -> Result<Vec<(Package, String)>> {
    let format = "--queryformat=%{name}\t%{epoch}\t%{version}\t%{release}\t%{arch}\t%{repoid}";
    let found = dnf(task, context)?.args(["--quiet", "--assumeyes", "repoquery", format]).args(arguments).check()?;
    let parse = |line: &str| Some((Package::parse(line)?, line.rsplit('\t').next()?.into()));
    Ok(found.stdout.lines().filter_map(parse).collect())
}

/// The answer to the argument `list`.
pub(super) fn list(task: &proto::Dnf, context: &Context) -> Result<Vec<Value>> {
    let found = match task.list() {
        "repos" | "repositories" => {
            let listed = dnf(task, context)?.args(["--quiet", "repolist", "--enabled"]).check()?.stdout;
            let ids = listed.lines().skip(1).filter_map(|line| line.split_whitespace().next());
            return Ok(ids.map(|id| json!({ "repoid": id, "state": "enabled" })).collect());
        }
        "installed" => query(task, &["--installed"], context)?,
        "updates" | "upgrades" => query(task, &["--upgrades"], context)?,
        "available" => query(task, &[], context)?,
        spec => [query(task, &["--installed", "--", spec], context)?, query(task, &["--", spec], context)?].concat(),
    };
    let describe = |(package, repo): (Package, String)| {
        let full = format!(
            "{}:{}-{}-{}.{}",
            package.epoch.unwrap_or(0),
            package.name,
            package.version,
            package.release,
            package.arch
        );
        json!({
            "name": package.name, "arch": package.arch, "epoch": package.epoch.unwrap_or(0).to_string(),
            "release": package.release, "version": package.version, "envra": full, "nevra": full,
            "yumstate": if repo == "@System" { "installed" } else { "available" }, "repo": repo,
        })
    };
    Ok(found.into_iter().map(describe).collect())
}
