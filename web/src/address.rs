//! An `http` or `https` address, with its credentials kept apart.
//!
//! `http`'s `Uri` reads it. The `url` crate would normalise it, and a server must get its path as it was typed.

use std::{fmt, io};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode, utf8_percent_encode};
use ureq::http::Uri;

const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Clone, Debug)]
pub struct Address {
    pub(crate) uri: Uri,
    pub credentials: Option<(String, String)>,
}

impl Address {
    pub fn parse(url: &str) -> io::Result<Self> {
        let url = url.trim().split('#').next().unwrap_or_default();
        let known = url.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest));
        let known = known.filter(|(scheme, _)| ["http", "https"].contains(&&**scheme));
        let (scheme, rest) =
            known.ok_or_else(|| io::Error::other("the address must begin with http:// or https://"))?;
        let (server, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, server) = server.rsplit_once('@').map_or((None, server), |(login, server)| (Some(login), server));
        let decode = |text: &str| match percent_decode_str(text).decode_utf8() {
            Ok(text) => Ok(text.into_owned()),
            Err(_) => Err(io::Error::other("the login in the address is not UTF-8")),
        };
        let credentials = match login.map(|login| login.split_once(':').unwrap_or((login, ""))) {
            Some((user, password)) => Some((decode(user)?, decode(password)?)),
            None => None,
        };
        let uri =
            format!("{scheme}://{server}{}", utf8_percent_encode(path, UNSAFE)).parse().map_err(io::Error::other)?;
        Ok(Self { uri, credentials })
    }

    /// Where a redirect or a link leads, by section 5.2 of RFC 3986.
    pub fn join(&self, location: &[u8]) -> io::Result<Self> {
        let location = percent_encode(location.trim_ascii(), UNSAFE).to_string();
        let location = location.split('#').next().unwrap_or_default();
        let (origin, path) = (self.origin(), self.uri.path());
        let has_scheme = location.split(['/', '?']).next().is_some_and(|start| start.contains(':'));
        let target = Self::parse(&match location.as_bytes() {
            [] => self.to_string(),
            _ if has_scheme => location.to_owned(),
            [b'/', b'/', ..] => format!("{}:{location}", self.uri.scheme_str().unwrap_or_default()),
            [b'/', ..] => format!("{origin}{location}"),
            [b'?', ..] => format!("{origin}{path}{location}"),
            _ => format!("{origin}{}/{location}", path.rsplit_once('/').map_or("", |(folder, _)| folder)),
        })?;
        let query = target.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let uri = format!("{}{}{query}", target.origin(), without_dots(target.uri.path()));
        Ok(Self { uri: uri.parse().map_err(io::Error::other)?, ..target })
    }

    pub fn origin(&self) -> String {
        let server = self.uri.authority().map_or("", |server| server.as_str());
        format!("{}://{server}", self.uri.scheme_str().unwrap_or_default())
    }

    pub fn host(&self) -> &str {
        self.uri.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn is_secure(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    pub fn port(&self) -> u16 {
        self.uri.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 })
    }

    /// The same server, or its usual step up to TLS.
    pub fn may_share_secrets_with(&self, other: &Self) -> bool {
        let ends = [self, other].map(|end| (end.is_secure(), end.port()));
        self.host().eq_ignore_ascii_case(other.host()) && (ends[0] == ends[1] || ends == [(false, 80), (true, 443)])
    }

    pub fn file_name(&self) -> String {
        let last = self.uri.path().rsplit('/').next().filter(|name| !["", ".", ".."].contains(name));
        last.unwrap_or("index.html").into()
    }
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => {
                kept.pop();
            }
            name => kept.push(name),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

/// A URL of any scheme, without its login.
pub(crate) fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    format!("{scheme}://{}{path}", authority.rsplit('@').next().unwrap_or_default())
}

/// A URL without its login, which is often a token, or its query, which may be a signature.
pub fn shown(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    // A password may hold a `?` that nobody has escaped.
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let whole = format!("{scheme}://{}{path}", authority.rsplit('@').next().unwrap_or_default());
    whole.split('?').next().unwrap_or_default().to_owned()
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
            ("../z", "http://a.example/z", true),
            ("../../../z/./w/..", "http://a.example/z/", true),
            ("/z/../w?p=../q", "http://a.example/w?p=../q", true),
            ("..z//.w", "http://a.example/x/..z//.w", true),
            ("#part", "http://a.example/x/y?q", true),
            ("http://b.example/z/../w", "http://b.example/w", false),
            ("?r", "http://a.example/x/y?r", true),
            ("https://A.example/", "https://A.example/", true),
            ("http://a.example:81/", "http://a.example:81/", false),
            ("//b.example/#c", "http://b.example/", false),
        ] {
            let to = from.join(location.as_bytes()).unwrap();
            assert_eq!((&*to.to_string(), from.may_share_secrets_with(&to)), (expected, shares));
        }
        assert_eq!(from.join(b"caf\xe9").unwrap().to_string(), "http://a.example/x/caf%E9");
        assert!(from.join(b"file:///etc/shadow").is_err());
        assert!(!Address::parse("https://a.example").unwrap().may_share_secrets_with(&from));
    }
}
