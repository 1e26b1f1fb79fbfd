//! URLs.

use hostwright_ostext::{from_bytes, to_bytes};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use crate::plugin::{Arguments, Call, Plugin, strict};
use crate::{Error, Result, Value};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub(super) const FILTERS: &[Plugin] = &[
    strict("urlencode", "", |c| {
        if !matches!(c.input, Value::Map(_) | Value::List(_)) {
            return Ok(percent_encode(&to_bytes(&c.text()), IN_PATH).to_string().into());
        }
        let encode =
            |value: &Value| percent_encode(&to_bytes(&value.to_string()), IN_QUERY).to_string().replace("%20", "+");
        let pairs = Arguments { positional: vec![c.input.clone()], ..Arguments::default() }.into_map(c.context)?;
        Ok(pairs
            .iter()
            .map(|(name, value)| format!("{}={}", encode(name), encode(value)))
            .collect::<Vec<_>>()
            .join("&")
            .into())
    }),
    strict("urldecode", "", |c| {
        let bytes: Vec<u8> = percent_decode(&to_bytes(&c.text().replace('+', " "))).collect();
        Ok(from_bytes(&bytes).as_ref().into())
    }),
    strict("urlsplit", "query", urlsplit),
];

/// A URL's parts as Python's `urlsplit` finds them: as written, and without checking.
pub(in crate::builtin) struct Url<'a> {
    pub scheme: String,
    pub netloc: &'a str,
    path: &'a str,
    query: &'a str,
    fragment: &'a str,
}

impl Url<'_> {
    pub(in crate::builtin) fn split(text: &str) -> Url<'_> {
        let is_scheme = |scheme: &str| {
            scheme.starts_with(char::is_alphabetic)
                && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (netloc, path) =
            rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
        Url { scheme: scheme.to_lowercase(), netloc, path, query, fragment }
    }
}

fn urlsplit(c: &Call<'_>) -> Result<Value> {
    let url = Url::split(c.string()?);
    let (login, address) =
        url.netloc.rsplit_once('@').map_or((None, url.netloc), |(login, address)| (Some(login), address));
    let (host, port) = match address.strip_prefix('[').and_then(|address| address.split_once(']')) {
        Some((host, rest)) => (host, rest.trim_start_matches(':')),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    let port = match port {
        "" => None,
        digits => Some(digits.parse::<u16>().map_err(|_| Error::new("the URL's port is not valid"))?),
    };
    let parts = Value::map([
        ("fragment", Value::from(url.fragment)),
        ("hostname", (!host.is_empty()).then(|| host.to_lowercase()).into()),
        ("netloc", url.netloc.into()),
        ("password", login.and_then(|login| Some(login.split_once(':')?.1)).into()),
        ("path", url.path.into()),
        ("port", port.map(u32::from).into()),
        ("query", url.query.into()),
        ("scheme", url.scheme.into()),
        ("username", login.and_then(|login| login.split(':').next()).into()),
    ]);
    match &*c.text_or("query", "") {
        "" => Ok(parts),
        part => parts.get(part).cloned().ok_or_else(|| Error::new(format!("a URL has no part called '{part}'"))),
    }
}
