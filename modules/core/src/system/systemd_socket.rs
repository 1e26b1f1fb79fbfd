//! Asks systemd for properties that are text, over the socket that `systemctl` uses for root.
//!
//! Starting `systemctl` costs several times as much as the question. This is the least of D-Bus that it needs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

const SOCKET: &str = "/run/systemd/private";
const PATIENCE: Duration = Duration::from_secs(1);
/// A connection costs systemd far more than a question. But it also queues every event for it, so none is kept long.
const LINGER: Duration = Duration::from_millis(100);
const MESSAGE_LIMIT: u32 = 1 << 20;
const SIGNAL: u8 = 4;

pub(super) fn unit_property(unit: &str, name: &str) -> Option<String> {
    let escape = |byte: u8| if byte.is_ascii_alphabetic() { char::from(byte).into() } else { format!("_{byte:02x}") };
    let path = format!("/org/freedesktop/systemd1/unit/{}", unit.bytes().map(escape).collect::<String>());
    property(&path, "org.freedesktop.systemd1.Unit", name)
}

pub(crate) fn manager_property(name: &str) -> Option<String> {
    property("/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", name)
}

fn property(path: &str, interface: &str, name: &str) -> Option<String> {
    static KEPT: Mutex<Option<Connection>> = Mutex::new(None);
    let lock = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let mut kept = lock();
    let was_open = kept.is_some();
    let mut connection = kept.take().or_else(|| Connection::open().ok())?;
    let text = connection.property(path, interface, name)?;
    let close_later = move || {
        thread::sleep(LINGER);
        drop(lock().take());
    };
    if was_open || thread::Builder::new().spawn(close_later).is_ok() {
        *kept = Some(connection);
    }
    Some(text)
}

struct Connection(BufReader<UnixStream>);

impl Connection {
    fn open() -> io::Result<Self> {
        let mut socket = BufReader::new(UnixStream::connect(SOCKET)?);
        socket.get_ref().set_read_timeout(Some(PATIENCE))?;
        socket.get_mut().write_all(b"\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n")?;
        let mut lines = socket.by_ref().lines();
        if !lines.nth(1).transpose()?.is_some_and(|line| line.starts_with("OK ")) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(Self(socket))
    }

    fn property(&mut self, path: &str, interface: &str, name: &str) -> Option<String> {
        // The answer is a variant that holds a text: its type, its length, and a NUL after it.
        let body = self.call(&question(path, interface, name)).ok()?;
        let text = body.strip_prefix(b"\x01s\0\0")?.get(4..)?.strip_suffix(b"\0")?;
        String::from_utf8(text.to_vec()).ok()
    }

    fn call(&mut self, question: &[u8]) -> io::Result<Vec<u8>> {
        let socket = &mut self.0;
        socket.get_mut().write_all(question)?;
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
}

fn question(path: &str, interface: &str, name: &str) -> Vec<u8> {
    let pad = |bytes: &mut Vec<u8>, to: usize| bytes.resize(bytes.len().next_multiple_of(to), 0);
    let text = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes(), &[0]].concat();

    let mut body = text(interface);
    pad(&mut body, 4);
    body.extend(text(name));
    let mut fields = Vec::new();
    for (code, kind, value) in [(1, b'o', path), (2, b's', "org.freedesktop.DBus.Properties"), (3, b's', "Get")] {
        fields.extend([&[code, 1, kind, 0], &text(value)[..]].concat());
        pad(&mut fields, 8);
    }
    fields.extend(b"\x08\x01g\0\x02ss\0");
    let numbers = [body.len() as u32, 1, fields.len() as u32].map(u32::to_le_bytes).concat();
    [b"l\x01\0\x01", &numbers[..], &fields, &body].concat()
}
