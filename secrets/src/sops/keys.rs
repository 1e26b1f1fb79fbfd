//! Finds the identities that the user has, and with them a file's data key.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use hostwright_lang::sync::lock;
use hostwright_lang::{Error, ErrorKind, Map, Options, Result, Value};

use super::envelope::{self, Identity};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Text,
    File,
    Command,
}

/// Each source of keys: its option in `community.sops`, and the variable that `sops` itself reads.
const SOURCES: [(&str, &str, Kind); 5] = [
    ("age_key", "SOPS_AGE_KEY", Kind::Text),
    ("age_keyfile", "SOPS_AGE_KEY_FILE", Kind::File),
    ("age_ssh_private_keyfile", "SOPS_AGE_SSH_PRIVATE_KEY_FILE", Kind::File),
    ("age_key_cmd", "SOPS_AGE_KEY_CMD", Kind::Command),
    ("age_ssh_private_key_cmd", "SOPS_AGE_SSH_PRIVATE_KEY_CMD", Kind::Command),
];

pub(super) fn option_names() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().map(|(option, ..)| *option)
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    /// What to call it in an error.
    name: String,
    kind: Kind,
    value: String,
}

/// What this process has found, so that no command runs and no key is unwrapped once for each host.
static FOUND: LazyLock<Mutex<Found>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Found {
    /// By the command and the recipient that it was asked for.
    printed: HashMap<(String, String), Result<Arc<str>>>,
    unwrapped: HashMap<(Vec<Place>, String), Vec<u8>>,
}

fn places(options: &Options, given: &Map) -> Vec<Place> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut places = Vec::new();
    for (option, own_variable, kind) in SOURCES {
        let of_ansible = format!("ANSIBLE_SOPS_{}", option.to_uppercase());
        let configured = options.plugin_setting("community.sops", option, kind == Kind::File);
        let candidates = [
            (option, given.get(option).filter(|value| value.is_truthy()).map(Value::to_string)),
            (&of_ansible, variable(&of_ansible)),
            (option, configured),
            (own_variable, variable(own_variable)),
        ];
        let Some((name, value)) = candidates.into_iter().find_map(|(name, value)| Some((name, value?))) else {
            continue;
        };
        // A key that was put where its file's name belongs must not be shown as that name.
        if kind == Kind::Text || value.contains("AGE-SECRET-KEY-") || value.contains("PRIVATE KEY") {
            options.secrets.remember(&value.as_str().into());
        }
        places.push(Place { name: name.to_owned(), kind, value });
    }
    let home = std::env::home_dir().unwrap_or_default();
    let settings = variable("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let usual = [settings.join("sops/age/keys.txt"), home.join(".ssh/id_ed25519"), home.join(".ssh/id_rsa")];
    let usual = usual.iter().filter(|file| file.is_file()).map(|file| file.display().to_string());
    places.extend(usual.map(|file| Place { name: file.clone(), kind: Kind::File, value: file }));
    // A command may ask for a passphrase or a touch, so it is the last resort.
    places.sort_by_key(|place| place.kind == Kind::Command);
    places
}

impl Found {
    fn identities(&mut self, place: &Place, recipient: &str) -> Result<Vec<Identity>> {
        let text = match place.kind {
            Kind::Text => place.value.as_str().into(),
            Kind::File => {
                let bytes = std::fs::read(hostwright_lang::expand_user(&place.value));
                let bytes = bytes.map_err(|error| Error::new(format!("cannot read {}: {error}", place.value)))?;
                String::from_utf8_lossy(&bytes).into()
            }
            Kind::Command => {
                let printed = self.printed.entry((place.value.clone(), recipient.to_owned()));
                printed.or_insert_with(|| run(&place.value, recipient)).clone()?
            }
        };
        envelope::identities(&text)
    }

    /// Opens one of a group's wrappings, or else adds to `tried` why each place did not help.
    fn unwrap(
        &mut self,
        options: &Options,
        places: &[Place],
        group: &[Wrapping],
        tried: &mut Vec<String>,
    ) -> Result<Option<Vec<u8>>> {
        let name = |wrapping: &Wrapping| (places.to_vec(), wrapping.armoured.clone());
        if let Some(known) = group.iter().find_map(|wrapping| self.unwrapped.get(&name(wrapping))) {
            return Ok(Some(known.clone()));
        }
        for (place, wrapping) in places.iter().flat_map(|place| group.iter().map(move |wrapping| (place, wrapping))) {
            if place.kind == Kind::Command {
                (options.before_effect)()?;
            }
            let identities = self.identities(place, &wrapping.recipient);
            if let Some(key) =
                identities.iter().flatten().find_map(|identity| envelope::open(&wrapping.armoured, identity))
            {
                self.unwrapped.insert(name(wrapping), key.clone());
                return Ok(Some(key));
            }
            let why = identities.err().map_or("no key there fits".into(), |error| error.to_string());
            let line = format!("{}: {why}", place.name);
            if !tried.contains(&line) {
                tried.push(line);
            }
        }
        Ok(None)
    }
}

