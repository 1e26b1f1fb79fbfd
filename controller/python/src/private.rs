//! The private Ansible: a virtual environment with one pinned release, from the user's package index or their wheels.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use hostwright_common::paths::{self, cannot};
use hostwright_lang::{Error, Result};

use crate::installation::on_path;

/// For each Python 3, from this minor version up: the newest release of `ansible` that runs there, and its core.
const RELEASES: [(u32, &str, &str); 5] = [
    (13, "15.0.0", "2.22.1"),
    (12, "14.5.0", "2.21.*"),
    (11, "12.3.0", "2.19.15"),
    (10, "10.7.0", "2.17.14"),
    (9, "8.7.0", "2.15.13"),
];
/// What `install` itself puts into an environment, as pip names their records.
const OWN_LIBRARIES: [&str; 4] = ["ansible", "ansible_core", "pip", "setuptools"];
const NEWEST_SOUGHT: u32 = 20;
/// An environment without this file was left half made.
const FINISHED: &str = "hostwright-finished";

fn folder() -> PathBuf {
    let data = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    data.unwrap_or_else(|| paths::expand("~/.local/share")).join("hostwright/python")
}

pub(crate) fn python() -> Option<PathBuf> {
    let folder = folder();
    folder.join(FINISHED).exists().then(|| folder.join("bin/python"))
}

/// Installs into the environment that is there, which keeps the libraries that were added to it. A new one is made if
/// there is none, or if `base` names the Python to make it from. After a failure the old one is back.
///
/// Returns the libraries that a replaced environment had been given. Only the user knows which index they came from.
pub fn install(base: Option<&Path>, wheels: Option<&Path>) -> Result<Vec<String>> {
    if let Some(wheels) = wheels.filter(|wheels| !wheels.is_dir()) {
        return Err(Error::new(format!("{} is not a folder", wheels.display())));
    }
    let folder = folder();
    let parent = paths::folder_of(&folder);
    fs::create_dir_all(&parent).map_err(cannot("make", &parent))?;
    let turn = fs::File::open(&parent).map_err(cannot("open", &parent))?;
    turn.lock().map_err(cannot("lock", &parent))?;
    if let Some(python) = python().filter(|python| base.is_none() && minor_version(python).is_ok()) {
        return add_ansible(&python, wheels).map(|()| Vec::new());
    }

    let base = base.map_or_else(newest_python, |base| Ok(base.to_owned()))?;
    release_for(&base)?;
    let former = folder.with_extension("former");
    let _ = fs::remove_dir_all(&former);
    if folder.exists() {
        fs::rename(&folder, &former).map_err(cannot("move", &folder))?;
    }
    if let Err(error) = make(&base, &folder, wheels) {
        let _ = fs::remove_dir_all(&folder);
        let _ = fs::rename(&former, &folder);
        return Err(error);
    }
    let lacking = added_libraries(&former);
    let _ = fs::remove_dir_all(&former);
    Ok(lacking)
}

/// As `NAME==VERSION`. pip marks what it was asked for by name. The files tell, since the Python may be gone.
fn added_libraries(folder: &Path) -> Vec<String> {
    let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let requested = entries(folder.join("lib"))
        .flat_map(|python| entries(python.join("site-packages")))
        .filter(|record| record.join("REQUESTED").exists());
    let mut libraries = Vec::from_iter(requested.filter_map(|record| {
        let (name, version) = record.file_stem()?.to_str()?.split_once('-')?;
        (!OWN_LIBRARIES.contains(&name)).then(|| format!("{name}=={version}"))
    }));
    libraries.sort();
    libraries
}

fn make(base: &Path, folder: &Path, wheels: Option<&Path>) -> Result<()> {
    run(Command::new(base).args(["-I", "-m", "venv"]).arg(folder), "venv")
        .map_err(|error| error.hint("on Debian and Ubuntu, install the package python3-venv"))?;
    add_ansible(&folder.join("bin/python"), wheels)?;
    fs::write(folder.join(FINISHED), "").map_err(cannot("write in", folder))
}

fn add_ansible(python: &Path, wheels: Option<&Path>) -> Result<()> {
    let wanted = release_for(python)?;
    let mut pip = Command::new(python);
    pip.args(["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]).args(&wanted);
    let hint = match wheels {
        Some(wheels) => {
            pip.arg("--no-index").arg("--find-links").arg(paths::absolute(wheels));
            format!("fill the folder with `pip download '{}'`, under the same Python", wanted.join("' '"))
        }
        None => "name your package index in PIP_INDEX_URL, or a folder of wheels with --wheels".into(),
    };
    run(&mut pip, "pip").map_err(|error| error.hint(hint))
}

/// As pip takes it.
fn release_for(python: &Path) -> Result<[String; 2]> {
    let minor = minor_version(python)?;
    let (_, ansible, core) = RELEASES.iter().find(|(least, ..)| minor >= *least).ok_or_else(|| {
        Error::new(format!("{} is Python 3.{minor}, and Ansible needs 3.9 or later", python.display()))
            .hint("name a newer one with --python")
    })?;
    Ok([format!("ansible=={ansible}"), format!("ansible-core=={core}")])
}

fn newest_python() -> Result<PathBuf> {
    let names = (9..=NEWEST_SOUGHT).rev().map(|minor| format!("python3.{minor}")).chain(["python3".into()]);
    // A version manager has launchers for versions that it will not start.
    let mut found = names.filter_map(|name| on_path(name.as_ref())).filter(|python| minor_version(python).is_ok());
    found
        .next()
        .ok_or_else(|| Error::new("there is no python3 on the path").hint("install it, or name one with --python"))
}

fn minor_version(python: &Path) -> Result<u32> {
    let asked = Command::new(python).args(["-I", "-c", "import sys; print(sys.version_info.minor)"]).output();
    let minor = hostwright_ostext::from_bytes(&asked.map_err(cannot("run", python))?.stdout).trim().parse();
    minor.map_err(|_| Error::new(format!("{} is not a working Python 3", python.display())))
}

/// The program speaks for itself, on standard error.
fn run(command: &mut Command, name: &str) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status();
    match status.map_err(cannot("run", command.get_program().as_ref()))? {
        status if status.success() => Ok(()),
        status => Err(Error::new(format!("{name} failed ({status})"))),
    }
}
