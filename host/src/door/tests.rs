use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::*;
use crate::files::node::{self, Kind};
use crate::journal::Unnamed;

fn open() -> Door<'static> {
    Door::open(&[], locks::RUN_PATIENCE, &Context::unlinked(Intent::Apply)).unwrap()
}

fn contents(folder: &Path) -> Vec<(PathBuf, u32, Option<PathBuf>, Vec<u8>)> {
    let mut all = Vec::new();
    node::walk(folder, |path, node| {
        let bytes = if node.kind == Kind::File { fs::read(&path).unwrap() } else { Vec::new() };
        all.push((path, node.mode, node.target, bytes));
        Ok(())
    })
    .unwrap();
    all
}

#[test]
fn a_preview_has_no_door() {
    assert!(Door::open(&[], locks::RUN_PATIENCE, &Context::unlinked(Intent::Preview)).is_err());
}

#[test]
fn a_roll_back_gives_each_path_what_it_had_before_its_first_change() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for name in ["rewritten", "removed", "renamed", "closed"] {
        fs::write(path(name), name).unwrap();
        fs::set_permissions(path(name), PermissionsExt::from_mode(0o640)).unwrap();
    }
    symlink("closed", path("link")).unwrap();
    let before = contents(folder.path());

    let door = open().with_journal(Unnamed::default());
    door.write_text(path("rewritten"), "first", Some(0o600)).unwrap();
    door.write_text(path("rewritten"), "second", None).unwrap();
    door.write_text(path("new/inner/file"), "new", None).unwrap();
    door.make_folders(path("a/b"), 0o755).unwrap();
    assert!(door.remove_file(path("removed")).unwrap());
    door.rename(path("renamed"), path("link")).unwrap();
    door.set_mode(path("closed"), 0o400).unwrap();
    assert_eq!(fs::read_to_string(path("link")).unwrap(), "renamed");

    door.roll_back().unwrap();
    assert_eq!(contents(folder.path()), before);
}

#[test]
fn a_roll_back_leaves_a_new_folder_that_others_have_filled() {
    let folder = tempfile::tempdir().unwrap();
    let door = open().with_journal(Unnamed::default());
    door.write_text(folder.path().join("new/ours"), "", None).unwrap();
    fs::write(folder.path().join("new/theirs"), "data").unwrap();
    door.roll_back().unwrap();
    let left = Vec::from_iter(contents(folder.path()).into_iter().map(|(path, ..)| path));
    assert_eq!(left, ["new", "new/theirs"].map(|name| folder.path().join(name)));
}

#[test]
fn without_a_journal_there_is_no_roll_back() {
    assert_eq!(open().roll_back().unwrap_err().msg, "the task has kept no journal");
}