fn run(line: &str, recipient: &str) -> Result<Arc<str>> {
    let words = shell_words::split(line).map_err(|error| Error::new(format!("the command has a {error}")))?;
    let (program, arguments) = words.split_first().ok_or_else(|| Error::new("the command is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).env("SOPS_AGE_RECIPIENT", recipient).stdin(Stdio::null());
    let output = command.output().map_err(|error| Error::new(format!("cannot run {program}: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!("{program} failed ({}) {}", output.status, said.trim()).trim_end()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// The data key, or a group's share of it, as it is encrypted for one recipient.
struct Wrapping {
    recipient: String,
    armoured: String,
}

fn wrappings(group: &Value) -> Result<Vec<Wrapping>> {
    let wrapping = |entry: &Value| {
        let text = |name| entry.get(name).map(Value::to_string).unwrap_or_default();
        if !envelope::is_age_file(&text("enc")) {
            return Err(Error::new("an age entry under `sops` is damaged"));
        }
        Ok(Wrapping { recipient: text("recipient"), armoured: text("enc") })
    };
    group.get("age").and_then(Value::as_list).unwrap_or_default().iter().map(wrapping).collect()
}

pub(super) fn data_key(metadata: &Value, options: &Options, given: &Map) -> Result<Vec<u8>> {
    let groups = metadata.get("key_groups").and_then(Value::as_list).filter(|groups| !groups.is_empty());
    let groups = groups.unwrap_or(std::slice::from_ref(metadata)).iter().map(wrappings).collect::<Result<Vec<_>>>()?;
    let threshold = metadata.get("shamir_threshold").and_then(|number| number.to_string().parse().ok());
    let needed = threshold.filter(|number| (2..=groups.len()).contains(number)).unwrap_or(groups.len());
    if groups.iter().filter(|group| !group.is_empty()).count() < needed {
        let error = Error::new("it is not encrypted with age, and PGP, KMS and Vault's transit keys are not supported");
        return Err(error.hint("add a recipient with `sops rotate -i --add-age`"));
    }
    let (places, mut found) = (places(options, given), lock(&FOUND));
    let (mut shares, mut tried, mut recipients) = (Vec::new(), Vec::new(), Vec::new());
    for group in &groups {
        match found.unwrap(options, &places, group, &mut tried)? {
            Some(key) if groups.len() == 1 => return Ok(key),
            Some(share) => shares.push(share),
            None => recipients.extend(group.iter().map(|wrapping| wrapping.recipient.as_str())),
        }
        if shares.len() == needed {
            return Ok(combine(&shares));
        }
    }
    let lack = match groups.len() {
        1 => "no age key opens it".to_owned(),
        _ => format!("it needs age keys of {needed} groups, and those of {} were found", shares.len()),
    };
    let tried = if tried.is_empty() { "no key is set".to_owned() } else { tried.join("; ") };
    Err(Error::of_kind(ErrorKind::Vault, format!("{lack} ({tried})"))
        .hint(format!("set SOPS_AGE_KEY_FILE or SOPS_AGE_KEY to the key of {}", recipients.join(" or "))))
}

/// Shamir's scheme over AES's field. Each share ends with its own coordinate.
fn combine(shares: &[Vec<u8>]) -> Vec<u8> {
    let times = |a: u8, b: u8| {
        let double = |sum: u8| (sum << 1) ^ ((sum >> 7) * 0x1b);
        (0..8).rev().fold(0, |sum, bit| double(sum) ^ (((b >> bit) & 1) * a))
    };
    let inverse = |a: u8| (0..254).fold(1, |power, _| times(power, a));
    let points: Vec<_> = shares.iter().filter_map(|share| share.split_last()).collect();
    let mut key = vec![0; 32];
    for (own, values) in &points {
        let others = points.iter().map(|(other, _)| **other).filter(|other| other != *own);
        let weight = others.fold(1, |weight, other| times(weight, times(other, inverse(other ^ **own))));
        key.iter_mut().zip(*values).for_each(|(byte, value)| *byte ^= times(*value, weight));
    }
    key
}
