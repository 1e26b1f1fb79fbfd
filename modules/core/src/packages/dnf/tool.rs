//! Running dnf 4 or 5: a task's options, dnf's locks, and its queries.

use std::fs;
use std::path::Path;
use std::time::Instant;

use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, wait};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use proto::dnf::Backend;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rpm::Package;

const LOCKS: [&str; 3] =
    ["/var/lib/dnf/rpmdb_lock.pid", "/var/cache/dnf/metadata_lock.pid", "/var/cache/dnf/download_lock.pid"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Version {
    #[default]
    Four,
    Five,
}

#[derive(Deserialize)]
struct Repository {
    id: String,
    is_enabled: bool,
}

/// The dnf that a task gets, and the name of its program. It starts none.
pub(super) fn choose(task: &proto::Dnf, context: &Context) -> (Version, &'static str) {
    let usual = program::find("dnf", context).and_then(|path| path.canonicalize().ok());
    let is_usually_5 = usual.map_or_else(|| program::find("dnf5", context).is_some(), |path| path.ends_with("dnf5"));
    match (task.use_backend(), is_usually_5) {
        (Backend::Dnf4, true) => (Version::Four, "dnf-3"),
        (Backend::Dnf5, _) | (_, true) => (Version::Five, "dnf5"),
        (_, false) => (Version::Four, "dnf"),
    }
}

/// dnf with the task's options, once no other is running.
pub(super) fn dnf<'a>(task: &proto::Dnf, context: &Context<'a>) -> Result<Program<'a>> {
    wait_for_others(task, context)?;
    let (version, name) = choose(task, context);
    let dnf = || Program::tool(name, context).map(|dnf| dnf.args(options(task, version)));
    // Unlike `--enablerepo`, a setting passes over an unknown repository, as Ansible does. The later one wins.
    let switches = [(&task.disablerepo, 0), (&task.enablerepo, 1)];
    let mut switches = Vec::from_iter(switches.into_iter().flat_map(|(ids, on)| items(ids).map(move |id| (id, on))));
    // dnf 5 refuses that too.
    if version == Version::Five && !switches.is_empty() {
        let known = repositories(dnf()?)?;
        switches.retain(|(pattern, _)| known.iter().any(|repository| fnmatch(pattern, &repository.id)));
    }
    Ok(dnf()?.args(switches.iter().map(|(id, on)| format!("--setopt={id}.enabled={on}"))))
}

fn repositories(dnf5: Program) -> Result<Vec<Repository>> {
    let listed = dnf5.args(["repo", "list", "--all", "--json"]).check()?.stdout;
    serde_json::from_str(&listed).map_err(|error| format!("cannot read dnf's list of repositories: {error}").into())
}

fn options(task: &proto::Dnf, version: Version) -> Vec<String> {
    let is_5 = version == Version::Five;
    let best = task.best.or(task.nobest.map(|nobest| !nobest));
    let settings = [
        ("best", best),
        ("clean_requirements_on_remove", Some(task.autoremove())),
        ("install_weak_deps", task.install_weak_deps),
        ("localpkg_gpgcheck", Some(!task.disable_gpg_check())),
        ("sslverify", task.sslverify.filter(|verify| !verify)),
        // dnf.conf may have dnf pass over a name that it cannot install.
        ("strict", (!is_5).then_some(!task.skip_broken())),
        ("skip_broken", is_5.then_some(task.skip_broken())),
        ("skip_unavailable", is_5.then_some(false)),
        ("exit_on_lock", Some(false)),
    ];
    let settings = settings.into_iter().filter_map(|(name, on)| Some(format!("--setopt={name}={}", u8::from(on?))));
    let flags =
        [("--color=never", !is_5), ("--cacheonly", task.cacheonly()), ("--nogpgcheck", task.disable_gpg_check())];
    let root = task.installroot.clone().filter(|root| root != "/");
    let lifted = items(task.disable_excludes.as_slice()).map(|name| if is_5 && name == "all" { "*" } else { name });
    let lifted = Vec::from_iter(lifted).join(",");
    let lifted = (!lifted.is_empty()).then(|| {
        if is_5 { format!("--setopt=disable_excludes={lifted}") } else { format!("--disableexcludes={lifted}") }
    });
    let valued = [
        ("config", task.conf_file.as_slice()),
        ("installroot", root.as_slice()),
        ("releasever", task.releasever.as_slice()),
        ("enableplugin", &task.enable_plugin),
        ("disableplugin", &task.disable_plugin),
        ("exclude", &task.exclude),
    ];
    let valued = valued.iter().flat_map(|(name, values)| items(values).map(move |value| format!("--{name}={value}")));
    // dnf 4 falls back on the host's repositories by itself.
    let has_own_repositories = |root: &String| Path::new(root).join("etc/yum.repos.d").exists();
    let borrows = is_5 && root.as_ref().is_some_and(|root| !has_own_repositories(root));
    let flags = flags.into_iter().chain([("--use-host-config", borrows)]).filter(|(_, on)| *on);
    settings.chain(flags.map(|(flag, _)| flag.into())).chain(lifted).chain(valued).collect()
}

