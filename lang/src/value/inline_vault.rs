//! A `!vault` value, which stays encrypted until something needs it.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::Text;
use crate::Pos;
use crate::sync::lock;

/// YAML is read without the passwords at hand, so its `!vault` values wait here.
pub(crate) static UNOPENED: Mutex<Vec<Weak<InlineVault>>> = Mutex::new(Vec::new());

pub struct InlineVault {
    ciphertext: String,
    pos: Pos,
    pub(crate) plaintext: OnceLock<Text>,
}

impl InlineVault {
    pub fn new(ciphertext: String, pos: Pos) -> Arc<InlineVault> {
        let value = Arc::new(InlineVault { ciphertext, pos, plaintext: OnceLock::new() });
        lock(&UNOPENED).push(Arc::downgrade(&value));
        value
    }

    pub fn ciphertext(&self) -> &str {
        &self.ciphertext
    }

    pub fn pos(&self) -> &Pos {
        &self.pos
    }
}
