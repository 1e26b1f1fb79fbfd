//! A list of mount options: which of them reach the kernel, and which are logins.

use std::collections::BTreeSet;

const MASK: &str = "********";
/// Those of CIFS, Ceph and eCryptfs.
const SECRETS: [&str; 6] = ["password", "pass", "password2", "pass2", "secret", "passphrase_passwd"];
/// Read by mount, by systemd or only at boot.
const OF_USER_SPACE: [&str; 9] = ["defaults", "auto", "noauto", "nofail", "_netdev", "nouser", "comment", "loop", "bg"];

/// Commas inside quotes belong to a value, and so does the doubled one of a CIFS password.
pub(super) fn split(options: &str) -> Vec<&str> {
    let (mut all, mut start, mut is_quoted) = (Vec::new(), 0, false);
    let mut characters = options.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        let is_secret = || secret(&options[start..at]).is_some();
        match character {
            '"' if !is_secret() => is_quoted = !is_quoted,
            ',' if is_quoted => {}
            ',' if is_secret() && characters.next_if(|(_, next)| *next == ',').is_some() => {}
            ',' => {
                all.push(&options[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    all.push(&options[start..]);
    all.retain(|option| !option.is_empty());
    all
}

pub(super) fn name(option: &str) -> &str {
    option.split_once('=').map_or(option, |(name, _)| name)
}

/// The secret that an option ends in. CIFS also takes `user=NAME%PASSWORD`.
pub(super) fn secret(option: &str) -> Option<&str> {
    match option.split_once('=')? {
        ("user" | "username", login) => Some(login.split_once('%')?.1),
        (name, value) => SECRETS.contains(&name).then_some(value),
    }
}

pub(super) fn secrets(options: &str) -> Vec<&str> {
    split(options).into_iter().filter_map(secret).filter(|secret| !secret.is_empty()).collect()
}

pub(crate) fn masked(options: &str) -> String {
    let mask = |option: &str| match secret(option) {
        Some(secret) if !secret.is_empty() => format!("{}{MASK}", &option[..option.len() - secret.len()]),
        _ => option.to_owned(),
    };
    Vec::from_iter(split(options).into_iter().map(mask)).join(",")
}

pub(super) fn is_bind(options: &str) -> bool {
    split(options).iter().any(|option| ["bind", "rbind"].contains(option))
}

/// Those that make a difference to a filesystem that is mounted already. A new password counts from the next login.
pub fn in_effect(options: &str) -> BTreeSet<&str> {
    let counts = |option: &&str| {
        !OF_USER_SPACE.contains(&name(option)) && !option.starts_with("x-") && !SECRETS.contains(&name(option))
    };
    split(options).into_iter().filter(counts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_login_is_shown() {
        for (options, shown) in [
            ("ro,context=\"a,pass=b\"", "ro,context=\"a,pass=b\""),
            ("username=al,password=a,,b\"c,ro", "username=al,password=********,ro"),
            ("user=al%b%c,user,pass=", "user=al%********,user,pass="),
            ("name=admin,secret=AQ==", "name=admin,secret=********"),
        ] {
            assert_eq!(masked(options), shown);
        }
        assert_eq!(in_effect("nofail,ro,x-systemd.automount,pass=a,size=1m"), in_effect("size=1m,_netdev,ro"));
    }
}
