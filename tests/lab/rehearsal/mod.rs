//! `plan --rehearse`: what it shows, and that nothing of it reaches the host or stays there.
//!
//! Lab hosts share this machine's kernel. A command that would harm that, if the copy leaked, belongs in `vm`.

mod careless;
mod ends;
mod twins;
mod vm;

use serde_json::Value;

use crate::harness::{Lab, Run, tests_path};

/// Fails while anything of a rehearsal is left. Its mounts cannot outlast its processes.
const NOTHING_LEFT: &str = "! pgrep -f 'rehearsal-[is]' && ! pgrep -fx 'sleep 777' \
    && ! find /sys/fs/cgroup -name 'hostwright-rehearsa[l]-*' | grep . && ! grep rehearsa[l] /proc/mounts";

/// Rehearses a playbook on the hosts of `hosts.ini`, and writes the report `effects`.
fn rehearse<'a>(lab: &'a Lab, playbook: &str) -> Run<'a> {
    lab.command(&["plan", "--rehearse", "-i", "hosts.ini", playbook, "--report", "effects=effects"])
}

fn own_file(name: &str) -> String {
    tests_path(&format!("lab/rehearsal/{name}"))
}

/// Runs one of this folder's scripts on a host.
fn run_script(lab: &Lab, host: &str, name: &str, arguments: &[&str]) -> String {
    let script = std::fs::read_to_string(own_file(name)).unwrap();
    lab.hosts(&[&["exec", host, "sh", "-c", &script, "-"], arguments].concat())
}

/// Each effect of a report as its task, and its kind and name in one text.
fn effects(lab: &Lab, report: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for line in lab.read(report).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        for effect in line["effects"].as_array().unwrap() {
            let words = Vec::from_iter(["kind", "name"].into_iter().filter_map(|key| effect[key].as_str()));
            all.push((line["task"].as_str().unwrap().to_owned(), words.join(" ")));
        }
    }
    all
}

#[track_caller]
fn assert_has_effects(lab: &Lab, expected: &[(&str, &str)]) {
    let found = effects(lab, "effects");
    for (task, effect) in expected {
        let of_task = Vec::from_iter(found.iter().filter(|(name, _)| name.ends_with(task)).map(|(_, effect)| effect));
        assert!(of_task.iter().any(|found| found == effect), "'{task}' lacks '{effect}': {of_task:?}");
    }
}
