//! `hostwright vault`, with the verbs and options of `ansible-vault`.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::PoisonError;

use clap::{Args, Subcommand};
use hostwright_common::config::{Config, Setting};
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_common::terminal::{self, Echo};
use hostwright_lang::{Error, Result};
use hostwright_secrets::vault::{self, Decrypt, Passwords};

use super::flags::VaultFlags;
use super::passwords::{self, VaultPassword};
use super::session::load_config;
use super::{interrupt, print_data};

const STANDARD_STREAM: &str = "-";

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Write a new encrypted file in your editor
    Create {
        file: PathBuf,
        /// Accepted and unused: no terminal is required
        #[arg(long, hide = true)]
        skip_tty_check: bool,
        #[command(flatten)]
        keys: Keys,
    },
    /// Change an encrypted file in your editor
    Edit {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        keys: Keys,
    },
    /// Print encrypted files
    View {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        keys: Keys,
    },
    /// Encrypt files in place
    Encrypt(Conversion),
    /// Decrypt files in place
    Decrypt(Conversion),
    /// Encrypt values, to paste into YAML
    #[command(name = "encrypt_string", alias = "encrypt-string")]
    EncryptString(Strings),
    /// Encrypt files again with a new password
    Rekey {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The new password, as LABEL@FILE, LABEL@SCRIPT or LABEL@prompt
        #[arg(long, value_name = "ID")]
        new_vault_id: Option<String>,
        /// A file that holds the new password
        #[arg(long, value_name = "FILE", conflicts_with = "new_vault_id")]
        new_vault_password_file: Option<String>,
        #[command(flatten)]
        keys: Keys,
    },
}

#[derive(Args)]
pub(super) struct Keys {
    /// Which of several passwords to encrypt with
    #[arg(long, value_name = "LABEL")]
    encrypt_vault_id: Option<String>,
    /// Accepted and unused: there is no more to show
    #[arg(short, long, action = clap::ArgAction::Count, hide = true)]
    verbose: u8,
    #[command(flatten)]
    flags: VaultFlags,
}

#[derive(Args)]
pub(super) struct Conversion {
    /// The files [default: standard input]
    #[arg(default_value = STANDARD_STREAM, hide_default_value = true)]
    files: Vec<PathBuf>,
    /// Write the result here; - is standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    keys: Keys,
}

#[derive(Args)]
pub(super) struct Strings {
    /// The values [default: standard input]
    values: Vec<String>,
    /// The variable's name, once for each value
    #[arg(short, long)]
    name: Vec<String>,
    /// The name for the value on standard input
    #[arg(long, value_name = "NAME")]
    stdin_name: Option<String>,
    /// Ask for the value
    #[arg(short, long)]
    prompt: bool,
    /// With --prompt, show what is typed
    #[arg(long)]
    show_input: bool,
    /// Write the result here
    #[arg(long, value_name = "FILE", default_value = STANDARD_STREAM, hide_default_value = true)]
    output: PathBuf,
    #[command(flatten)]
    keys: Keys,
}

pub(super) fn main(verb: Verb) -> Outcome<u8> {
    perform(verb, &load_config()?).map(|()| exit::OK).map_err(Fault::failed)
}

