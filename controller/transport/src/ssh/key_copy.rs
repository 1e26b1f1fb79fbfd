//! OpenSSH refuses a key that others can read, or that lacks its final newline, and GitLab's File variables are both.
//! So it gets a tidy copy. That is a file in memory, which no crash or kill can leave behind.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Mutex, PoisonError};

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{Login, keys};

/// By their text. They stay open until the program ends.
static COPIES: Mutex<BTreeMap<String, File>> = Mutex::new(BTreeMap::new());

impl Login {
    /// Adds the keys that the built-in client can use and OpenSSH could not. It tries them before the others.
    pub fn with_keys_for_openssh(mut self) -> io::Result<Self> {
        let refused = self.key_file.as_ref().and_then(|file| {
            let mode = file.metadata().ok().filter(|found| found.is_file())?.permissions().mode();
            let text = std::fs::read_to_string(file).ok().filter(|text| text.contains("PRIVATE KEY"))?;
            (mode & 0o077 != 0 || keys::tidy(&text) != text).then_some(text)
        });
        for text in refused.iter().chain(&self.private_key) {
            let option = format!("IdentityFile={}", copy_of(keys::tidy(text))?);
            self.arguments.splice(..0, ["-o".to_owned(), option]);
        }
        Ok(self)
    }
}

fn copy_of(text: String) -> io::Result<String> {
    let mut copies = COPIES.lock().unwrap_or_else(PoisonError::into_inner);
    if !copies.contains_key(&text) {
        let mut file = File::from(memfd_create("key", MFdFlags::MFD_CLOEXEC)?);
        file.set_permissions(Permissions::from_mode(0o600))?;
        file.write_all(text.as_bytes())?;
        copies.insert(text.clone(), file);
    }
    Ok(format!("/proc/{}/fd/{}", std::process::id(), copies[&text].as_raw_fd()))
}
