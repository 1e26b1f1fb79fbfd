//! apt's own place for logins, which only root can read. A list of sources that users could not read would stop their
//! `apt list` and the like.

use hostwright_host::Context;
use hostwright_host::config_file::{ConfigFile, with_mode};
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change;
use percent_encoding::percent_decode_str;

use crate::packages::logins;

pub(super) const FOLDER: &str = "/etc/apt/auth.conf.d";

pub(super) fn path(name: &str) -> String {
    format!("{FOLDER}/hostwright-{name}.conf")
}

pub(super) fn observe(name: &str, context: &Context) -> Result<ConfigFile> {
    ConfigFile::observe(path(name), Some(&with_mode(0o600)), context)
}

pub(super) fn has_login(address: &str) -> bool {
    logins::split(address).is_some()
}

/// The address for a list of sources.
pub(super) fn bare(address: &str) -> String {
    logins::split(address).map_or_else(|| address.into(), |(_, bare)| bare)
}

/// The changes that give the file these addresses' logins, or remove it if they have none.
pub(super) fn store<'a>(file: &ConfigFile, addresses: impl IntoIterator<Item = &'a str>) -> Result<Vec<Change>> {
    let text = addresses.into_iter().map(entry).collect::<Result<String>>()?;
    if text.is_empty() { file.remove() } else { file.write(&text) }
}

fn entry(address: &str) -> Result<String> {
    let Some((login, bare)) = logins::split(address) else { return Ok(String::new()) };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (scheme, rest) = bare.split_once("://").unwrap_or_default();
    // apt compares the start of each request's address, in which it has filled in variables and escaped some signs.
    let folder = format!("{}/", rest.trim_end_matches('/'));
    let host = folder.find('/').unwrap_or_default();
    let plain = folder[host..].find(|c: char| !c.is_ascii_alphanumeric() && !"/._:-".contains(c));
    let end = folder[..plain.map_or(folder.len(), |at| host + at)].rfind('/').unwrap_or(host);
    let mut entry = format!("machine {scheme}://{}", &folder[..=end]);
    for (key, written) in [("login", user), ("password", password)].into_iter().filter(|(_, value)| !value.is_empty()) {
        let value = percent_decode_str(written).decode_utf8().ok();
        let Some(value) = value.filter(|value| !value.contains(|c: char| c.is_whitespace() || c.is_control())) else {
            refuse!("apt's auth.conf cannot hold the login for {bare}, which has a space or the like in it")
        };
        entry += &format!(" {key} {value}");
    }
    Ok(entry + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_for_its_own_folder() {
        for (address, expected) in [
            ("https://a/b", ""),
            ("http://u:p%40ss@a:81", "machine http://a:81/ login u password p@ss\n"),
            ("https://token@a/core:/v1.34/deb/", "machine https://a/core:/v1.34/deb/ login token\n"),
            ("https://u:p@[::1]/deb/$(ARCH)", "machine https://[::1]/deb/ login u password p\n"),
        ] {
            assert_eq!(entry(address).unwrap(), expected);
        }
        assert!(!entry("https://u:two%20words@a").unwrap_err().msg.contains("words"));
    }
}
