//! The language of playbooks: values, YAML with positions, and vault.
//!
//! - `source` and `error`: files, positions in them, and errors that point there.
//! - `value`: [`Value`], with Python's equality and printing. Its [`Text`] knows whether the project wrote it;
//!   only such text is ever evaluated.
//! - [`yaml`], [`json`], [`vault`]: the formats.

mod error;
pub mod json;
mod source;
mod value;
pub mod vault;
pub mod yaml;

pub use error::{Error, ErrorKind, Result, suggest};
pub use source::{Pos, Source};
pub use value::{Map, Scope, Text, Time, Value};
