//! What the healer saw and did: one line for each event, in a bounded file and in the journal.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use super::report::{one_line, time};
use super::{now, store};

/// The file before it is kept too.
const FILE_LIMIT: u64 = 1 << 20;
const LINE_LIMIT: usize = 2000;
const JOURNAL: &str = "/run/systemd/journal/socket";

/// With its syslog priority.
#[derive(Clone, Copy)]
pub(super) enum Level {
    Trouble = 4,
    Notice = 5,
}

fn files() -> [PathBuf; 2] {
    ["heal.log.1", "heal.log"].map(store::path)
}

/// Returns the line. A full disk must not stop a repair that needs no space, so failures are passed over.
pub(super) fn write(level: Level, text: &str) -> String {
    let text: String = one_line(text).chars().take(LINE_LIMIT).collect();
    let line = format!("{} {text}", time(now()));
    let [older, current] = files();
    if current.metadata().is_ok_and(|file| file.len() >= FILE_LIMIT) {
        let _ = fs::rename(&current, older);
    }
    let file = File::options().append(true).create(true).mode(0o600).open(&current);
    let _ = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));

    // The unit is named so that `journalctl -u` also shows what was done over SSH.
    let fields = "SYSLOG_IDENTIFIER=hostwright-agent\nOBJECT_SYSTEMD_UNIT=hostwright-agent.service";
    let record = format!("{fields}\nPRIORITY={}\nMESSAGE={text}\n", level as u8);
    let _ = UnixDatagram::unbound()
        .and_then(|socket| socket.set_nonblocking(true).and_then(|()| socket.send_to(record.as_bytes(), JOURNAL)));
    line
}

/// For lines that name a file which has moved.
pub(super) fn replace_all(pairs: &[(String, String)]) -> std::io::Result<()> {
    for file in files() {
        let Some(bytes) = crate::resident::paths::read(&file)? else { continue };
        let text =
            pairs.iter().fold(String::from_utf8_lossy(&bytes).into_owned(), |text, (old, new)| text.replace(old, new));
        crate::resident::paths::replace(&file, text.as_bytes(), 0o600)?;
    }
    Ok(())
}

pub(super) fn tail(count: usize) -> Vec<String> {
    let bytes = files().map(|file| fs::read(file).unwrap_or_default()).concat();
    let mut lines: Vec<String> = String::from_utf8_lossy(&bytes).lines().rev().take(count).map(Into::into).collect();
    lines.reverse();
    lines
}
