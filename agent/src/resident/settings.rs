//! What `enroll` chose for this host. Anyone may read the file; its presence is what makes a host enrolled.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stored::Format;

pub(crate) const FILE: &str = "/etc/hostwright/agent.json";
const FORMAT: Format = Format { file: FILE, version: 1, remedy: "run `hostwright enroll` again" };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The host's name in the inventory.
    pub(crate) name: String,
    /// Who logged in to enroll it.
    pub(crate) login_user: String,
    #[serde(rename = "heal_every_ms", with = "milliseconds")]
    pub(crate) heal_every: Duration,
    pub(crate) heal_mode: HealMode,
    /// The port, if one is open.
    pub(crate) listen: Option<u16>,
    pub(crate) metrics_folder: PathBuf,
    /// In seconds since 1970.
    pub(crate) certificate_expires: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HealMode {
    Repair,
    Report,
}

impl Settings {
    /// None on a host that is not enrolled.
    pub(crate) fn load() -> io::Result<Option<Self>> {
        FORMAT.load()
    }

    /// The content of [`FILE`].
    pub(crate) fn to_json(&self) -> io::Result<String> {
        FORMAT.to_json(self)
    }
}

mod milliseconds {
    use std::num::NonZeroU64;
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u64(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        NonZeroU64::deserialize(from).map(|count| Duration::from_millis(count.get()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("settings-1.json");

    #[test]
    fn the_first_format_still_loads() {
        let expected = Settings {
            name: "node_1.example".into(),
            login_user: "ops".into(),
            heal_every: Duration::from_secs(300),
            heal_mode: HealMode::Report,
            listen: Some(7440),
            metrics_folder: "/var/lib/node_exporter/textfile_collector".into(),
            certificate_expires: Some(1_900_000_000),
        };
        for text in [FORMAT_1.to_owned(), format!("\u{feff}{}", FORMAT_1.trim_end().replace('\n', "\r\n"))] {
            assert_eq!(FORMAT.parse::<Settings>(text.as_bytes()).unwrap(), expected);
        }
        assert_eq!(expected.to_json().unwrap(), FORMAT_1);
    }

    #[test]
    fn damaged_and_newer_files_are_told_apart() {
        for (text, words) in [
            ("", "is damaged"),
            (&FORMAT_1[..60], "is damaged"),
            (&FORMAT_1.replace("300000", "0"), "is damaged"),
            (r#"{"version": 2, "other": []}"#, "newer hostwright (format 2)"),
        ] {
            let error = FORMAT.parse::<Settings>(text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with(FILE) && error.contains(words), "{error}");
        }
    }
}
