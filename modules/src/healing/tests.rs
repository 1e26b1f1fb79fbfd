use std::fs;
use std::os::unix::fs::PermissionsExt;

use hostwright_core_modules::driver::healing::{Health, Pinnable};
use hostwright_host::Intent;
use hostwright_proto as proto;
use proto::file::State;
use proto::task::Module;

use super::*;
use crate::testing::{Bench, blob};

fn task(module: Module) -> proto::Task {
    proto::Task { module: Some(module) }
}

fn with_mode(kind: proto::mode::Kind) -> Option<proto::FileAttributes> {
    Some(proto::FileAttributes { mode: Some(proto::Mode { kind: Some(kind) }), ..Default::default() })
}

fn copy(dest: Option<String>, content: &str, mode: u32) -> proto::Task {
    let kind = Some(proto::source_entry::Kind::File(blob(content.as_bytes())));
    let entries = vec![proto::SourceEntry { kind, ..Default::default() }];
    let file_attributes = with_mode(proto::mode::Kind::Bits(mode));
    task(Module::Copy(proto::Copy { dest, entries, file_attributes, ..Default::default() }))
}

fn line(path: Option<String>, regexp: &str, line: &str) -> proto::Task {
    let (regexp, line) = (Some(regexp.into()), Some(line.into()));
    task(Module::LineInFile(proto::LineInFile { path, regexp, line, ..Default::default() }))
}

fn file(path: Option<String>, state: State) -> proto::File {
    proto::File { path, state: Some(state.into()), ..Default::default() }
}

#[test]
fn tasks_on_one_path_are_compared_by_their_end_state() {
    let mut bench = Bench::new();
    bench.blobs.push(b"a=1\nb=1\n".into());
    let path = bench.arg("conf");
    let runnable = with_mode(proto::mode::Kind::Symbolic("u+x".into()));
    let tasks = [
        copy(path.clone(), "a=1\nb=1\n", 0o640),
        line(path.clone(), "^a=", "a=2"),
        line(path.clone(), "^a=", "a=3"),
        task(Module::File(proto::File { file_attributes: runnable, ..file(path.clone(), State::File) })),
    ];
    let reconcile = |intent| reconcile_together(path.as_ref().unwrap(), &tasks, &bench.context(intent)).unwrap();

    assert!(
        matches!(reconcile(Intent::Preview), Health::Drifted { what, withheld: None, .. } if what.ends_with("is missing"))
    );
    assert_eq!(bench.snapshot(), []);
    reconcile(Intent::Apply);
    assert_eq!(bench.read("conf"), "a=3\nb=1\n");
    assert_eq!(fs::metadata(bench.path("conf")).unwrap().permissions().mode() & 0o777, 0o740);
    let healthy = bench.snapshot();
    assert_eq!(reconcile(Intent::Apply), Health::Right);
    assert_eq!(bench.snapshot(), healthy);
}

#[test]
fn a_tree_that_should_be_absent_is_left_but_a_file_goes() {
    let bench = Bench::new();
    fs::create_dir(bench.path("tree")).unwrap();
    fs::write(bench.path("file"), "").unwrap();
    for (name, stays) in [("tree", true), ("file", false)] {
        let absent = task(Module::File(file(bench.arg(name), State::Absent)));
        let Ok(Health::Drifted { withheld, .. }) = crate::reconcile(&absent, &bench.context(Intent::Apply)) else {
            panic!()
        };
        assert_eq!((withheld.is_some(), bench.path(name).exists()), (stays, stays));
    }
}

#[test]
fn a_copy_whose_source_has_gone_is_pinned_by_content() {
    let bench = Bench::new();
    fs::write(bench.path("dest"), "payload").unwrap();
    let remote =
        proto::Copy { src: bench.arg("gone"), dest: bench.arg("dest"), remote_src: Some(true), ..Default::default() };
    let pinnable = crate::pinned_form(&task(Module::Copy(remote)), &bench.context(Intent::Preview)).unwrap();
    let [Pinnable { task, content, .. }] = &pinnable[..] else { panic!() };
    assert_eq!(*content, Some((blob(b"payload"), Some(bench.path("dest")))));
    assert!(matches!(&task.module, Some(Module::Copy(copy)) if copy.src.is_none() && !copy.remote_src()));
}

