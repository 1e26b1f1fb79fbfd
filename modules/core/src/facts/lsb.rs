//! `ansible_lsb`. `lsb_release` is slow to start, so it is asked only where no file says the same.

use std::path::Path;

use hostwright_host::files::checksum;
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, expand};
use hostwright_proto::ChecksumAlgorithm::Sha256;
use serde_json::json;

use super::distribution::os_release;
use super::{Gathering, assigned, read};

/// Each fact, with its key in Ubuntu's file and its label in the program's output.
const FIELDS: [(&str, &str, &str); 4] = [
    ("id", "DISTRIB_ID", "Distributor ID:"),
    ("description", "DISTRIB_DESCRIPTION", "Description:"),
    ("release", "DISTRIB_RELEASE", "Release:"),
    ("codename", "DISTRIB_CODENAME", "Codename:"),
];
/// The SHA-256 of the scripts of Debian 12 and 13. They start a dozen programs to repeat os-release.
const REPEATERS: [&str; 2] = [
    "484188f4b37b4021998dafd1966cda1c6f8207af9aee3ad51746a5d22acf3e65",
    "87ade2b1d6b001862a6d524f0a4265a71a0d1622678d5b0fe3a62199414195a6",
];

type Values = [Option<String>; 4];

pub(super) fn collect(gathering: &mut Gathering) {
    let values = match read("/etc/lsb-release").filter(|file| !file.is_empty()) {
        Some(file) => FIELDS.map(|(_, key, _)| assigned(&file, key).map(Into::into)),
        None => of_program(gathering).unwrap_or_default(),
    };
    let mut lsb = json!({});
    for ((name, ..), value) in FIELDS.into_iter().zip(values) {
        let Some(value) = value else { continue };
        lsb[name] = value.trim().into();
        if name == "release" {
            lsb["major_release"] = value.trim().split('.').next().into();
        }
    }
    gathering.set("lsb", lsb);
}

fn of_program(gathering: &Gathering) -> Option<Values> {
    let path = program::find("lsb_release", gathering.context)?;
    if repeats_os_release(&path, gathering.context)
        && let Some(values) = of_os_release(&os_release())
    {
        return Some(values);
    }
    let program = Program::tool("lsb_release", gathering.context).ok()?;
    let said = program.arg("-a").timeout(gathering.timeout).check().ok()?.stdout;
    Some(FIELDS.map(|(.., label)| said.lines().find_map(|line| line.strip_prefix(label)).map(Into::into)))
}

fn repeats_os_release(program: &Path, context: &Context) -> bool {
    expand::variable("LSB_OS_RELEASE", context.environment).is_none()
        && checksum::of_file(program, Sha256).is_ok_and(|hash| REPEATERS.contains(&hash.as_str()))
}

/// `None` unless a shell would read the file as it is written, and find every value there once.
fn of_os_release(file: &str) -> Option<Values> {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    let mut assignments = Vec::new();
    for line in file.split('\n').filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (key, written) = line.split_once('=').filter(|(key, _)| is_word(key))?;
        let value = match written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(quoted) if quoted.is_ascii() && !quoted.contains(['"', '\\', '$', '`']) => quoted,
            _ if is_word(written) => written,
            _ => return None,
        };
        assignments.push((key, value));
    }
    let value = |wanted| {
        let mut found = assignments.iter().filter(|(key, _)| *key == wanted).map(|(_, value)| (*value).to_owned());
        found.next().filter(|value| !value.is_empty() && found.next().is_none())
    };
    let (mut id, name) = (value("ID")?, value("NAME")?);
    id.get_mut(..1)?.make_ascii_uppercase();
    let id = if id.eq_ignore_ascii_case(&name) { name } else { id };
    Some([id, value("PRETTY_NAME")?, value("VERSION_ID")?, value("VERSION_CODENAME")?].map(Some))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_os_release_stands_for_the_program() {
        let rest = "PRETTY_NAME=\"Some Linux 1 (a)\"\nVERSION_ID=\"1\"\nVERSION_CODENAME=a\n";
        for (start, expected) in [
            ("ID=some\nNAME=\"Some Linux\"\n", Some("Some")),
            ("# A comment\n\nID=soMe\nNAME=SOME\n", Some("SOME")),
            ("ID=some\n", None),
            ("ID=some\nNAME=a\nID=other\n", None),
            ("ID=some\r\nNAME=a\n", None),
            ("ID=some\nNAME=\"$ID\"\n", None),
            ("ID=some\nNAME=a\n. /etc/more\n", None),
        ] {
            let expected = expected.map(|id| [id, "Some Linux 1 (a)", "1", "a"].map(|value| Some(value.to_owned())));
            assert_eq!(of_os_release(&format!("{start}{rest}")), expected, "{start}");
        }
    }
}
