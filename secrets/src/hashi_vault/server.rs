//! Requests to one Vault server.

use std::io;
use std::time::Duration;

use hostwright_lang::{Error, MAX_TEXT, Result, Value, json};
use hostwright_web::http::{HeaderMap, HeaderName, HeaderValue};
use hostwright_web::{self as web, Address, Authorities, Body, Client, Proxy, Settings, Trust};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::options::Options;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MOST_REDIRECTS: usize = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// Everything that decides how a request travels.
#[derive(Clone, PartialEq)]
pub(super) struct Route {
    url: String,
    namespace: Option<String>,
    settings: Settings,
    retries: Retries,
}

#[derive(Clone, PartialEq)]
struct Retries {
    total: u64,
    backoff: f64,
    statuses: Vec<i64>,
    warn: bool,
}

impl Retries {
    /// A server that says when to come back is asked again, whatever the list of statuses.
    fn cover(&self, answer: &Answer) -> bool {
        self.statuses.contains(&answer.status.into())
            || (answer.retry_after.is_some() && [413, 429, 503].contains(&answer.status))
    }

    fn of(options: &Options<'_>) -> Result<Retries> {
        let warn = options.text("retry_action")?.as_deref() != Some("ignore");
        Ok(match options.structured("retries")? {
            Some(Value::Map(own)) => {
                let statuses = own.get("status_forcelist").and_then(Value::as_list).unwrap_or_default();
                Retries {
                    total: own.get("total").and_then(Value::as_int).map_or(10, i64::unsigned_abs),
                    backoff: own.get("backoff_factor").and_then(Value::as_float).unwrap_or_default(),
                    statuses: statuses.iter().filter_map(Value::as_int).collect(),
                    warn,
                }
            }
            _ => {
                let total = options.number("retries")?.unwrap_or(0);
                Retries { total, backoff: 0.3, statuses: vec![412, 429, 500, 502, 503], warn }
            }
        })
    }
}

impl Route {
    pub(super) fn of(options: &Options<'_>) -> Result<Route> {
        let missing = || Error::new("Vault's address is not set").hint("set VAULT_ADDR, or the option url");
        let url = options.text("url")?.ok_or_else(missing)?;
        let scheme =
            url.split_once("://").map(|(scheme, _)| scheme).filter(|scheme| ["http", "https"].contains(scheme));
        let scheme = scheme.ok_or_else(|| Error::new("Vault's address must start with https:// or http://"))?;
        let skips = std::env::var("VAULT_SKIP_VERIFY").is_ok_and(|value| Value::from(value).to_bool() == Some(true));
        let proxy = options.structured("proxies")?.and_then(|given| match &given {
            Value::Map(by_scheme) => by_scheme.get(scheme).map(Value::to_string),
            _ => Some(given.to_string()),
        });
        let identity = options.text("cert_auth_public_key")?.zip(options.text("cert_auth_private_key")?);
        let own =
            options.text("ca_cert")?.or_else(|| std::env::var("VAULT_CAPATH").ok().filter(|path| !path.is_empty()));
        let settings = Settings {
            proxy: proxy.map_or(Proxy::FromEnvironment, Proxy::Named),
            trust: Trust {
                is_insecure: !options.flag("validate_certs")?.unwrap_or(!skips),
                authorities: own.map_or(Authorities::Usual, |path| Authorities::Only(path.into())),
                identity: identity.map(|(certificate, key)| (certificate.into(), key.into())),
            },
            timeout: Duration::from_secs(options.number("timeout")?.unwrap_or(30).min(86_400)),
            ..Settings::default()
        };
        Ok(Route {
            url: url.trim_end_matches('/').to_owned(),
            namespace: options.text("namespace")?,
            settings,
            retries: Retries::of(options)?,
        })
    }
}

pub(super) struct Server {
    pub route: Route,
    client: Client,
}

pub(super) struct Answer {
    pub status: u16,
    pub body: Value,
    retry_after: Option<Duration>,
}