/// dnf 5 takes a group or an environment only by its ID, where playbooks also give its name.
pub(super) fn group_id(task: &proto::Dnf, name: &str, context: &Context) -> Result<Option<String>> {
    for listing in [&["group", "list", "--hidden"][..], &["environment", "list"]] {
        let table = dnf(task, context)?.args(["--quiet", "--assumeyes"]).args(listing).check()?.stdout;
        if let Some(id) = id_in(&table, name) {
            return Ok(Some(id.into()));
        }
    }
    Ok(None)
}

/// A row has the ID, the name, and whether it is installed.
fn id_in<'a>(table: &'a str, wanted: &str) -> Option<&'a str> {
    let rows = table.lines().skip(1).filter_map(|row| row.trim().rsplit_once(' ')?.0.split_once(' '));
    let mut fitting = rows.filter(|(id, name)| *id == wanted || name.trim().eq_ignore_ascii_case(wanted));
    fitting.clone().find(|(id, _)| *id == wanted).or(fitting.next()).map(|(id, _)| id)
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
pub(crate) fn query(task: &proto::Dnf, arguments: &[&str], context: &Context) -> Result<Vec<(Package, String)>> {
    // Only dnf 4 ends each line by itself.
    let format = "--queryformat=%{name}\t%{epoch}\t%{version}\t%{release}\t%{arch}\t%{repoid}\n";
    let found = dnf(task, context)?.args(["--quiet", "--assumeyes", "repoquery", format]).args(arguments).check()?;
    let parse = |line: &str| Some((Package::parse(line)?, line.rsplit('\t').next()?.into()));
    Ok(found.stdout.lines().filter_map(parse).collect())
}

/// The answer to the argument `list`.
pub(super) fn list(task: &proto::Dnf, context: &Context) -> Result<Vec<Value>> {
    let version = choose(task, context).0;
    let found = match task.list() {
        "repos" | "repositories" if version == Version::Five => {
            let enabled = repositories(dnf(task, context)?)?.into_iter().filter(|repository| repository.is_enabled);
            let ids = ["@System".into()].into_iter().chain(enabled.map(|repository| repository.id));
            return Ok(ids.map(|id| json!({ "repoid": id, "state": "enabled" })).collect());
        }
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
        let Package { name, version: own, release, arch, .. } = &package;
        let full = match version {
            Version::Four => format!("{}:{name}-{own}-{release}.{arch}", package.epoch.unwrap_or(0)),
            Version::Five => package.to_string(),
        };
        json!({
            "name": package.name, "arch": package.arch, "epoch": package.epoch.unwrap_or(0).to_string(),
            "release": package.release, "version": package.version, "envra": full, "nevra": full,
            "yumstate": if repo == "@System" { "installed" } else { "available" }, "repo": repo,
        })
    };
    Ok(found.into_iter().map(describe).collect())
}
