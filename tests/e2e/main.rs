//! What a user sees of the real program, with local hosts and no root.

#![allow(clippy::unwrap_used)]

mod bad_input;
mod check;
mod commands;
mod output;
mod pki;
mod project;
mod running;
mod vault;
