//! The `password` lookup: a random password, kept in a file.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use super::Term;
use crate::builtin::filters::hashes::Scheme;
use crate::mask::Secrecy;
use crate::plugin::{Plugin, each, strict};
use crate::python::random::Random;
use crate::python::{count, path};
use crate::sync::lock;
use crate::{Error, Result, Value, vault};

const OPTIONS: &str = "length encrypt chars ident seed";
pub(super) const LOWERCASE: &str = "abcdefghijklmnopqrstuvwxyz";
pub(super) const UPPERCASE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
pub(super) const DIGITS: &str = "0123456789";
pub(super) const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;

pub(super) const LOOKUPS: &[Plugin] =
    &[strict("password", OPTIONS, |c| each(c, |term| Ok(vec![password(&Term::parse(c, term, OPTIONS)?)?.into()])))
        .with_effects()];

fn password(term: &Term<'_>) -> Result<String> {
    let folder = term.call.context.variable("playbook_dir");
    let file = Path::new(folder.as_str().unwrap_or(".")).join(path::expand_user(&term.subject));
    let failed = |error: std::io::Error| Error::new(format!("{}: {error}", file.display()));
    let is_kept = term.subject != "/dev/null";
    if !is_kept && term.get("seed").is_none() {
        term.call.context.scope().note_varying("chance");
    }
    let guard = if is_kept { Some(lock_folder_of(&file).map_err(failed)?) } else { None };
    let stored = if is_kept && file.exists() { Some(std::fs::read_to_string(&file).map_err(failed)?) } else { None };
    let mut line = match &stored {
        Some(line) => line.trim_end().to_owned(),
        None => Random::new(term.get("seed"))?.text(&alphabet(term), count(term.int("length")?.unwrap_or(20)))?,
    };
    let scheme = term.get("encrypt").map(|name| Scheme::named(&name.to_string())).transpose()?;
    if let Some(scheme) = scheme
        && !line.contains(" salt=")
    {
        line += &format!(" salt={}", scheme.salt(None)?);
        line.extend(term.get("ident").map(|ident| format!(" ident={ident}")));
    }
    if is_kept && stored.as_deref().map(str::trim_end) != Some(&line) {
        if vault::is_encrypted(line.as_bytes()) {
            let error = Error::new(format!("{} is vault encrypted, and a salt would damage it", file.display()));
            return Err(error.hint("read it with the file lookup, and use the password_hash filter"));
        }
        store(&file, &line).map_err(failed)?;
    }
    drop(guard);
    let (plain, settings) = line.rsplit_once(" salt=").unwrap_or((&line, ""));
    let ident = term.text_or("ident", "2b");
    let (salt, ident) = settings.split_once(" ident=").unwrap_or((settings, &ident));
    let result = scheme.map_or(Ok(plain.to_owned()), |scheme| scheme.hash(plain, salt, None, ident))?;
    [plain, &result].into_iter().for_each(|secret| term.call.context.mask().add(secret, Secrecy::Decrypted));
    Ok(result)
}

/// Hosts and runs that ask at the same time must all get the password that the first one makes.
fn lock_folder_of(file: &Path) -> std::io::Result<(MutexGuard<'static, ()>, File)> {
    static IN_THIS_RUN: Mutex<()> = Mutex::new(());
    let guard = lock(&IN_THIS_RUN);
    let folder = file.parent().unwrap_or(Path::new("."));
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = File::open(folder)?;
    // NFS locks no folders.
    let _ = folder.lock();
    Ok((guard, folder))
}

/// Writes the file atomically, readable by its owner alone. The folder is locked, so a draft that is there is a leftover.
fn store(file: &Path, line: &str) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(Path::new("."));
    let mut name = std::ffi::OsString::from(".hostwright-");
    name.push(file.file_name().unwrap_or_default());
    let _ = std::fs::remove_file(folder.join(&name));
    let mut draft = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(folder)?;
    writeln!(draft, "{line}")?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

fn alphabet(term: &Term<'_>) -> String {
    let names: Vec<String> = match term.get("chars") {
        None => ["ascii_letters", "digits", ".,:-_"].map(String::from).into(),
        Some(Value::List(names)) => names.iter().map(Value::to_string).collect(),
        Some(listed) => {
            // Two commas stand for a comma itself.
            let listed = listed.to_string();
            let mut names: Vec<String> = listed.split(',').map(str::to_owned).collect();
            if listed.contains(",,") {
                names.insert(0, ",".into());
            }
            names
        }
    };
    let members = |name: String| match name.as_str() {
        "ascii_letters" => [LOWERCASE, UPPERCASE].concat(),
        "ascii_lowercase" => LOWERCASE.into(),
        "ascii_uppercase" => UPPERCASE.into(),
        "digits" => DIGITS.into(),
        "hexdigits" => "0123456789abcdefABCDEF".into(),
        "octdigits" => "01234567".into(),
        "punctuation" => PUNCTUATION.into(),
        _ => name,
    };
    names.into_iter().map(members).collect::<String>().replace(['"', '\''], "")
}
