//! A collection's `MANIFEST.json` and `FILES.json`: read, verified, or made from its `galaxy.yml`.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hostwright_lang::{Error, Map, Result, Value, json};
use hostwright_pyregex::fnmatch;
use ring::digest;

use super::requirements::{field, is_collection_name, read_yaml};
use super::{archive, cannot};

const MANIFEST: &str = "MANIFEST.json";
const FILES: &str = "FILES.json";
const RECIPE: &str = "galaxy.yml";
const NEVER_BUILT: [&str; 7] = [MANIFEST, FILES, RECIPE, "galaxy.yaml", "*.pyc", "*.retry", "tests/output"];
const NEVER_ENTERED: [&str; 7] = [".git", ".hg", ".svn", ".bzr", "CVS", "__pycache__", ".tox"];

#[derive(Clone)]
pub(super) struct Manifest {
    pub name: String,
    /// `*` if it has none.
    pub version: String,
    /// Each a name or an address, with its range or revision.
    pub dependencies: Vec<(String, String)>,
}

pub(super) fn dependencies(about: Option<&Value>) -> Vec<(String, String)> {
    let listed = about.and_then(|about| about.get("dependencies")?.as_map()).into_iter().flatten();
    listed
        .map(|(name, range)| (name.to_string(), if range.is_null() { "*".into() } else { range.to_string() }))
        .collect()
}

pub(super) fn is_collection(folder: &Path) -> bool {
    folder.join(MANIFEST).is_file() || folder.join(RECIPE).is_file()
}

fn read_json(folder: &Path, name: &str) -> Result<Value> {
    let text = fs::read_to_string(folder.join(name)).map_err(cannot("read its", Path::new(name)))?;
    json::parse(&text).map_err(|error| error.context(name))
}

fn about(folder: &Path) -> Result<Map> {
    if !folder.join(RECIPE).is_file() || folder.join(MANIFEST).is_file() {
        return Ok(read_json(folder, MANIFEST)?
            .get("collection_info")
            .and_then(Value::as_map)
            .cloned()
            .unwrap_or_default());
    }
    let recipe = read_yaml(&folder.join(RECIPE))?;
    let mut about = recipe.to_value().as_map().cloned().unwrap_or_default();
    about.insert("version", field(&recipe, "version").unwrap_or_else(|| "*".into()));
    Ok(about)
}

pub(super) fn read(folder: &Path) -> Result<Manifest> {
    let about = Value::from(about(folder)?);
    let text = |key| about.get(key).filter(|value| value.is_truthy()).map(Value::to_string);
    let name = format!("{}.{}", text("namespace").unwrap_or_default(), text("name").unwrap_or_default());
    if !is_collection_name(&name) {
        return Err(Error::new(format!("it calls itself '{name}', which is no NAMESPACE.NAME")));
    }
    Ok(Manifest {
        name,
        version: text("version").unwrap_or_else(|| "*".into()),
        dependencies: dependencies(Some(&about)),
    })
}

pub(super) fn sha256(path: &Path) -> std::io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, digest::Context::new(&digest::SHA256), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finish())),
            count => hash.update(&buffer[..count]),
        }
    }
}

/// Compares an unpacked collection with its own checksums, and removes the files that it does not list.
pub(super) fn verify(root: &Path) -> Result<()> {
    archive::refuse_escaping_links(root)?;
    let manifest = read_json(root, MANIFEST)?;
    let listing = read_json(root, FILES)?;
    let entries = listing.get("files").and_then(Value::as_list).unwrap_or_default().iter();
    let mut listed = std::collections::HashMap::new();
    for entry in entries.chain(manifest.get("file_manifest_file")) {
        let name = entry.get("name").and_then(Value::as_str).unwrap_or_default();
        listed.insert(PathBuf::from(name), entry.get("chksum_sha256").and_then(Value::as_str));
    }
    listed.insert(MANIFEST.into(), None);
    for entry in walkdir::WalkDir::new(root).min_depth(1) {
        let entry = entry.map_err(|error| Error::new(error.to_string()))?;
        let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
        match listed.remove(name) {
            None if !entry.file_type().is_dir() => fs::remove_file(entry.path()).map_err(cannot("remove", name))?,
            Some(Some(wanted)) if sha256(entry.path()).map_err(cannot("read", name))? != wanted => {
                return Err(Error::new(format!("its {} does not match its checksum", name.display())));
            }
            _ => {}
        }
    }
    match listed.iter().filter(|(name, sum)| sum.is_some() && !root.join(name).exists()).map(|(name, _)| name).min() {
        Some(name) => Err(Error::new(format!("its {} is missing", name.display()))),
        None => Ok(()),
    }
}