fn perform(verb: Verb, config: &Config) -> Result<()> {
    match verb {
        Verb::Create { file, keys, .. } => {
            if file.exists() {
                return Err(Error::new(format!("{} exists", file.display())).hint("use `hostwright vault edit`"));
            }
            let ring = Ring::new(config, &keys, true)?;
            let key = ring.for_encrypting()?;
            write(&file, &seal(&edit(config, &file, b"")?, key)?)
        }
        Verb::Edit { files, keys } => {
            let ring = Ring::new(config, &keys, false)?;
            files.iter().try_for_each(|file| {
                let sealed = read(file)?;
                let (plain, key) = ring.open(file, &sealed)?;
                let same = VaultPassword {
                    label: vault::label(&sealed).unwrap_or("default").to_owned(),
                    password: key.password.clone(),
                };
                let key = if ring.chosen.is_some() { ring.for_encrypting()? } else { &same };
                let edited = edit(config, file, &plain)?;
                if edited == plain && ring.chosen.is_none() { Ok(()) } else { write(file, &seal(&edited, key)?) }
            })
        }
        Verb::View { files, keys } => {
            let ring = Ring::new(config, &keys, false)?;
            files.iter().try_for_each(|file| write(Path::new(STANDARD_STREAM), &ring.open(file, &read(file)?)?.0))
        }
        Verb::Encrypt(Conversion { files, output, keys }) => {
            let ring = Ring::new(config, &keys, true)?;
            convert(&files, output.as_deref(), "Encryption", |file, plain| match vault::is_encrypted(plain) {
                true => Err(Error::new(format!("{} is already encrypted", file.display()))),
                false => seal(plain, ring.for_encrypting()?),
            })
        }
        Verb::Decrypt(Conversion { files, output, keys }) => {
            let ring = Ring::new(config, &keys, false)?;
            convert(&files, output.as_deref(), "Decryption", |file, sealed| Ok(ring.open(file, sealed)?.0))
        }
        Verb::EncryptString(strings) => encrypt_strings(config, strings),
        Verb::Rekey { files, new_vault_id, new_vault_password_file, keys } => {
            let ring = Ring::new(config, &keys, false)?;
            let id = new_vault_id.or(new_vault_password_file.map(|file| format!("@{file}")));
            let new = id
                .as_deref()
                .or(ring.chosen.is_none().then_some("prompt"))
                .map(|id| passwords::vault_password(config, id, true));
            let new = new.transpose()?;
            let key = new.as_ref().map_or_else(|| ring.for_encrypting(), Ok)?;
            convert(&files, None, "Rekey", |file, sealed| seal(&ring.open(file, sealed)?.0, key))
        }
    }
}

/// The passwords at hand.
struct Ring {
    passwords: Vec<VaultPassword>,
    chosen: Option<String>,
}

impl Ring {
    fn new(config: &Config, keys: &Keys, encrypts: bool) -> Result<Self> {
        let mut passwords = passwords::vault(config, &keys.flags, encrypts).into_iter().collect::<Result<Vec<_>>>()?;
        if passwords.is_empty() {
            passwords.push(passwords::vault_password(config, "prompt", encrypts)?);
        }
        let configured = config.text(Setting::VaultEncryptIdentity).filter(|_| encrypts).map(str::to_owned);
        Ok(Self { passwords, chosen: keys.encrypt_vault_id.clone().or(configured) })
    }

    fn for_encrypting(&self) -> Result<&VaultPassword> {
        let labels = self.passwords.iter().map(|key| &*key.label).collect::<Vec<_>>().join(", ");
        match (&self.chosen, &self.passwords[..]) {
            (None, [only]) => Ok(only),
            (None, _) => Err(Error::new(format!("there are several passwords ({labels})"))
                .hint("choose one with --encrypt-vault-id")),
            (Some(label), all) => all
                .iter()
                .find(|key| key.label == *label)
                .ok_or_else(|| Error::new(format!("no password is labelled '{label}': there are {labels}"))),
        }
    }

    /// A file's content, and the password that opened it.
    fn open(&self, file: &Path, sealed: &[u8]) -> Result<(Vec<u8>, &VaultPassword)> {
        let mut outcome = Err(Error::new("it is not encrypted"));
        if vault::is_encrypted(sealed) {
            for key in &self.passwords {
                let password = Passwords::one(&key.label, key.password.clone());
                outcome = outcome.or_else(|_| Ok((password.decrypt(sealed)?, key)));
            }
        }
        outcome.map_err(|error: Error| error.context(file.display()))
    }
}

fn seal(plain: &[u8], key: &VaultPassword) -> Result<Vec<u8>> {
    Ok(vault::encrypt(plain, Some(&key.label), &key.password)?.into_bytes())
}

/// Writes nothing unless every file converts, so that a rekey never leaves a project under two passwords.
fn convert(
    files: &[PathBuf],
    output: Option<&Path>,
    what: &str,
    change: impl Fn(&Path, &[u8]) -> Result<Vec<u8>>,
) -> Result<()> {
    if output.is_some() && files.len() > 1 {
        return Err(Error::new("--output takes the result of only one file"));
    }
    let results = files.iter().map(|file| change(file, &read(file)?)).collect::<Result<Vec<_>>>()?;
    files.iter().zip(results).try_for_each(|(file, result)| write(output.unwrap_or(file), &result))?;
    if io::IsTerminal::is_terminal(&io::stdout()) {
        let _ = writeln!(io::stderr(), "{what} successful");
    }
    Ok(())
}

