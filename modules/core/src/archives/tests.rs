//! `archive` and `unarchive` in a scratch folder, with the real `tar`.

use std::process::Command;

use hostwright_proto as proto;
use proto::task::Module;

use crate::testing::Bench;

fn shell(bench: &Bench, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(bench.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn pack(bench: &Bench, path: &str, dest: &str) -> proto::Archive {
    proto::Archive { path: Vec::from_iter(bench.arg(path)), dest: bench.arg(dest), ..Default::default() }
}

fn unpack(bench: &Bench, src: &str) -> Module {
    let (src, dest) = (bench.arg(src), bench.arg("out"));
    Module::Unarchive(proto::Unarchive { src, dest, remote_src: Some(true), ..Default::default() })
}

/// Applies a task twice, and returns whether each run changed something.
fn twice(bench: &Bench, task: &Module) -> [bool; 2] {
    [(); 2].map(|()| {
        let outcome = bench.run(task, hostwright_host::Intent::Apply);
        assert!(!outcome.failed, "{outcome:?}");
        outcome.changed
    })
}

#[test]
fn a_second_run_keeps_what_the_first_removed() {
    for dest in ["all.tgz", "same/sub/all.tgz"] {
        let bench = Bench::new();
        shell(&bench, "mkdir -p logs/sub; ln -s logs same; touch logs/sub/a logs/sub/b.keep");
        let exclusion_patterns = vec!["*.keep".into()];
        let task = proto::Archive { remove: Some(true), exclusion_patterns, ..pack(&bench, "logs", dest) };
        assert_eq!(twice(&bench, &Module::Archive(task)), [true, false]);
        assert_eq!(shell(&bench, &format!("tar -tf {dest}")), "logs/sub/\nlogs/sub/a\n");
    }
}

#[test]
fn an_archive_is_not_its_own_source() {
    let bench = Bench::new();
    shell(&bench, "echo mine >a");
    assert!(bench.refusal(&Module::Archive(pack(&bench, "a", "a"))).contains("name another"));
    assert_eq!(twice(&bench, &Module::Archive(pack(&bench, "*", "a"))), [false, false]);
}

#[test]
fn a_link_to_a_folder_gives_its_files() {
    let bench = Bench::new();
    shell(&bench, "mkdir disk; touch disk/a; ln -s disk data");
    assert_eq!(twice(&bench, &Module::Archive(pack(&bench, "data", "all.tgz"))), [true, false]);
    assert_eq!(shell(&bench, "tar -tf all.tgz"), "data/a\n");
}

#[test]
fn a_folder_does_not_replace_a_link_to_one() {
    let bench = Bench::new();
    shell(&bench, "mkdir -p lib out/usr/lib; ln -s usr/lib out/lib; touch lib/a; tar -cf a.tar ./lib");
    assert_eq!(twice(&bench, &unpack(&bench, "a.tar")), [true, false]);
    assert_eq!(shell(&bench, "readlink out/lib; ls out/usr/lib"), "usr/lib\na\n");
}

#[test]
fn a_compressed_note_is_no_archive() {
    let bench = Bench::new();
    shell(&bench, "mkdir out; echo Not Found | gzip >a.tgz");
    assert!(bench.refusal(&unpack(&bench, "a.tgz")).contains("Failed to find handler"));
}

#[test]
fn a_gzipped_archive_is_what_tar_takes_it_for() {
    for (make, options, is_unpacked) in [
        ("gzip <a.tar", "", true),
        ("gzip <a.tar", "-z", true),
        ("head -c 700 a.tar | gzip; tail -c +701 a.tar | gzip", "", true),
        ("gzip <a.tar; head -c 512 /dev/zero", "", true),
        ("gzip <a.tar | head -c -6", "", false),
        ("gzip <a.tar | gzip", "", false),
    ] {
        let bench = Bench::new();
        shell(&bench, &format!("mkdir out; seq 9999 >a; tar -cf a.tar a; ({make}) >a.tgz"));
        let Module::Unarchive(task) = unpack(&bench, "a.tgz") else { unreachable!() };
        let extra_opts = options.split_terminator(' ').map(Into::into).collect();
        let task = Module::Unarchive(proto::Unarchive { extra_opts, ..task });
        if !is_unpacked {
            assert!(bench.refusal(&task).contains("Failed to find handler"), "{make}");
            continue;
        }
        assert_eq!(twice(&bench, &task), [true, false], "{make}");
        shell(&bench, "cmp a out/a; echo 0 | dd of=out/a conv=notrunc; touch -r a out/a");
        assert_eq!(twice(&bench, &task), [true, false], "{make}");
    }
}
