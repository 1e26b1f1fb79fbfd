use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;

use super::holder::{Holder, Standing};
use super::*;
use crate::Intent;

#[test]
fn a_name_that_nobody_answers_for_is_passed_over() {
    use nix::sys::socket::{AddressFamily, SockFlag, SockType, bind, socket};
    let root = tempfile::tempdir().unwrap();
    let lock = Lock::Path(root.path().join("file"));
    let squatter = socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).unwrap();
    bind(squatter.as_raw_fd(), &super::socket::address(&lock, 0).unwrap()).unwrap();
    assert!(super::socket::acquire(&lock, RUN_PATIENCE, &Context::unlinked(Intent::Apply)).unwrap().is_some());
}

#[test]
fn only_those_who_might_change_a_path_are_waited_for() {
    let root = tempfile::tempdir().unwrap();
    for (folder, mode) in [("closed", 0o755), ("shared", 0o775)] {
        fs::create_dir(root.path().join(folder)).unwrap();
        fs::set_permissions(root.path().join(folder), fs::Permissions::from_mode(mode)).unwrap();
    }
    let (own, stranger, parent) = (nix::unistd::geteuid().as_raw(), 54_321, nix::unistd::getppid().as_raw());
    for (pid, uid, path, expected) in [
        (0, 0, "closed/a", Standing::Trusted),
        (0, own, "closed/a", Standing::Trusted),
        (0, stranger, "closed/new/a", Standing::Outsider),
        (0, stranger, "shared/new/a", Standing::OtherUser),
        (parent, own, "closed/a", Standing::Ancestor),
    ] {
        assert_eq!(Holder { pid, uid }.standing(&Lock::Path(root.path().join(path))), expected, "{uid} {path}");
    }
}
