//! The language of playbooks: values, YAML with positions, and Jinja as Ansible has it.
//!
//! Each layer uses only those before it:
//!
//! 1. `source` and `error`: files, positions in them, and errors that point there.
//! 2. `value`: [`Value`], with Python's equality and printing. Its [`Text`] knows whether the project wrote it;
//!    only such text is ever evaluated.
//! 3. `python`: the operators, formatting, dates and randomness that templates borrow from Python.
//! 4. [`json`] and [`yaml`]: the formats.
//! 5. [`mask`]: which texts are secret, with all that templates have made of them. [`vault`] feeds it what is
//!    decrypted, and `files` reads the project's files through that. [`files_read`] remembers which, for a saved plan.
//! 6. [`plugin`]: the interface of filters, tests and lookups, and the `options` that they see. `methods` has those of
//!    strings, lists and dates.
//! 7. `template`: the [`Templar`], which renders values, conditions and files against a [`Scope`]. Beside it, `builtin`
//!    has this crate's own plugins. Neither knows the other.

mod builtin;
mod error;
mod files;
pub mod files_read;
pub mod json;
pub mod mask;
mod methods;
mod options;
pub mod plugin;
mod python;
mod source;
pub mod sync;
mod template;
mod value;
pub mod vault;
pub mod yaml;

pub use builtin::builtin_plugins;
pub use error::{Error, ErrorKind, Result, suggest};
pub use files::find_file;
pub use options::{AnsibleVersion, FileOptions, HostMatcher, Options};
pub use plugin::PluginKind;
pub use python::path::expand_user;
pub use python::string::{each_line, lines as split_lines};
pub use source::{Pos, Source};
pub use template::{Inspection, Templar};
pub use value::{Case, InlineVault, List, MAX_NESTING, MAX_TEXT, Map, Records, Scope, Text, Time, Value};
