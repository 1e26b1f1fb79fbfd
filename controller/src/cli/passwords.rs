//! Gets passwords from the terminal, from files and from scripts.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use hostwright_common::config::{Config, Setting};
use hostwright_common::terminal::{self, Echo};
use hostwright_lang::{Error, Result};

use super::flags::VaultFlags;

pub(super) struct VaultPassword {
    pub(super) label: String,
    pub(super) password: Vec<u8>,
}

/// Every vault password that the settings and options name, in the order they are tried. `new` asks twice.
pub(super) fn vault(config: &Config, flags: &VaultFlags, new: bool) -> Vec<Result<VaultPassword>> {
    let configured = config.list(Setting::VaultIdentityList).into_iter().map(|id| match split_id(&id) {
        (label, source) if !is_prompt(source) => {
            format!("{}@{}", label.unwrap_or_default(), config.resolve(Setting::VaultIdentityList, source).display())
        }
        _ => id,
    });
    let files = flags.vault_password_file.iter().cloned();
    let files = files.chain(config.path(Setting::VaultPasswordFile).map(|file| file.display().to_string()));
    let asks = flags.ask_vault_password || config.flag(Setting::AskVaultPass);
    let ids = configured.chain(flags.vault_id.iter().cloned()).chain(files.map(|file| format!("@{file}")));
    ids.chain(asks.then(|| "prompt".to_owned())).map(|id| vault_password(config, &id, new)).collect()
}

pub(super) fn vault_password(config: &Config, id: &str, new: bool) -> Result<VaultPassword> {
    let (named, source) = split_id(id);
    let label = named.or(config.text(Setting::VaultIdentity)).unwrap_or_default().to_owned();
    let password = if is_prompt(source) {
        let which = named.map(|label| format!(" ({label})")).unwrap_or_default();
        let password = ask(&format!("{}ault password{which}: ", if new { "New v" } else { "V" }))?;
        if new && ask(&format!("Confirm new vault password{which}: "))? != password {
            return Err(Error::new("the two passwords differ"));
        }
        password.trim().as_bytes().to_vec()
    } else {
        let path = hostwright_common::paths::absolute(&hostwright_common::paths::expand(source));
        let is_client = path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-client"));
        read(&path, &if is_client { vec!["--vault-id", &label] } else { Vec::new() })?
    };
    if password.is_empty() {
        return Err(Error::new(format!("the vault password from {source} is empty")));
    }
    Ok(VaultPassword { label, password })
}

/// The passwords for logging in and for becoming.
pub(super) fn for_hosts(config: &Config) -> Result<(Option<String>, Option<String>)> {
    let get = |asks, file, question: &str| match config.path(file) {
        _ if config.flag(asks) => ask(question).map(Some),
        Some(_) if config.is(file, "-") => ask(question).map(Some),
        Some(path) => String::from_utf8(read(&path, &[])?).map(Some).map_err(|_| {
            Error::new(format!("the password in {} is not UTF-8 text", path.display())).hint("save the file as UTF-8")
        }),
        None => Ok(None),
    };
    let login = get(Setting::AskPass, Setting::ConnectionPasswordFile, "SSH password: ")?;
    let default = if config.flag(Setting::AskPass) { "[defaults to SSH password]" } else { "" };
    let escalation = get(Setting::BecomeAskPass, Setting::BecomePasswordFile, &format!("BECOME password{default}: "))?;
    let escalation = escalation.and_then(|typed| if typed.is_empty() { login.clone() } else { Some(typed) });
    Ok((login.filter(|typed| !typed.is_empty()), escalation))
}

fn split_id(id: &str) -> (Option<&str>, &str) {
    id.split_once('@').map_or((None, id), |(label, source)| (Some(label).filter(|label| !label.is_empty()), source))
}

fn is_prompt(source: &str) -> bool {
    source == "prompt" || source == "prompt_ask_vault_pass"
}

fn ask(question: &str) -> Result<String> {
    let cannot = |error| Error::new(format!("no answer to '{}': {error}", question.trim_end_matches([':', ' '])));
    terminal::ask_or_read(question, Echo::Hidden).map_err(cannot)
}

/// A file's text, or a script's output. Some filesystems mark every file executable, so a script must also look like one.
fn read(path: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let cannot = |error| Error::new(format!("cannot read the password file {}: {error}", path.display()));
    let mut file = std::fs::File::open(path).map_err(cannot)?;
    let mut content = Vec::new();
    file.read_to_end(&mut content).map_err(cannot)?;
    let is_executable = file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    if !is_executable || !(content.starts_with(b"#!") || content.starts_with(b"\x7fELF")) {
        return Ok(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).trim_ascii().to_vec());
    }
    let output = Command::new(path).args(arguments).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output().map_err(
        |error| {
            Error::new(format!("cannot run the password script {}: {error}", path.display()))
                .hint("check its first line, and that it has no CRLF line ends")
        },
    )?;
    if !output.status.success() {
        return Err(Error::new(format!("the password script {} failed ({})", path.display(), output.status)));
    }
    let end = output.stdout.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    Ok(output.stdout[..end].to_vec())
}