fn encrypt_strings(config: &Config, strings: Strings) -> Result<()> {
    let ring = Ring::new(config, &strings.keys, true)?;
    let mut names = strings.name.into_iter();
    let mut values: Vec<(Option<String>, Vec<u8>)> = Vec::new();
    if strings.prompt {
        let ask = |question, echo| {
            terminal::ask_or_read(question, echo).map_err(|error| Error::new(format!("no answer: {error}")))
        };
        let name = names.next().map_or_else(|| ask("Variable name (enter for no name): ", Echo::Shown), Ok)?;
        let value = ask("String to encrypt: ", if strings.show_input { Echo::Shown } else { Echo::Hidden })?;
        values.push((Some(name).filter(|name| !name.is_empty()), value.into_bytes()));
    }
    let (dashes, given): (Vec<String>, Vec<String>) =
        strings.values.into_iter().partition(|value| value == STANDARD_STREAM);
    if strings.stdin_name.is_some() || !dashes.is_empty() || (given.is_empty() && !strings.prompt) {
        values.push((
            strings.stdin_name.or_else(|| names.next().filter(|_| given.is_empty())),
            read(Path::new(STANDARD_STREAM))?,
        ));
    }
    values.extend(given.into_iter().map(|value| (names.next(), value.into_bytes())));

    let mut text = String::new();
    for (name, value) in values {
        if value.is_empty() {
            return Err(Error::new("the value to encrypt is empty"));
        }
        text += &format!("{}!vault |\n", name.map(|name| format!("{name}: ")).unwrap_or_default());
        text.extend(
            String::from_utf8_lossy(&seal(&value, ring.for_encrypting()?)?)
                .lines()
                .map(|line| format!("          {line}\n")),
        );
    }
    write(&strings.output, text.as_bytes())
}

fn read(file: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let read = if file == Path::new(STANDARD_STREAM) {
        io::stdin().read_to_end(&mut content).map(|_| content)
    } else {
        fs::read(file)
    };
    read.map_err(|error| Error::new(format!("cannot read {}: {error}", file.display())))
}

/// Replaces a file in one step, through a link to it, keeping its owner and mode. A new one is private.
fn write(file: &Path, content: &[u8]) -> Result<()> {
    if file == Path::new(STANDARD_STREAM) {
        return if print_data(content) == exit::OK { Ok(()) } else { Err(Error::new("the output is incomplete")) };
    }
    let replace = || {
        let old = file.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fs::write(file, content);
        }
        let target = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let mut new = hostwright_host::files::draft::Draft::of(&target, 0o600)?;
        new.file().write_all(content)?;
        if let Some(old) = old {
            // Only root may give a file away; for others the new owner is the one who could already replace it.
            let _ = std::os::unix::fs::fchown(new.file(), Some(old.uid()), Some(old.gid()));
            new.file().set_permissions(fs::Permissions::from_mode(old.mode()))?;
        }
        new.file().sync_all()?;
        new.replace()
    };
    replace().map_err(|error: io::Error| Error::new(format!("cannot write {}: {error}", file.display())))
}

fn edit(config: &Config, file: &Path, plain: &[u8]) -> Result<Vec<u8>> {
    let editor = config.text(Setting::Editor).unwrap_or_default();
    let words = shell_words::split(editor).unwrap_or_default();
    let (program, options) =
        words.split_first().ok_or_else(|| Error::new(format!("the editor '{editor}' is not a command")))?;
    // Until the plain text has been removed again, Ctrl-C is the editor's alone.
    let _shield = interrupt::SHIELD.lock().unwrap_or_else(PoisonError::into_inner);
    let session = || {
        // A private folder also covers the editor's swap and backup files.
        let folder = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir()?;
        let draft = folder.path().join(file.file_name().unwrap_or("draft".as_ref()));
        fs::write(&draft, plain)?;
        let status = Command::new(program).args(options).arg(&draft).status()?;
        if status.success() { fs::read(&draft) } else { Err(io::Error::other(status.to_string())) }
    };
    session().map_err(|error| {
        Error::new(format!("the editor '{editor}' failed ({error}), so {} is unchanged", file.display()))
    })
}
