//! Which Python has the Ansible that the bridge uses. It is found without running anything.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hostwright_common::paths;
use hostwright_lang::Error;
use nix::unistd::{AccessFlags, access};

use crate::private;

pub(crate) const VARIABLE: &str = "HOSTWRIGHT_PYTHON";

#[derive(Clone)]
pub struct Installation {
    pub python: PathBuf,
    pub origin: Origin,
    libraries: OnceLock<Vec<PathBuf>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Variable,
    Private,
    Path,
}

impl Installation {
    pub fn find() -> Option<Self> {
        if let Some(given) = env::var(VARIABLE).ok().filter(|given| !given.trim().is_empty()) {
            let path = paths::expand(given.trim());
            let found = if given.contains('/') { None } else { on_path(&path) };
            return Some(Self {
                python: found.unwrap_or_else(|| paths::absolute(&path)),
                origin: Origin::Variable,
                libraries: OnceLock::new(),
            });
        }
        if let Some(python) = private::python() {
            return Some(Self { python, origin: Origin::Private, libraries: OnceLock::new() });
        }
        // `ansible-playbook` may be a link to hostwright.
        let program = on_path("ansible-doc".as_ref()).or_else(|| on_path("ansible".as_ref()))?;
        Some(Self { python: python_of(&program)?, origin: Origin::Path, libraries: OnceLock::new() })
    }

    /// Its folders of libraries that hold collections, as far as the usual layouts show them.
    pub fn libraries(&self) -> &[PathBuf] {
        self.libraries.get_or_init(|| {
            let prefix = paths::folder_of(&paths::folder_of(&self.python));
            let is_virtual = prefix.join("pyvenv.cfg").exists();
            let prefixes =
                if is_virtual { vec![prefix] } else { vec![paths::expand("~/.local"), prefix.join("local"), prefix] };
            let mut found = Vec::new();
            for lib in prefixes.iter().map(|prefix| prefix.join("lib")) {
                for python in paths::names_in(&lib).iter().filter(|name| name.starts_with("python3")) {
                    found.extend(["site-packages", "dist-packages"].map(|name| lib.join(python).join(name)));
                }
            }
            found.retain(|folder| folder.join("ansible_collections").is_dir());
            found
        })
    }

    pub(crate) fn none() -> Error {
        Error::new("no Ansible was found on the controller")
            .hint(format!("run `hostwright python install`, or set {VARIABLE} to a Python that has Ansible"))
    }

    /// For one that does not start.
    pub(crate) fn remedy(&self) -> String {
        match self.origin {
            Origin::Variable => {
                format!("set {VARIABLE} to a Python that has Ansible, or unset it and run `hostwright python install`")
            }
            Origin::Private | Origin::Path => "run `hostwright python install`".into(),
        }
    }
}

pub(crate) fn on_path(name: &Path) -> Option<PathBuf> {
    let folders = env::split_paths(&env::var_os("PATH")?).filter(|folder| folder.is_absolute()).collect::<Vec<_>>();
    let mut candidates = folders.iter().map(|folder| folder.join(name));
    candidates.find(|path| path.is_file() && access(path, AccessFlags::X_OK).is_ok())
}

/// What its first line names. A launcher in shell, as pip and pyenv make them, has its Python beside it.
fn python_of(program: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(program).ok()?.take(1024).read_to_end(&mut start).ok()?;
    let start = hostwright_ostext::from_bytes(&start);
    let words = start.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default().split_whitespace();
    let is_python = |word: &&Path| word.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"));
    match words.map(Path::new).find(is_python) {
        Some(named) if named.is_absolute() => Some(named.to_owned()),
        Some(name) => on_path(name),
        None => {
            let beside = program.canonicalize().ok()?.with_file_name("python3");
            if beside.exists() { Some(beside) } else { on_path("python3".as_ref()) }
        }
    }
}