impl Answer {
    /// Vault's own words, on one line.
    pub(super) fn summary(&self) -> String {
        let lists = ["errors", "warnings"].iter().filter_map(|name| self.body.get(name)?.as_list());
        let said = lists.flatten().map(Value::to_string).collect::<Vec<_>>().join("; ");
        let words = said.split_whitespace().filter(|word| *word != "*").collect::<Vec<_>>().join(" ");
        format!("{} {words}", self.status).trim_end().to_owned()
    }
}

impl Server {
    pub(super) fn new(route: Route) -> Server {
        Server { client: Client::new(route.settings.clone()), route }
    }

    /// The address, without any login in it.
    fn name(&self) -> &str {
        self.route.url.rsplit('@').next().unwrap_or_default()
    }

    pub(super) fn address(&self, path: &str) -> String {
        let parts = path.split('/').filter(|part| !part.is_empty());
        parts
            .fold(format!("{}/v1", self.route.url), |url, part| format!("{url}/{}", utf8_percent_encode(part, ESCAPED)))
    }

    /// A request with a body is a POST.
    pub(super) fn ask(&self, options: &Options<'_>, url: &str, token: Option<&str>, body: &str) -> Result<Answer> {
        let retries = &self.route.retries;
        let mut answer = self.send(url, token, body);
        for attempt in 0..retries.total {
            if answer.as_ref().is_ok_and(|answer| !retries.cover(answer)) {
                break;
            } else if retries.warn {
                let left = retries.total - attempt;
                options.context.warn(Error::new(format!("asking Vault again: at most {left} more times")));
            }
            let pause = Duration::try_from_secs_f64(retries.backoff * (attempt.min(32) as f64).exp2());
            let asked = answer.as_ref().ok().and_then(|answer| answer.retry_after);
            std::thread::sleep(asked.or(pause.ok()).unwrap_or_default().min(LONGEST_PAUSE));
            answer = self.send(url, token, body);
        }
        match answer.map_err(|error| Error::new(format!("cannot reach Vault at {}: {error}", self.name())))? {
            answer if answer.status == 503 && answer.summary().contains("sealed") => {
                Err(Error::new(format!("Vault at {} is sealed", self.name())).hint("run `vault operator unseal`"))
            }
            answer => Ok(answer),
        }
    }

    /// A standby node answers with the address of the active one, which needs the token too.
    fn send(&self, url: &str, token: Option<&str>, body: &str) -> io::Result<Answer> {
        let first = Address::parse(url)?;
        let login = first.credentials.as_ref().map(|(user, password)| web::basic(user, password));
        let (method, body) = if body.is_empty() { ("GET", None) } else { ("POST", Some(Body::Bytes(body.as_bytes()))) };
        let mut address = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut headers = HeaderMap::new();
            for (name, value) in [
                ("x-vault-request", Some("true")),
                ("x-vault-token", token),
                ("x-vault-namespace", self.route.namespace.as_deref()),
                ("authorization", login.as_deref().filter(|_| first.may_share_secrets_with(&address))),
            ] {
                let Some(value) = value else { continue };
                headers.insert(HeaderName::from_static(name), HeaderValue::from_str(value).map_err(io::Error::other)?);
            }
            let (head, mut content) = self.client.exchange(method, &address, headers, body, true)?.into_parts();
            let Some(location) = head.headers.get("location").filter(|_| head.status.is_redirection()) else {
                let text = content.with_config().limit(MAX_TEXT as u64).read_to_string().map_err(io::Error::other)?;
                // What is not JSON is a proxy's page, or nothing. Whoever needs a body says so.
                let body = json::parse(&text).unwrap_or_default();
                return Ok(Answer { status: head.status.as_u16(), body, retry_after: web::retry_after(&head.headers) });
            };
            let next = address.join(location.as_bytes())?;
            if address.is_secure() && !next.is_secure() {
                return Err(io::Error::other("it redirects to an address without TLS"));
            }
            address = next;
        }
        Err(io::Error::other("it redirects without end"))
    }
}
