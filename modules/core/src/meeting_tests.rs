//! Tasks that meet on one path.

use std::os::unix::fs::symlink;
use std::{fs, thread};

use hostwright_host::Intent;
use hostwright_host::door::Door;
use hostwright_host::locks::{Lock, RUN_PATIENCE};
use hostwright_proto::{self as proto, task};

use crate::testing::Bench;

fn run_at_once(bench: &Bench, tasks: impl IntoIterator<Item = task::Module>) -> Vec<proto::Outcome> {
    thread::scope(|scope| {
        let start = |module| {
            scope.spawn(|| crate::testing::run(&proto::Task { module: Some(module) }, &bench.context(Intent::Apply)))
        };
        let threads: Vec<_> = tasks.into_iter().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn shell(cmd: &str, chdir: Option<String>, creates: &str) -> task::Module {
    let options = Some(proto::CommandOptions { chdir, creates: Some(creates.into()), ..Default::default() });
    task::Module::Shell(proto::Shell { cmd: Some(cmd.into()), options, ..Default::default() })
}

#[test]
fn no_edit_is_lost_however_the_path_is_spelt() {
    let mut bench = Bench::new();
    fs::create_dir(bench.path("real")).unwrap();
    fs::write(bench.path("real/list"), "").unwrap();
    symlink("real", bench.path("folder")).unwrap();
    symlink("real/list", bench.path("link")).unwrap();
    bench.environment.insert("WHERE".into(), bench.arg("real").unwrap());
    let spellings = ["real/list", "folder/list", "link", "real/../real/list"].map(|name| bench.arg(name));
    let spellings = [&spellings[..], &[Some("$WHERE/list".into())]].concat();
    let add = |number: usize| {
        let (path, line) = (spellings[number % spellings.len()].clone(), Some(number.to_string()));
        task::Module::LineInFile(proto::LineInFile { path, line, ..Default::default() })
    };
    let outcomes = run_at_once(&bench, (0..30).map(add));
    assert!(outcomes.iter().all(|outcome| outcome.changed), "{outcomes:?}");
    assert_eq!(bench.read("real/list").lines().count(), 30);
}

#[test]
fn what_a_command_creates_is_made_once() {
    let bench = Bench::new();
    let make = |number: usize| {
        let creates = if number.is_multiple_of(2) { "done".into() } else { bench.arg("done").unwrap() };
        shell("echo ran >>runs; sleep 0.05; touch done", bench.arg(""), &creates)
    };
    let outcomes = run_at_once(&bench, (0..8).map(make));
    assert_eq!(outcomes.iter().filter(|outcome| outcome.changed).count(), 1);
    assert_eq!(bench.read("runs"), "ran\n");
}

#[test]
fn tasks_with_different_claims_run_side_by_side() {
    let bench = Bench::new();
    let meet = |(own, other)| {
        let cmd = format!("touch {own}; timeout 20 sh -c 'until [ -e {other} ]; do sleep 0.01; done'");
        shell(&cmd, bench.arg(""), own)
    };
    let outcomes = run_at_once(&bench, [("a", "b"), ("b", "a")].map(meet));
    assert!(outcomes.iter().all(|outcome| outcome.changed && !outcome.failed), "{outcomes:?}");
}

#[test]
fn a_cancelled_task_stops_waiting_and_names_the_holder() {
    let mut bench = Bench::new();
    bench.cancel_after = Some("");
    let _held = Door::open(&Lock::on_path(&bench.path("done")), RUN_PATIENCE, &bench.context(Intent::Apply)).unwrap();
    let outcomes = run_at_once(&bench, [shell("touch done", bench.arg(""), "done")]);
    assert!(outcomes[0].msg().contains(&format!("waited for process {}", std::process::id())), "{outcomes:?}");
    assert!(!bench.path("done").exists());
}