/// Copies a collection's sources to an empty folder, as building and then installing it would.
pub(super) fn build(source: &Path, root: &Path) -> Result<()> {
    let mut about = about(source)?;
    if about.remove("manifest").is_some() {
        return Err(
            Error::new("`manifest` in galaxy.yml is not supported").hint("install the collection's built archive")
        );
    }
    let ignored = about.remove("build_ignore").filter(Value::is_truthy);
    let mut patterns: Vec<String> = ignored.iter().flat_map(Value::one_or_many).map(Value::to_string).collect();
    patterns.extend(NEVER_BUILT.map(String::from));
    patterns.push(format!("{}-*.tar.gz", read(source)?.name.replace('.', "-")));
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.path().strip_prefix(source).unwrap_or(entry.path()).to_string_lossy();
        // The destination may be inside the collection's own folder.
        let is_ours = entry.depth() > 0 && root.starts_with(entry.path());
        !is_ours
            && !NEVER_ENTERED.iter().any(|folder| entry.file_name() == *folder)
            && !patterns.iter().any(|pattern| fnmatch(pattern, &name))
    };
    let mut files = vec![listed(".", None)];
    for entry in walkdir::WalkDir::new(source).sort_by_file_name().into_iter().filter_entry(is_wanted).skip(1) {
        let entry = entry.map_err(|error| Error::new(error.to_string()))?;
        let (from, name) = (entry.path(), entry.path().strip_prefix(source).unwrap_or(entry.path()));
        let copy = || match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(root.join(name)),
            kind if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(from)?, root.join(name)),
            kind if kind.is_file() => archive::write(
                &root.join(name),
                from.metadata()?.permissions().mode() & 0o100 != 0,
                &mut File::open(from)?,
            ),
            _ => Err(std::io::Error::other("it is a device or a pipe")),
        };
        copy().map_err(cannot("copy", name))?;
        let sum = from.is_file().then(|| sha256(from)).transpose().map_err(cannot("read", name))?;
        let text = name.to_str().ok_or_else(|| Error::new(format!("the name {} is not UTF-8", name.display())))?;
        files.push(listed(text, sum));
    }
    archive::refuse_escaping_links(root)?;

    let write = |name: &str, value: Value| {
        fs::write(root.join(name), json::dump(&value, Some(1), false)?).map_err(cannot("write", Path::new(name)))
    };
    write(FILES, Value::map([("files", files.into()), ("format", Value::Int(1))]))?;
    about.insert("dependencies", Value::map(dependencies(Some(&about.clone().into()))));
    let listing = listed(FILES, Some(sha256(&root.join(FILES)).map_err(cannot("read", Path::new(FILES)))?));
    write(
        MANIFEST,
        Value::map([("collection_info", about.into()), ("file_manifest_file", listing), ("format", 1.into())]),
    )
}

/// An entry of `FILES.json`. A folder has no checksum.
fn listed(name: &str, sha256: Option<String>) -> Value {
    Value::map([
        ("name", name.into()),
        ("ftype", if sha256.is_some() { "file" } else { "dir" }.into()),
        ("chksum_type", sha256.as_ref().map(|_| "sha256").into()),
        ("chksum_sha256", sha256.into()),
        ("format", Value::Int(1)),
    ])
}
