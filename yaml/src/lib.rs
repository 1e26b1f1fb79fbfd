//! What the controller and the agent share of YAML.
//!
//! `input` makes any text safe for libyaml. `read` and `write` go between YAML and JSON as kubectl, kubeadm and Helm do,
//! with the types of `scalar`. Playbooks have another dialect, which `hostwright_lang` reads.

mod input;
mod read;
mod scalar;
mod write;

pub use input::{Input, TagBeforeComma};
pub use read::{document, documents};
pub use write::to_text;

/// Why a text cannot be read or written.
pub type Error = String;
