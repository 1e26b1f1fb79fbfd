//! Keeps the binary loadable on glibc 2.34.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The standard library refers weakly to these two. Linked on glibc 2.39 they would still demand that version.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap=pidfd_spawnp,--wrap=pidfd_getpid");
    }
}
