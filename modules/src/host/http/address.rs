//! An `http` or `https` address, with its credentials kept apart.

use std::{fmt, io};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::http::Uri;

const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub(super) uri: Uri,
    pub(super) credentials: Option<(String, String)>,
}

impl Address {
    pub(crate) fn parse(url: &str) -> io::Result<Self> {
        let url = url.trim().split('#').next().unwrap_or_default();
        let known = url.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest));
        let known = known.filter(|(scheme, _)| ["http", "https"].contains(&&**scheme));
        let (scheme, rest) =
            known.ok_or_else(|| io::Error::other("the address must begin with http:// or https://"))?;
        let (server, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, server) = server.rsplit_once('@').map_or((None, server), |(login, server)| (Some(login), server));
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials =
            login.map(|login| login.split_once(':').unwrap_or((login, ""))).map(|(a, b)| (decode(a), decode(b)));
        let uri =
            format!("{scheme}://{server}{}", utf8_percent_encode(path, UNSAFE)).parse().map_err(io::Error::other)?;
        Ok(Self { uri, credentials })
    }

    /// Where a redirect leads.
    pub(crate) fn join(&self, location: &str) -> io::Result<Self> {
        let (origin, path) = (self.origin(), self.uri.path());
        let has_scheme = location.split(['/', '?']).next().is_some_and(|start| start.contains(':'));
        Self::parse(&match location.as_bytes() {
            _ if has_scheme => location.to_owned(),
            [b'/', b'/', ..] => format!("{}:{location}", self.uri.scheme_str().unwrap_or_default()),
            [b'/', ..] => format!("{origin}{location}"),
            [b'?', ..] => format!("{origin}{path}{location}"),
            _ => format!("{origin}{}/{location}", path.rsplit_once('/').map_or("", |(folder, _)| folder)),
        })
    }

    pub(super) fn origin(&self) -> String {
        let server = self.uri.authority().map_or("", |server| server.as_str());
        format!("{}://{server}", self.uri.scheme_str().unwrap_or_default())
    }

    pub(super) fn host(&self) -> &str {
        self.uri.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub(super) fn is_secure(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    pub(super) fn port(&self) -> u16 {
        self.uri.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 })
    }

    /// The same server, or its usual step up to TLS.
    pub(super) fn may_share_secrets_with(&self, other: &Self) -> bool {
        let ends = [self, other].map(|end| (end.is_secure(), end.port()));
        self.host().eq_ignore_ascii_case(other.host()) && (ends[0] == ends[1] || ends == [(false, 80), (true, 443)])
    }

    pub(crate) fn file_name(&self) -> String {
        let last = self.uri.path().rsplit('/').next().filter(|name| !["", ".", ".."].contains(name));
        last.unwrap_or("index.html").into()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.uri.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_a_redirect_and_knows_whom_to_trust() {
        let from = Address::parse("http://me:p%40ss@a.example/x/y?q").unwrap();
        assert_eq!(from.credentials, Some(("me".into(), "p@ss".into())));
        for (location, expected, shares) in [
            ("z z", "http://a.example/x/z%20z", true),
            ("/z?to=http://b", "http://a.example/z?to=http://b", true),
            ("?r", "http://a.example/x/y?r", true),
            ("https://A.example/", "https://A.example/", true),
            ("http://a.example:81/", "http://a.example:81/", false),
            ("//b.example/#c", "http://b.example/", false),
        ] {
            let to = from.join(location).unwrap();
            assert_eq!((&*to.to_string(), from.may_share_secrets_with(&to)), (expected, shares));
        }
        assert!(from.join("file:///etc/shadow").is_err());
        assert!(!Address::parse("https://a.example").unwrap().may_share_secrets_with(&from));
    }
}
