//! The host's one lock. All processes of a run share it, and the kernel frees it when the last has ended.
//!
//! They hold `lock` shared, and it names their run. Whoever wants to look at it or take it first passes `gate`.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::time::{Duration, Instant};

use hostwright_proto::Holder;
use prost::Message;

use crate::account;
use crate::resident::paths::{self, RUNTIME, cannot};
use crate::resident::settings::Settings;

pub(super) const WAIT_FOR_RUN: Duration = Duration::from_secs(10);
/// A check is usually over in milliseconds, but a repair may install a package.
const WAIT_FOR_HEALER: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const HEALER: &str = "healer-";
const HOLDER_LIMIT: usize = 4096;

pub(crate) struct Held {
    _lock: File,
}

pub(super) fn for_healer(description: &str) -> Holder {
    let description = format!("{description} (process {})", std::process::id());
    Holder { run: format!("{HEALER}{}", fastrand::u64(..)), description, brief: false }
}

/// Waits briefly, then fails with `WouldBlock`, naming the holder.
pub(super) fn acquire(holder: &Holder) -> io::Result<Held> {
    let (began, owner) = (Instant::now(), owner());
    loop {
        let other = match attempt(holder, owner)? {
            Ok(held) => return Ok(held),
            Err(other) => other,
        };
        if began.elapsed() > if other.run.starts_with(HEALER) { WAIT_FOR_HEALER } else { WAIT_FOR_RUN } {
            let text = format!("this host is locked by {}: try again when that has finished", other.description);
            return Err(io::Error::new(ErrorKind::WouldBlock, text));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

pub(super) fn try_acquire(holder: &Holder) -> io::Result<Result<Held, Holder>> {
    attempt(holder, owner())
}

fn attempt(holder: &Holder, owner: Option<u32>) -> io::Result<Result<Held, Holder>> {
    let (_gate, lock) = (pass_gate(owner)?, open("lock", owner)?);
    if took(&lock)? {
        lock.set_len(0)?;
        lock.write_all_at(&holder.encode_to_vec(), 0)?;
    } else if let Some(other) = Some(named_in(&lock)).filter(|other| other.run != holder.run) {
        return Ok(Err(other));
    }
    lock.lock_shared()?;
    Ok(Ok(Held { _lock: lock }))
}

pub(super) fn holder() -> io::Result<Option<Holder>> {
    let owner = owner();
    let (_gate, lock) = (pass_gate(owner)?, open("lock", owner)?);
    Ok((!took(&lock)?).then(|| named_in(&lock)))
}

fn took(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(false),
        other => other.map(|()| true).map_err(Into::into),
    }
}

fn named_in(lock: &File) -> Holder {
    let mut bytes = vec![0; HOLDER_LIMIT];
    let named = lock.read_at(&mut bytes, 0).ok().and_then(|length| Holder::decode(&bytes[..length]).ok());
    named.unwrap_or_else(|| Holder { description: "an unknown process".into(), ..Holder::default() })
}

fn pass_gate(owner: Option<u32>) -> io::Result<File> {
    let (gate, began) = (open("gate", owner)?, Instant::now());
    while !took(&gate)? {
        if began.elapsed() > WAIT_FOR_RUN {
            return Err(io::Error::new(ErrorKind::WouldBlock, format!("a stopped process holds {RUNTIME}/gate")));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(gate)
}

/// The files are the login user's, so that a run without `become` can lock the host, and no other user can.
fn owner() -> Option<u32> {
    let settings = nix::unistd::geteuid().is_root().then(Settings::load)?.ok()??;
    Some(account::find(&settings.login_user).map_or(0, |user| user.uid.as_raw()))
}

fn open(name: &str, owner: Option<u32>) -> io::Result<File> {
    let path = Path::new(RUNTIME).join(name);
    let is_root = nix::unistd::geteuid().is_root();
    if is_root {
        paths::make_folder(RUNTIME, 0o755)?;
    }
    let file = File::options().read(true).write(true).create(is_root).mode(0o600).open(&path);
    let file = file.map_err(cannot("open", &path))?;
    if owner.is_some() {
        fchown(&file, owner, None)?;
    }
    Ok(file)
}
