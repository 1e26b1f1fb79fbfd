//! Asks systemd whether one unit is active, over the socket that `systemctl` uses for root.
//!
//! Starting `systemctl` costs twenty times as much as the question. This is the least of D-Bus that one call needs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use hostwright_host::rehearsal;

const SOCKET: &str = "/run/systemd/private";
const PATIENCE: Duration = Duration::from_secs(1);
const MESSAGE_LIMIT: u32 = 1 << 20;
const SIGNAL: u8 = 4;

/// False also if it cannot tell.
pub(super) fn is_active(unit: &str) -> bool {
    active_state(unit).is_some_and(|state| state == "active")
}

/// `None` if it cannot tell.
pub fn active_state(unit: &str) -> Option<String> {
    if rehearsal::is_inside() {
        return rehearsal::active_state(unit).ok().filter(|state| !state.is_empty());
    }
    // The answer is a variant that holds a text: its type, its length, and a NUL after it.
    let body = ask(unit).ok()?;
    let text = body.strip_prefix(b"\x01s\0\0")?.get(4..)?.strip_suffix(b"\0")?;
    String::from_utf8(text.to_vec()).ok()
}

fn ask(unit: &str) -> io::Result<Vec<u8>> {
    let mut socket = BufReader::new(UnixStream::connect(SOCKET)?);
    socket.get_ref().set_read_timeout(Some(PATIENCE))?;
    socket.get_mut().write_all(b"\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n")?;
    let mut lines = socket.by_ref().lines();
    if !lines.nth(1).transpose()?.is_some_and(|line| line.starts_with("OK ")) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    socket.get_mut().write_all(&question(unit))?;
    loop {
        let mut head = [0; 16];
        socket.read_exact(&mut head)?;
        let length = |at: usize| u32::from_le_bytes([head[at], head[at + 1], head[at + 2], head[at + 3]]);
        if head[0] != b'l' || length(4).max(length(12)) > MESSAGE_LIMIT {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let fields = length(12).next_multiple_of(8) as usize;
        let mut rest = vec![0; fields + length(4) as usize];
        socket.read_exact(&mut rest)?;
        if head[1] != SIGNAL {
            return Ok(rest.split_off(fields));
        }
    }
}

fn question(unit: &str) -> Vec<u8> {
    let escape = |byte: u8| if byte.is_ascii_alphabetic() { char::from(byte).into() } else { format!("_{byte:02x}") };
    let path = format!("/org/freedesktop/systemd1/unit/{}", unit.bytes().map(escape).collect::<String>());
    let pad = |bytes: &mut Vec<u8>, to: usize| bytes.resize(bytes.len().next_multiple_of(to), 0);
    let text = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes(), &[0]].concat();

    let mut body = text("org.freedesktop.systemd1.Unit");
    pad(&mut body, 4);
    body.extend(text("ActiveState"));
    let mut fields = Vec::new();
    for (code, kind, value) in [(1, b'o', &*path), (2, b's', "org.freedesktop.DBus.Properties"), (3, b's', "Get")] {
        fields.extend([&[code, 1, kind, 0], &text(value)[..]].concat());
        pad(&mut fields, 8);
    }
    fields.extend(b"\x08\x01g\0\x02ss\0");
    let numbers = [body.len() as u32, 1, fields.len() as u32].map(u32::to_le_bytes).concat();
    [b"l\x01\0\x01", &numbers[..], &fields, &body].concat()
}
