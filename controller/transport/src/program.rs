//! Finds the agent to upload, for each architecture.

use std::collections::HashMap;
use std::env::consts::ARCH;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_agent::launch::{self, Program};
use ring::digest::{Context, SHA256};

use super::{Content, Result, Unreachable};

const NAME: &str = "hostwright-agent";
/// A linker puts its notes within these.
const HEADER_BYTES: u64 = 4096;
/// What `packaging/build.sh` builds.
const PACKAGED: [&str; 2] = ["x86_64", "aarch64"];

pub(super) struct Agent {
    pub(super) program: Program,
    /// What `uname -m` says on a host that runs it.
    pub(super) machine: &'static str,
}

/// A run hashes each agent once, however many hosts get it.
pub(super) struct Agents {
    folders: Vec<PathBuf>,
    described: Mutex<HashMap<PathBuf, Arc<Agent>>>,
}

impl Default for Agents {
    fn default() -> Self {
        let configured = std::env::var_os("HOSTWRIGHT_AGENT_DIR").map(PathBuf::from);
        let controller = std::env::current_exe().unwrap_or_default();
        let packaged = controller.ancestors().nth(2).map(|prefix| prefix.join("lib/hostwright"));
        let beside = controller.parent().map(Path::to_owned);
        Self::within([configured, packaged, beside].into_iter().flatten().collect())
    }
}

impl Agents {
    fn within(folders: Vec<PathBuf>) -> Self {
        Self { folders, described: Mutex::default() }
    }

    /// The one that is tried first on every host. The controller itself is the last resort.
    pub(super) fn usual(&self) -> Result<Arc<Agent>> {
        let names = [NAME.to_owned(), format!("{NAME}-{ARCH}")];
        let mut paths = self.folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let path = paths.find(|path| path.is_file()).map_or_else(std::env::current_exe, Ok);
        self.read(path.map_err(|error| Unreachable::new(format!("cannot find the agent to upload: {error}")))?)
    }

    /// The one for a host that cannot run the usual one. `system` and `machine` are what its `uname` says.
    pub(super) fn for_host(&self, system: &str, machine: &str) -> Result<Arc<Agent>> {
        if system != "Linux" {
            return Err(Unreachable::new(format!("the host is {system} on {machine}, and the agent needs Linux")));
        }
        // The name comes from the host, and becomes part of a path.
        if machine.is_empty() || !machine.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(Unreachable::new(format!("`uname -m` on the host says {machine:?}, which is no architecture")));
        }
        let name = format!("{NAME}-{machine}");
        let Some(path) = self.folders.iter().map(|folder| folder.join(&name)).find(|path| path.is_file()) else {
            return Err(self.lacks(&name, machine));
        };
        let agent = self.read(path)?;
        if agent.machine != machine {
            return Err(Unreachable::new(format!(
                "the host is Linux on {machine}, and {} is built for {}: replace that file",
                agent.program.path.display(),
                agent.machine
            )));
        }
        Ok(agent)
    }

    fn lacks(&self, name: &str, machine: &str) -> Unreachable {
        let tried = Vec::from_iter(self.folders.iter().map(|folder| folder.display().to_string())).join(", ");
        let packages = if PACKAGED.contains(&machine) { "install hostwright's package, which has it, or " } else { "" };
        Unreachable::new(format!(
            "the host is Linux on {machine}, and there is no {name} in {tried}: {packages}build the agent for \
             {machine} and put it in HOSTWRIGHT_AGENT_DIR under that name"
        ))
    }

    fn read(&self, path: PathBuf) -> Result<Arc<Agent>> {
        let mut described = self.described.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(agent) = described.get(&path) {
            return Ok(agent.clone());
        }
        let agent = describe(&path).map_err(|error| {
            Unreachable::new(format!("cannot read the agent to upload, {}: {error}", path.display()))
        })?;
        Ok(described.entry(path).or_insert(Arc::new(agent)).clone())
    }
}

fn describe(path: &Path) -> io::Result<Agent> {
    let mut header = Vec::new();
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    file.take(HEADER_BYTES).read_to_end(&mut header)?;
    let mut hash = Context::new(&SHA256);
    let keyed_bytes = if has_build_id(&header) {
        hash.update(&header);
        HEADER_BYTES
    } else {
        Content::File(path.into()).each_chunk(|chunk| hash.update(chunk))?
    };
    let program = Program { path: path.into(), key: hex::encode(&hash.finish().as_ref()[..16]), keyed_bytes, size };
    Ok(Agent { program, machine: launch::architecture(&header) })
}

/// That is the linker's hash of the whole program. Its note gives the sizes of its name and its value, its kind, and the name.
fn has_build_id(header: &[u8]) -> bool {
    let is_note = |note: &[u8]| note.starts_with(b"\x04\0\0\0") && note[4] >= 16 && note.ends_with(b"\x03\0\0\0GNU\0");
    header.windows(16).any(is_note)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_builds_never_have_one_key() {
        let root = tempfile::tempdir().unwrap();
        let key = |note: &[u8], last: u8| {
            let path = root.path().join("agent");
            std::fs::write(&path, [&b"\x7fELF"[..], note, &[0; 5000], &[last]].concat()).unwrap();
            describe(&path).unwrap().program.key
        };
        let note = |id: u8| [&b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0"[..], &[id; 20]].concat();
        assert_ne!(key(b"", 1), key(b"", 2));
        assert_ne!(key(&note(1), 1), key(&note(2), 1));
        assert_eq!(describe(&std::env::current_exe().unwrap()).unwrap().program.keyed_bytes, HEADER_BYTES);
    }

    #[test]
    fn a_host_gets_the_first_agent_of_its_architecture_or_the_reason() {
        let root = tempfile::tempdir().unwrap();
        for (path, machine) in [("a/hostwright-agent-s390x", 62), ("b/hostwright-agent-aarch64", 183)] {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, [&b"\x7fELF"[..], &[0; 14], &[machine, 0]].concat()).unwrap();
        }
        let agents = Agents::within(vec![root.path().join("a"), root.path().join("b")]);
        for (system, machine, expected) in [
            ("Linux", "aarch64", "/b/hostwright-agent-aarch64"),
            (
                "Linux",
                "x86_64",
                "the host is Linux on x86_64, and there is no hostwright-agent-x86_64 in /a, /b: install hostwright's \
                 package, which has it, or build the agent for x86_64 and put it in HOSTWRIGHT_AGENT_DIR under that name",
            ),
            (
                "Linux",
                "riscv64",
                "the host is Linux on riscv64, and there is no hostwright-agent-riscv64 in /a, /b: build the agent for \
                 riscv64 and put it in HOSTWRIGHT_AGENT_DIR under that name",
            ),
            (
                "Linux",
                "s390x",
                "the host is Linux on s390x, and /a/hostwright-agent-s390x is built for x86_64: replace that file",
            ),
            ("FreeBSD", "aarch64", "the host is FreeBSD on aarch64, and the agent needs Linux"),
            ("Linux", "../x", r#"`uname -m` on the host says "../x", which is no architecture"#),
        ] {
            let found = agents.for_host(system, machine);
            let said = found.map_or_else(|error| error.to_string(), |agent| agent.program.path.display().to_string());
            assert_eq!(said.replace(root.path().to_str().unwrap(), ""), expected);
        }
    }
}
