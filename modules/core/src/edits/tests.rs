use std::fs;

use super::*;
use crate::testing::Bench;

fn some(text: &str) -> Option<String> {
    Some(text.into())
}

/// A file, a task, and the file afterwards, which a second edit must leave alone.
type Row<E> = (&'static [u8], fn(&mut E), &'static [u8]);

#[track_caller]
fn check<E: TextEdit + Default>(rows: &[Row<E>]) {
    for (before, fill, after) in rows {
        let mut task = E::default();
        fill(&mut task);
        for content in [before, after] {
            let edited = task.edit(content, &mut Report::default()).unwrap();
            assert_eq!(edited.escape_ascii().to_string(), after.escape_ascii().to_string());
        }
    }
}

#[test]
fn lineinfile() {
    check::<proto::LineInFile>(&[
        (b"\xff\r\n\xf4\x8f\xbf\xbf", |t| t.line = some("a"), b"\xff\r\n\xf4\x8f\xbf\xbf\na\n"),
        (b"k=1\nk=2\n", |t| (t.regexp, t.line) = (some("^k="), some("k=3")), b"k=1\nk=3\n"),
        (b"k=1\nk=2\n", |t| (t.regexp, t.line, t.firstmatch) = (some("^k="), some("k=3"), Some(true)), b"k=3\nk=2\n"),
        (b"[a]", |t| (t.insertafter, t.line) = (some(r"\[a"), some("x")), b"[a]\nx\n"),
        (b"a\na\n", |t| (t.insertafter, t.line, t.firstmatch) = (some("a"), some("x"), Some(true)), b"a\nx\na\n"),
        (b"a\na\n", |t| (t.insertbefore, t.line) = (some("a"), some("x")), b"a\nx\na\n"),
        (b"#k=\xe9\n", |t| (t.regexp, t.line, t.backrefs) = (some("^#(.*)$"), some(r"\1"), Some(true)), b"k=\xe9\n"),
        (b"a\r\nb\na", |t| (t.line, t.state) = (some("a"), Some(proto::Presence::Absent.into())), b"b\n"),
    ]);
}

#[test]
fn blockinfile() {
    fn block(task: &mut proto::BlockInFile) -> &mut proto::BlockInFile {
        (task.marker, task.block) = (some("{mark}"), some("x"));
        task
    }
    check::<proto::BlockInFile>(&[
        (b"a", |t| block(t).prepend_newline = Some(true), b"a\n\nBEGIN\nx\nEND\n"),
        (b"a\r\nBEGIN\r\nold\r\nEND", |t| _ = block(t), b"a\r\nBEGIN\r\nx\r\nEND\r\n"),
        (b"a\nb\nc\n", |t| block(t).insertafter = some("(?m)^a\nb"), b"a\nb\nBEGIN\nx\nEND\nc\n"),
        (b"BEGIN\nold\nEND\n\xff\n", |t| block(t).block = None, b"\xff\n"),
    ]);
    let mut task = proto::BlockInFile::default();
    assert!(
        block(&mut task).edit(b"BEGIN\nEND\nmine\nBEGIN\n", &mut Report::default()).unwrap_err().msg.contains("line 4")
    );
}

#[test]
fn replace() {
    check::<proto::Replace>(&[
        (b"a 1\r\n\xff 1\r\n", |t| (t.regexp, t.replace) = (some("1"), some("2")), b"a 2\r\n\xff 2\r\n"),
        (b"a\r\nb\r\n", |t| t.regexp = some(r"\r$"), b"a\nb\n"),
        (b"x<x\nx>x>", |t| (t.regexp, t.after, t.before) = (some("x"), some("<"), some(">")), b"x<\n>x>"),
        (b"\xe9", |t| (t.regexp, t.replace, t.encoding) = (some("é"), some("è"), some("latin-1")), b"\xe8"),
        (
            b"\xfe\xff\0a",
            |t| (t.regexp, t.replace, t.encoding) = (some("a"), some("b"), some("UTF-16")),
            b"\xfe\xff\0b",
        ),
    ]);
}

#[test]
fn ini_file() {
    fn set(task: &mut proto::IniFile) -> &mut proto::IniFile {
        (task.section, task.option, task.value) = (some("s"), some("k"), some("v"));
        task
    }
    check::<proto::IniFile>(&[
        (b"", |t| _ = set(t), b"\n[s]\nk = v\n"),
        (b"\xef\xbb\xbf[s]\r\n;k=0\r\nkk=\xff\r\n", |t| _ = set(t), b"\xef\xbb\xbf[s]\r\nk = v\r\nkk=\xff\r\n"),
        (b"[s]\nk=0\n\n# next\n[t]\n", |t| set(t).exclusive = Some(false), b"[s]\nk=0\nk = v\n\n# next\n[t]\n"),
        (b"[s]\nk=v\n", |t| set(t).ignore_spaces = Some(true), b"[s]\nk=v\n"),
        (b"[s]\nk=0\n", |t| set(t).section = None, b"k = v\n[s]\nk=0\n"),
    ]);
}

#[test]
fn an_empty_block_still_makes_its_file() {
    let bench = Bench::new();
    let task = proto::BlockInFile { path: bench.arg("f"), create: Some(true), ..Default::default() };
    bench.converge(&proto::task::Module::BlockInFile(task));
    assert_eq!(bench.read("f"), "");
}

#[test]
fn an_edit_goes_through_a_link_and_makes_missing_folders() {
    let bench = Bench::new();
    std::os::unix::fs::symlink("new/real", bench.path("link")).unwrap();
    let task = proto::LineInFile { path: bench.arg("link"), line: some("a"), ..Default::default() };
    assert!(bench.refusal(&proto::task::Module::LineInFile(task.clone())).contains("does not exist"));
    bench.converge(&proto::task::Module::LineInFile(proto::LineInFile { create: Some(true), ..task }));
    assert_eq!((bench.read("new/real"), fs::read_link(bench.path("link")).is_ok()), ("a\n".into(), true));
}
