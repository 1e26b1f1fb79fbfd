//! Logins in the addresses and files of repositories.

use hostwright_proto as proto;

use crate::net::download::without_credentials;

/// An address's login as it is written, and the address without it.
pub(super) fn split(address: &str) -> Option<(&str, String)> {
    let (scheme, rest) = address.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    // SSH takes a user's name there, and never a password.
    (!scheme.ends_with("sh")).then(|| (login, format!("{scheme}://{}", &rest[login.len() + 1..])))
}

/// The controller masks only the passwords that it knows, and a file may have old ones and those of others.
pub(super) fn hide(diff: proto::Diff) -> proto::Diff {
    let [before, after] = [&diff.before, &diff.after].map(|text| text.split_inclusive('\n').map(masked).collect());
    let is_all_hidden = before == after && diff.before != diff.after;
    let prepared =
        diff.prepared.or_else(|| is_all_hidden.then(|| format!("a login changes in {}\n", diff.after_header)));
    proto::Diff { before, after, prepared, ..diff }
}

fn masked(line: &str) -> String {
    let key =
        line.split_once('=').map(|(key, _)| key).filter(|key| ["password", "proxy_password"].contains(&key.trim()));
    match (key, line.split_once(" login ").filter(|_| line.starts_with("machine "))) {
        (Some(key), _) => format!("{key}= ********\n"),
        (_, Some((machine, _))) => format!("{machine} login ********\n"),
        _ => line.split_inclusive(char::is_whitespace).map(without_credentials).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_no_login() {
        let file = |secret| {
            format!(
                "baseurl=http://u:{secret}@a/ http://{secret}@b\npassword = {secret}\nmachine a login {secret}\nname=x\n"
            )
        };
        let diff = hide(proto::Diff { before: file("old"), after: file("new"), ..Default::default() });
        assert_eq!(
            diff.before,
            "baseurl=http://...@a/ http://...@b\npassword = ********\nmachine a login ********\nname=x\n"
        );
        assert!(diff.after == diff.before && diff.prepared().contains("a login changes"));
        assert_eq!(split("https://u:p@ss@a/b@c"), Some(("u:p@ss", "https://a/b@c".into())));
        assert_eq!([split("https://a/b@c"), split("ssh://u@a/b")], [None, None]);
    }
}
