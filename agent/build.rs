//! Keeps the binary loadable on glibc 2.34, and the shipped one small.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The standard library refers weakly to these two. Linked on glibc 2.39 they would still demand that version.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap=pidfd_spawnp,--wrap=pidfd_getpid");
    }
    // Only `dist` builds for size, and it never unwinds. Its tables for that would be an eighth of the file.
    if env::var("OPT_LEVEL").is_ok_and(|level| level == "z") {
        println!("cargo::rerun-if-changed=no-unwinding.ld");
        println!("cargo::rustc-link-arg-bins=-T{}/no-unwinding.ld", env!("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-link-arg-bins=-Wl,--no-eh-frame-hdr");
        // Here Rust links with LLD, which can merge equal functions.
        if env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
            println!("cargo::rustc-link-arg-bins=-Wl,--icf=all");
        }
    }
}
