//! The crate's integration tests, in one binary.
#![cfg(test)]

mod formats;
mod recorded;
mod templates;
