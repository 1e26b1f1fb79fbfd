//! A rehearsal on one host beside a real run on its twin: both must name the same files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{assert_has_effects, effects, own_file, rehearse};
use crate::harness::Lab;

/// A line for each path and one for its content. Logins and the journal write elsewhere.
const FILES: &str = r"find / -xdev \( -name '.hostwright*' -o -path /var/log/journal -o -name 'wtmp*' -o -name 'lastlog*' \) \
    -prune -o -printf '%p\t%y %m %U:%G %l\n' -type f -printf '%p\t%s %C@\n'";

fn files(lab: &Lab, host: &str) -> BTreeMap<String, String> {
    let mut files = BTreeMap::<String, String>::new();
    for (path, facts) in lab.on(host, FILES).lines().filter_map(|line| line.split_once('\t')) {
        *files.entry(path.into()).or_default() += &format!("{facts}\t");
    }
    files
}

/// Runs the playbook on `h2`. `h1` is still as `h2` was, so it tells a file that was only written again.
fn changed_by_run(lab: &Lab, run: impl FnOnce()) -> BTreeSet<String> {
    let before = files(lab, "h2");
    run();
    let after = files(lab, "h2");
    let differs = |path: &&String| before.get(*path) != after.get(*path);
    let is_topmost =
        |path: &&String| Path::new(path).parent().is_none_or(|up| after.contains_key(up.to_str().unwrap()));
    let touched = before.keys().chain(after.keys()).filter(differs).filter(is_topmost);
    let mut changed = BTreeSet::from_iter(touched.cloned());

    let attributes =
        |files: &BTreeMap<String, String>, path: &str| Some(files.get(path)?.split('\t').next()?.to_owned());
    let rewritten = changed.iter().filter(|path| attributes(&before, path) == attributes(&after, path));
    let command = Vec::from_iter(["md5sum", "/dev/null"].into_iter().chain(rewritten.map(String::as_str)));
    let [old, new] = ["h1", "h2"].map(|host| lab.hosts(&[&["exec", host], &command[..]].concat()));
    for (line, _) in old.lines().zip(new.lines()).filter(|(old, new)| old == new) {
        changed.remove(line.split_once("  ").unwrap().1);
    }
    changed
}

/// Gives the paths that only one of the two names, after a `-` for the run and a `+` for the rehearsal.
fn differences(lab: &Lab, play: &str, roles: &str) -> Vec<String> {
    lab.write("play.yml", play);
    lab.inventory([("h1", "")]);
    let untouched = files(lab, "h1");
    rehearse(lab, "play.yml").env("ANSIBLE_ROLES_PATH", roles).finish().expect(0, &[]);
    assert!(files(lab, "h1") == untouched, "the rehearsal has changed its host");
    let changed = changed_by_run(lab, || {
        let run = lab.play_file("play.yml", [("h2", "")]).args(&["--report", "effects=made"]);
        run.env("ANSIBLE_ROLES_PATH", roles).finish().expect(0, &[]);
    });

    let (rehearsed, mut made) = (effects(lab, "effects"), effects(lab, "made"));
    made.retain(|effect| !rehearsed.contains(effect));
    assert_eq!(made, [], "the rehearsal lacks these effects of the modules");

    let mut named = BTreeSet::new();
    for (_, effect) in rehearsed {
        match effect.split_once(' ') {
            // /run and /tmp are other filesystems, which the listing leaves out.
            Some((_, path)) if !path.starts_with('/') || path.starts_with("/run/") || path.starts_with("/tmp/") => {}
            // One that a task makes and a later one removes is no change of the whole run.
            Some(("delete", path)) if !untouched.contains_key(path) => {
                named.retain(|made: &String| !Path::new(made).starts_with(path));
            }
            Some(("create" | "update" | "delete", path)) => drop(named.insert(path.to_owned())),
            _ => {}
        }
    }
    println!("the run has changed {} paths, and the rehearsal names {}", changed.len(), named.len());
    let only_run = changed.difference(&named).map(|path| format!("-{path}"));
    only_run.chain(named.difference(&changed).map(|path| format!("+{path}"))).collect()
}

#[test]
fn a_rehearsal_names_the_files_that_a_run_changes() {
    let lab = Lab::up(2);
    for host in ["h1", "h2"] {
        lab.on(host, "/share/samples/use apt");
    }
    assert_eq!(differences(&lab, "[{hosts: all, gather_facts: false, roles: [site]}]", &own_file("roles")), [""; 0]);
    assert_has_effects(&lab, &[("Packages", "create /opt/hw-lib"), ("Start", "update site.service")]);
}

#[test]
#[ignore = "needs ROLES: .ci/slow rehearsals"]
fn public_roles_are_rehearsed_as_they_run() {
    let roles = std::env::var("ROLES").expect("ROLES must name a folder with geerlingguy's roles");
    let packages = ["nginx", "fail2ban", "unattended-upgrades", "git", "python3-pip", "redis-server"];
    let mut found = Vec::new();
    for role in ["nginx", "security", "git", "pip", "redis"] {
        let lab = Lab::up(2);
        if role == "nginx" {
            lab.script("repo.sh", &[&["role-rehearsals"], &packages[..]].concat());
        }
        for host in ["h1", "h2"] {
            lab.on(host, "/share/samples/use apt role-rehearsals");
        }
        let play =
            format!("[{{hosts: all, roles: [ansible-role-{role}], vars: {{security_ssh_permit_root_login: 'yes'}}}}]");
        found.extend(differences(&lab, &play, &roles).into_iter().map(|path| format!("{role}: {path}")));
    }
    // What the services write when they start.
    let of_services = [
        "nginx: -/var/lib/nginx/",
        "security: -/var/lib/fail2ban/fail2ban.sqlite3",
        "security: -/var/log/unattended-upgrades/unattended-upgrades-shutdown.log",
        "redis: -/var/lib/redis/dump.rdb",
        "redis: -/var/log/redis/redis-server.log",
        "redis: -/var/tmp/systemd-private-",
    ];
    found.retain(|line| !of_services.iter().any(|start| line.starts_with(start)));
    assert_eq!(found, [""; 0]);
}
