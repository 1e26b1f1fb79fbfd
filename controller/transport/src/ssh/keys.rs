//! Private keys, each read and unlocked once for the whole run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_common::terminal::{self, Echo};
use russh::keys::{Error, PrivateKey, PublicKey, decode_secret_key, load_public_key};

#[derive(Clone)]
pub(super) enum Key {
    Usable(Arc<PrivateKey>),
    Locked,
    Absent,
    Unusable(String),
}

#[derive(Default)]
pub(super) struct Keyring {
    loaded: Mutex<HashMap<PathBuf, Key>>,
}

impl Keyring {
    /// Reads a key, trying `passphrases` on it. Unlocking is slow on purpose, so call it off the I/O threads.
    pub(super) fn load(&self, path: &Path, passphrases: &[String]) -> Key {
        self.load_once(path, |text| decode(text, passphrases))
    }

    /// Asks the user for the passphrase, once for all hosts.
    pub(super) fn unlock(&self, path: &Path) -> Key {
        self.load_once(path, |text| {
            let question = format!("Enter passphrase for key '{}': ", path.display());
            match ask_passphrase(&question).map(|answer| decode(text, &[answer])) {
                Some(Key::Locked) => Key::Unusable("the passphrase is wrong".to_owned()),
                Some(key) => key,
                None => Key::Locked,
            }
        })
    }

    fn load_once(&self, path: &Path, open: impl FnOnce(&str) -> Key) -> Key {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = loaded.get(path) {
            return key.clone();
        }
        let key = match std::fs::read_to_string(path) {
            Ok(text) => open(&text),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Key::Absent,
            Err(error) => Key::Unusable(error.to_string()),
        };
        if !matches!(key, Key::Locked) {
            loaded.insert(path.to_owned(), key.clone());
        }
        key
    }
}

/// Without a byte-order mark, CRLF or margins, and with its final newline.
pub(super) fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').trim().lines().map(|line| format!("{}\n", line.trim())).collect()
}

pub(super) fn decode(text: &str, passphrases: &[String]) -> Key {
    let text = tidy(text);
    let encrypted = |error: &Error| matches!(error, Error::KeyIsEncrypted) || text.contains("ENCRYPTED");
    match decode_secret_key(&text, None) {
        Ok(key) => Key::Usable(Arc::new(key)),
        Err(error) if encrypted(&error) => passphrases
            .iter()
            .find_map(|passphrase| decode_secret_key(&text, Some(passphrase)).ok())
            .map_or(Key::Locked, |key| Key::Usable(Arc::new(key))),
        Err(error) => Key::Unusable(format!("it is not a private key that can be read ({error})")),
    }
}

/// The public half of an identity file, by which ssh-agent's copy is recognised. It needs no passphrase.
pub(super) fn public_half(path: &Path) -> Option<PublicKey> {
    let embedded =
        || Some(PrivateKey::from_openssh(tidy(&std::fs::read_to_string(path).ok()?)).ok()?.public_key().clone());
    embedded().or_else(|| load_public_key(with_suffix(path, ".pub")).or_else(|_| load_public_key(path)).ok())
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn ask_passphrase(question: &str) -> Option<String> {
    let forced = std::env::var("SSH_ASKPASS_REQUIRE").is_ok_and(|mode| mode == "force" || mode == "prefer");
    if terminal::is_interactive() && !forced {
        return terminal::ask(question, Echo::Hidden).ok();
    }
    let output = Command::new(std::env::var_os("SSH_ASKPASS")?).arg(question).stdin(Stdio::null()).output().ok()?;
    let answer = String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned);
    answer.filter(|_| output.status.success())
}
