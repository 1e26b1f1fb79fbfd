//! Keeps the binary loadable on glibc 2.34.

use std::env;

fn main() {
    // The controller uses this script too. A path that it lacks would have it built anew every time.
    println!("cargo::rerun-if-changed=../agent/build.rs");
    // The standard library refers weakly to these two. Linked on glibc 2.39 they would still demand that version.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap=pidfd_spawnp,--wrap=pidfd_getpid");
    }
}
