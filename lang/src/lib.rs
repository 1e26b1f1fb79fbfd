//! The language of playbooks: values, YAML with positions, Jinja as Ansible has it, vault and SOPS.
//!
//! - `source` and `error`: files, positions in them, and errors that point there.
//! - `value`: [`Value`], with Python's equality and printing. Its [`Text`] knows whether the project wrote it;
//!   only such text is ever evaluated.
//! - [`yaml`], [`json`], [`vault`], [`sops`]: the formats.
//! - [`mask`]: which texts are secret, with all that templates have made of them.
//! - `template`: the [`Templar`], which renders values, conditions and files against a [`Scope`].
//! - `plugins`: the tables of filters, tests, lookups and methods.
//! - `python`: the operators, formatting and randomness that all of these borrow from Python.

mod error;
pub mod json;
pub mod mask;
mod plugins;
mod python;
pub mod sops;
mod source;
mod template;
mod value;
pub mod vault;
pub mod yaml;

pub use error::{Error, ErrorKind, Result, suggest};
pub use plugins::{PluginKind, filter_names, lookup_names, test_names};
pub use source::{Pos, Source};
pub use template::{AnsibleVersion, FileOptions, HostMatcher, Inspection, Options, Templar, find_file};
pub use value::{Map, Scope, Text, Time, Value};
