//! Finds the agent to upload.

use std::io;
use std::path::PathBuf;

use hostwright_agent::launch::Program;
use ring::digest::{Context, SHA256};

use super::Content;

/// `hostwright-agent` in `HOSTWRIGHT_AGENT_DIR` or beside the controller, or else the controller itself.
pub(super) fn usual() -> io::Result<Program> {
    describe(find("hostwright-agent").map_or_else(std::env::current_exe, Ok)?)
}

/// The agent for hosts of another architecture, such as `hostwright-agent-aarch64`.
pub(super) fn for_machine(machine: &str) -> Option<io::Result<Program>> {
    // The name comes from the host.
    let plain = machine.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    find(&format!("hostwright-agent-{machine}")).filter(|_| plain).map(describe)
}

fn find(name: &str) -> Option<PathBuf> {
    let configured = std::env::var_os("HOSTWRIGHT_AGENT_DIR").map(|folder| PathBuf::from(folder).join(name));
    let beside = std::env::current_exe().ok().map(|controller| controller.with_file_name(name));
    configured.into_iter().chain(beside).find(|path| path.is_file())
}

fn describe(path: PathBuf) -> io::Result<Program> {
    let mut hash = Context::new(&SHA256);
    let size = Content::File(path.clone()).each_chunk(|chunk| hash.update(chunk))?;
    Ok(Program { path, key: hex::encode(&hash.finish().as_ref()[..16]), size })
}
