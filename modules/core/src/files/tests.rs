use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use hostwright_host::Intent;
use hostwright_host::claim::{self, Claim};
use hostwright_proto as proto;
use proto::file::State;
use proto::task::Module as Task;

use crate::testing::{Bench, blob};

fn mode(bits: u32) -> Option<proto::FileAttributes> {
    let mode = Some(proto::Mode { kind: Some(proto::mode::Kind::Bits(bits)) });
    Some(proto::FileAttributes { mode, ..Default::default() })
}

fn mode_of(bench: &Bench, name: &str) -> u32 {
    fs::metadata(bench.path(name)).unwrap().mode() & 0o7777
}

fn copy(bench: &Bench, name: &str, content: &str) -> proto::Copy {
    let entry = proto::SourceEntry {
        kind: Some(proto::source_entry::Kind::File(blob(content.as_bytes()))),
        ..Default::default()
    };
    proto::Copy { dest: bench.arg(name), entries: vec![entry], ..Default::default() }
}

fn file(bench: &Bench, name: &str, state: State) -> proto::File {
    proto::File { path: bench.arg(name), state: Some(state.into()), ..Default::default() }
}

#[test]
fn a_replaced_file_keeps_its_attributes_and_its_backups() {
    let mut bench = Bench::new();
    bench.blobs = vec!["one\n".into(), "two\n".into()];
    fs::write(bench.path("f"), "old\n").unwrap();
    fs::set_permissions(bench.path("f"), Permissions::from_mode(0o640)).unwrap();
    let has_xattrs =
        rustix::fs::setxattr(bench.path("f"), "user.note", b"kept", rustix::fs::XattrFlags::empty()).is_ok();
    for (old, new) in [("old\n", "one\n"), ("one\n", "two\n")] {
        let outcome = bench.converge(&Task::Copy(proto::Copy { backup: Some(true), ..copy(&bench, "f", new) }));
        assert_eq!((&*outcome.diffs[0].before, &*outcome.diffs[0].after), (old, new));
        let Some(proto::detail::Module::Copy(result)) = outcome.detail.unwrap().module else { panic!() };
        assert_eq!((bench.read(result.backup_file()), mode_of(&bench, result.backup_file())), (old.into(), 0o640));
    }
    assert_eq!((bench.read("f"), mode_of(&bench, "f"), bench.snapshot().len()), ("two\n".into(), 0o640, 3));
    assert_eq!(rustix::fs::getxattr(bench.path("f"), "user.note", &mut [0; 8][..]).is_ok(), has_xattrs);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let mut bench = Bench::new();
    bench.blobs = vec!["new".into()];
    fs::write(bench.path("f"), "old").unwrap();
    nix::unistd::mkfifo(&bench.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut escaping = proto::Copy { source_is_directory: Some(true), ..copy(&bench, "tree", "new") };
    escaping.entries[0].path = "../f".into();
    let owner = Some(proto::FileAttributes { owner: Some("no-such-user".into()), ..Default::default() });
    for (task, why) in [
        (copy(&bench, "f", "cut short"), "cannot write"),
        (
            proto::Copy { validate: Some("grep -q good %s".into()), backup: Some(true), ..copy(&bench, "f", "new") },
            "failed to validate",
        ),
        (proto::Copy { file_attributes: owner, ..copy(&bench, "f", "new") }, "failed to look up user"),
        (copy(&bench, "pipe", "new"), "not a regular file"),
        (copy(&bench, "no/f", "new"), "does not exist"),
        (escaping, "leads out"),
    ] {
        let msg = bench.refusal(&Task::Copy(task));
        assert!(msg.contains(why), "{msg}");
    }
}

#[test]
fn content_that_the_host_has_is_not_fetched() {
    let bench = Bench::new();
    fs::write(bench.path("f"), "same").unwrap();
    bench.converge(&Task::Copy(proto::Copy { file_attributes: mode(0o400), ..copy(&bench, "f", "same") }));
}

#[test]
fn a_preview_names_what_an_earlier_task_may_make() {
    let mut bench = Bench::new();
    bench.blobs = vec!["new".into()];
    let group = Some(proto::FileAttributes { group: Some("no-such-group".into()), ..Default::default() });
    let outcome =
        bench.run(&Task::Copy(proto::Copy { file_attributes: group, ..copy(&bench, "no/f", "new") }), Intent::Preview);
    assert_eq!((outcome.changed, outcome.failed), (true, false));
    let needs = outcome.outlook.unwrap().needs.into_iter().map(|need| need.claim.unwrap().kind.unwrap());
    assert_eq!(Vec::from_iter(needs), [claim::node(bench.path("no")), Claim::Group("no-such-group".into())]);
}

#[test]
fn links_lead_neither_a_recursion_nor_a_removal_out_of_the_tree() {
    let bench = Bench::new();
    bench.converge(&Task::File(proto::File {
        file_attributes: mode(0o750),
        ..file(&bench, "out/in", State::Directory)
    }));
    bench.converge(&Task::File(file(&bench, "tree/sub", State::Directory)));
    for link in ["tree/door", "door"] {
        symlink(bench.path("out"), bench.path(link)).unwrap();
    }
    let recursive =
        proto::File { recurse: Some(true), file_attributes: mode(0o700), ..file(&bench, "tree", State::Directory) };
    assert!(bench.converge(&Task::File(recursive)).warnings[0].contains("door"));
    assert_eq!(["tree/sub", "out", "out/in"].map(|name| mode_of(&bench, name)), [0o700, 0o750, 0o750]);
    for name in ["door/", "tree"] {
        bench.converge(&Task::File(file(&bench, name, State::Absent)));
    }
    assert!(bench.refusal(&Task::File(file(&bench, "out/in/..", State::Absent))).contains("refusing"));
    assert_eq!(bench.snapshot().len(), 2);
}

#[test]
fn a_link_has_its_own_times_and_never_replaces_its_target() {
    let bench = Bench::new();
    fs::write(bench.path("f"), "data").unwrap();
    let link = |name| proto::File { src: Some("f".into()), force: Some(true), ..file(&bench, name, State::Link) };
    assert!(bench.refusal(&Task::File(link("f"))).contains("refusing"));
    let time = Some("200101010000.00".into());
    bench.converge(&Task::File(proto::File { follow: Some(false), modification_time: time, ..link("l") }));
    assert!(fs::symlink_metadata(bench.path("l")).unwrap().mtime() < fs::metadata(bench.path("f")).unwrap().mtime());
}

#[test]
fn a_copy_claims_each_path_once_spelt() {
    let bench = Bench::new();
    let mut task = copy(&bench, "a//./b/", "x");
    task.entries[0].path = "name".into();
    let claims = crate::find(&task.into_task()).unwrap().claims(&hostwright_host::Environment::new());
    assert_eq!(claims, [proto::claim::Kind::File(bench.arg("a/b/name").unwrap())]);
}

#[test]
fn a_way_back_out_of_a_missing_folder_loses_no_line() {
    let bench = Bench::new();
    fs::write(bench.path("real"), "one\n").unwrap();
    std::os::unix::fs::symlink("missing/../real", bench.path("back")).unwrap();
    std::os::unix::fs::symlink("missing/../round", bench.path("round")).unwrap();
    let add = |name| {
        let (line, create) = (Some("two".into()), Some(true));
        Task::LineInFile(proto::LineInFile { path: bench.arg(name), line, create, ..Default::default() })
    };
    assert!(bench.refusal(&add("missing/../real")).contains("a folder that does not exist"));
    assert!(bench.refusal(&add("round")).contains("in a circle"));
    bench.converge(&add("back"));
    assert_eq!(bench.read("real"), "one\ntwo\n");
}
