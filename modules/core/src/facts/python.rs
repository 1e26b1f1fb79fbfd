//! The host's `python3`. Its version is read from its files, so that gathering facts starts no Python.

use std::fs::File;
use std::io::Read;
use std::iter;
use std::path::{Path, PathBuf};

use hostwright_host::program::{self, Program};
use memchr::memmem::Finder;
use serde_json::json;

use super::Gathering;

const BLOCK: usize = 64 << 10;
/// In bytes, with a zero on each side. The longest are like `3.13.10rc1+`.
const LONGEST_VERSION: usize = 16;

pub(super) fn collect(gathering: &mut Gathering) {
    let usual = Some(PathBuf::from("/usr/bin/python3")).filter(|path| path.exists());
    let Some(path) = usual.or_else(|| program::find("python3", gathering.context)) else { return };
    // Only running a wrapper, such as pyenv's, tells which Python it starts.
    let ask = || {
        let output =
            Program::users(&path, gathering.context).arg("--version").timeout(gathering.timeout).check().ok()?;
        Some(output.stdout.trim().strip_prefix("Python ")?.to_owned())
    };
    let Some(version) = built_in_version(&path).or_else(ask) else { return };
    let mut numbers =
        version.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0)).chain(iter::repeat(0));
    let [major, minor, micro]: [u32; 3] = [(); 3].map(|()| numbers.next().unwrap_or(0));
    gathering.set_all(json!({
        "python_version": version,
        "python": {
            "version": { "major": major, "minor": minor, "micro": micro, "releaselevel": "final", "serial": 0 },
            "version_info": [major, minor, micro, "final", 0],
            "executable": path.to_string_lossy(),
            "has_sslcontext": true,
            "type": "cpython",
        },
    }));
}

/// The program's name has the series. The whole version is a C string in it on Debian, and in its library on EL.
fn built_in_version(link: &Path) -> Option<String> {
    let program = link.canonicalize().ok()?;
    let series = program.file_name()?.to_str()?.strip_prefix("python").filter(|series| series.starts_with("3."))?;
    let prefix = program.parent()?.parent()?;
    let libraries = ["lib64", "lib"].map(|folder| prefix.join(format!("{folder}/libpython{series}.so.1.0")));
    iter::once(&program).chain(&libraries).find_map(|file| version_in(File::open(file).ok()?, series))
}

fn version_in(mut file: impl Read, series: &str) -> Option<String> {
    let start = format!("\0{series}.");
    let finder = Finder::new(&start);
    let mut window = Vec::with_capacity(BLOCK + LONGEST_VERSION);
    while (&mut file).take(BLOCK as u64).read_to_end(&mut window).ok()? > 0 {
        let version_at = |at: usize| {
            let length = window[at + 1..].iter().take(LONGEST_VERSION - 1).position(|byte| *byte == 0)?;
            let version = std::str::from_utf8(&window[at + 1..][..length]).ok()?;
            let rest = &version[series.len() + 1..];
            let is_version = rest.starts_with(|c: char| c.is_ascii_digit())
                && rest.chars().all(|c| c.is_ascii_digit() || "abrc+".contains(c));
            is_version.then(|| version.to_owned())
        };
        if let Some(version) = finder.find_iter(&window).find_map(version_at) {
            return Some(version);
        }
        window.drain(..window.len().saturating_sub(LONGEST_VERSION));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_version_wherever_a_block_ends() {
        let others = b"\x003.9.\0\x003.9.so\0 3.9.1\0\x003.9.2 or later\0\x003.19.3\0";
        for padding in BLOCK - others.len() - LONGEST_VERSION..=BLOCK {
            let content = [&others[..], &vec![1; padding], b"\x003.9.21rc1+\0more"].concat();
            assert_eq!(version_in(&content[..], "3.9").as_deref(), Some("3.9.21rc1+"), "{padding}");
        }
        assert_eq!(version_in(&others[..], "3.9"), None);
    }
}
