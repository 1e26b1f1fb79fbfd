//! A version of Kubernetes.

use std::fmt;

use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_host::program::{self, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub minor: u32,
    pub patch: Option<u32>,
}

impl Version {
    /// `1.34`, `v1.34.3`, or a package's `1.34.3-1.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.trim().trim_start_matches('v').split(['-', '+']).next()?.strip_prefix("1.")?;
        let (minor, patch) = numbers.split_once('.').map_or((numbers, None), |(minor, patch)| (minor, Some(patch)));
        Some(Self { minor: minor.parse().ok()?, patch: patch.map(str::parse).transpose().ok()? })
    }

    /// A playbook's `version`.
    pub fn given(text: &str) -> std::result::Result<Self, String> {
        match Self::parse(text) {
            Some(Self { minor: ..10, patch: None }) => {
                Err(format!("version is {text}: put it in quotes, since YAML reads {text}0 as a number"))
            }
            Some(version) => Ok(version),
            None => Err(format!("version must be like \"1.34\" or 1.34.3, not '{text}'")),
        }
    }

    /// Whether `other` is this version, or a patch of it if this names none.
    pub fn covers(self, other: Self) -> bool {
        self.minor == other.minor && self.patch.is_none_or(|_| self.patch == other.patch)
    }

    /// That of `kubelet` or `kubeadm`, if it is installed.
    pub(crate) fn of_program(name: &str, context: &Context) -> Result<Option<Self>> {
        if program::find(name, context).is_none() {
            return Ok(None);
        }
        let question = if name == "kubelet" { &["--version"][..] } else { &["version", "--output=short"] };
        let said = Program::tool(name, context)?.args(question).check()?.stdout;
        let version = said.split_whitespace().last().and_then(Self::parse);
        version.map(Some).ok_or_else(|| format!("{name} gives its version as '{}'", said.trim()).into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_and_packages_write() {
        for (text, expected) in [
            ("1.34", Ok("1.34")),
            (" v1.34.3\n", Ok("1.34.3")),
            ("1.33.4-150500.1.1", Ok("1.33.4")),
            ("1.3", Err("put it in quotes")),
            ("1.34.x", Err("must be like")),
            ("latest", Err("must be like")),
        ] {
            match (Version::given(text), expected) {
                (Ok(version), Ok(shown)) => assert_eq!(version.to_string(), shown),
                (Err(failure), Err(words)) => assert!(failure.contains(words), "{failure:?}"),
                (found, _) => panic!("{text}: {found:?}"),
            }
        }
    }
}