#[test]
fn edits_fold_on_todays_source() {
    let bench = Bench::new();
    let path = bench.arg("dest");
    let remote =
        proto::Copy { src: bench.arg("src"), dest: path.clone(), remote_src: Some(true), ..Default::default() };
    let tasks = [task(Module::Copy(remote)), line(path.clone(), "^a=", "a=2")];
    for (source, expected) in [("a=1\nb=1\n", "a=2\nb=1\n"), ("a=1\nb=5\n", "a=2\nb=5\n")] {
        fs::write(bench.path("src"), source).unwrap();
        reconcile_together(path.as_ref().unwrap(), &tasks, &bench.context(Intent::Apply)).unwrap();
        assert_eq!(bench.read("dest"), expected);
    }
}

#[test]
fn an_edit_survives_the_repair_of_another_line() {
    let bench = Bench::new();
    let path = bench.arg("conf");
    fs::write(bench.path("conf"), "a=2\nb=2\n").unwrap();
    for (pinned, expected) in [(line(path.clone(), "^b=", "b=1"), true), (line(path.clone(), "^a", "a=1"), false)] {
        assert_eq!(survives(&line(path.clone(), "^a=", "a=2"), [&pinned], path.as_ref().unwrap()), expected);
    }
}

#[test]
fn tasks_agree_when_neither_undoes_the_other() {
    let path = || Some("/etc/a".to_owned());
    let plain = |state| task(Module::File(file(path(), state)));
    let moded = |state, bits| {
        task(Module::File(proto::File {
            file_attributes: with_mode(proto::mode::Kind::Bits(bits)),
            ..file(path(), state)
        }))
    };
    for (index, (ours, theirs, expected)) in [
        (copy(path(), "a", 0o644), copy(path(), "a", 0o644), true),
        (copy(path(), "a", 0o644), copy(path(), "b", 0o644), false),
        (copy(path(), "a", 0o600), copy(path(), "a", 0o644), false),
        (line(path(), "a", "a"), copy(path(), "a", 0o644), false),
        (line(path(), "a", "a"), line(path(), "a", "a"), true),
        (line(path(), "a", "ab"), line(path(), "a", "a"), false),
        (moded(State::File, 0o644), copy(path(), "a", 0o644), true),
        (plain(State::Absent), copy(path(), "a", 0o644), false),
        (plain(State::Directory), moded(State::Directory, 0o700), true),
        (moded(State::Directory, 0o755), moded(State::Directory, 0o700), false),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(agree(&ours, &theirs), expected, "case {index}");
    }
}

#[test]
fn a_pinned_command_runs_only_while_its_guard_lets_it() {
    let bench = Bench::new();
    let shell = |cmd: String| {
        let options = Some(proto::CommandOptions { creates: bench.arg("made"), ..Default::default() });
        task(Module::Shell(proto::Shell { cmd: Some(cmd), options, ..Default::default() }))
    };
    let reconcile = |task: &proto::Task, intent| crate::reconcile(task, &bench.context(intent));
    assert_eq!(reconcile(&shell("false".into()), Intent::Apply), Err("non-zero return code".into()));

    let makes = shell(format!("echo once >>{}", bench.path("made").display()));
    assert!(matches!(reconcile(&makes, Intent::Preview), Ok(Health::Drifted { withheld: None, .. })));
    assert_eq!(bench.snapshot(), []);
    assert!(matches!(reconcile(&makes, Intent::Apply), Ok(Health::Drifted { withheld: None, .. })));
    assert_eq!(reconcile(&makes, Intent::Apply), Ok(Health::Right));
    assert_eq!(bench.read("made"), "once\n");
}
