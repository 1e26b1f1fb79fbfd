//! Asks CRI for its status and its pods, as the kubelet would. A host may have no crictl, and modules have no gRPC
//! client, so this is the least of HTTP/2 that one call needs.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use prost::Message;

const PATIENCE: Duration = Duration::from_secs(10);
const ANSWER_LIMIT: u32 = 4 << 20;
const SERVICE: &str = "/runtime.v1.RuntimeService";
/// Field 1 is true.
const VERBOSE: [u8; 2] = [0x08, 1];
const SANDBOX_READY: i32 = 0;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const GO_AWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;
const INITIAL_WINDOW: [u8; 2] = [0, 4];

#[derive(Message)]
struct Status {
    #[prost(btree_map = "string, string", tag = "2")]
    info: std::collections::BTreeMap<String, String>,
}

#[derive(Message)]
struct Sandboxes {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Sandbox>,
}

#[derive(Message)]
pub(super) struct Sandbox {
    #[prost(string, tag = "1")]
    pub(super) id: String,
    #[prost(message, required, tag = "2")]
    pub(super) pod: Pod,
    #[prost(int32, tag = "3")]
    state: i32,
}

#[derive(Message)]
pub(super) struct Pod {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(string, tag = "3")]
    pub(super) namespace: String,
}

pub(super) fn ready_sandboxes(socket: &str) -> io::Result<Vec<Sandbox>> {
    let mut all = ask::<Sandboxes>(socket, "ListPodSandbox", &[])?.items;
    all.retain(|sandbox| sandbox.state == SANDBOX_READY);
    Ok(all)
}

/// The settings that the running daemon reports. They are null if it reports none.
pub(super) fn live_config(socket: &str) -> io::Result<serde_json::Value> {
    let status: Status = ask(socket, "Status", &VERBOSE)?;
    Ok(status.info.get("config").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default())
}

/// Each message has five bytes before it: whether it is compressed, and its length.
fn ask<M: Message + Default>(socket: &str, method: &str, request: &[u8]) -> io::Result<M> {
    let request = [&[0], &(request.len() as u32).to_be_bytes()[..], request].concat();
    let answer = call(socket, &format!("{SERVICE}/{method}"), &request)?;
    Ok(M::decode(answer.get(5..).ok_or_else(|| io::Error::other("it refuses CRI's calls"))?)?)
}

/// What the answer's body holds, which after an error is nothing.
fn call(socket: &str, method: &str, body: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut headers = Vec::new();
    for (name, value) in [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", method),
        (":authority", "localhost"),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ] {
        headers.extend([&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat());
    }
    let window = ANSWER_LIMIT.to_be_bytes();
    let request = [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
        frame(SETTINGS, 0, 0, &[&INITIAL_WINDOW[..], &window].concat()),
        frame(WINDOW_UPDATE, 0, 0, &window),
        frame(HEADERS, END_HEADERS, 1, &headers),
        frame(DATA, END_STREAM, 1, body),
    ];
    stream.write_all(&request.concat())?;

    let mut body = Vec::new();
    loop {
        let mut head = [0; 9];
        stream.read_exact(&mut head)?;
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        stream.read_exact(&mut payload)?;
        match (head[3], head[4]) {
            (DATA, _) => body.extend(payload),
            (SETTINGS, 0) => stream.write_all(&frame(SETTINGS, ACK, 0, &[]))?,
            (HEADERS, flags) if flags & END_STREAM != 0 => return Ok(body),
            (RESET | GO_AWAY, _) => return Err(io::ErrorKind::ConnectionReset.into()),
            _ => {}
        }
    }
}

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags, 0, 0, 0, stream], payload].concat()
}
