//! Requests to one Vault server.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Request;

use super::options::Options;
use crate::python::MAX_TEXT;
use crate::{Error, Result, Value, json, web};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MOST_REDIRECTS: usize = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// Everything that decides how a request travels.
#[derive(Clone, PartialEq)]
pub(super) struct Route {
    url: String,
    namespace: Option<String>,
    verify: bool,
    authorities: Option<String>,
    client: Option<(String, String)>,
    proxy: Option<String>,
    timeout: u64,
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
                Retries { total, backoff: 0.3, statuses: vec![412, 500, 502, 503], warn }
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
        Ok(Route {
            url: url.trim_end_matches('/').to_owned(),
            namespace: options.text("namespace")?,
            verify: options.flag("validate_certs")?.unwrap_or(!skips),
            authorities: options.text("ca_cert")?,
            client: options.text("cert_auth_public_key")?.zip(options.text("cert_auth_private_key")?),
            proxy,
            timeout: options.number("timeout")?.unwrap_or(30).min(86_400),
            retries: Retries::of(options)?,
        })
    }
}

pub(super) struct Server {
    pub route: Route,
    agent: ureq::Agent,
}

pub(super) struct Answer {
    pub status: u16,
    pub body: Value,
}

impl Answer {
    /// Vault's own words, on one line.
    pub(super) fn complaint(&self) -> String {
        let lists = ["errors", "warnings"].iter().filter_map(|name| self.body.get(name)?.as_list());
        let said = lists.flatten().map(Value::to_string).collect::<Vec<_>>().join("; ");
        let words = said.split_whitespace().filter(|word| *word != "*").collect::<Vec<_>>().join(" ");
        format!("{} {words}", self.status).trim_end().to_owned()
    }
}

impl Server {
    pub(super) fn new(route: Route) -> Result<Server> {
        let proxy = route.proxy.as_deref().map(ureq::Proxy::new).transpose();
        let client = route.client.as_ref().map(|(certificate, key)| (certificate.as_str(), key.as_str()));
        let config = ureq::Agent::config_builder()
            .tls_config(web::tls(route.verify, route.authorities.as_deref(), client)?)
            .timeout_global(Some(Duration::from_secs(route.timeout)))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy.map_err(|_| Error::new("proxies holds no valid address"))?.or_else(ureq::Proxy::try_from_env));
        Ok(Server { route, agent: config.build().new_agent() })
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
            if answer.as_ref().is_ok_and(|answer| !retries.statuses.contains(&answer.status.into())) {
                break;
            } else if retries.warn {
                let left = retries.total - attempt;
                options.context.warn(Error::new(format!("asking Vault again: at most {left} more times")));
            }
            let pause = Duration::try_from_secs_f64(retries.backoff * (attempt.min(32) as f64).exp2());
            std::thread::sleep(pause.unwrap_or_default().min(LONGEST_PAUSE));
            answer = self.send(url, token, body);
        }
        match answer.map_err(|error| error.context(format!("cannot reach Vault at {}", self.name())))? {
            answer if answer.status == 503 && answer.complaint().contains("sealed") => {
                Err(Error::new(format!("Vault at {} is sealed", self.name())).hint("run `vault operator unseal`"))
            }
            answer => Ok(answer),
        }
    }

    /// A standby node answers with the address of the active one.
    fn send(&self, url: &str, token: Option<&str>, body: &str) -> Result<Answer> {
        let failed = |error: &dyn std::fmt::Display| Error::new(error.to_string());
        let mut url = url.to_owned();
        for _ in 0..=MOST_REDIRECTS {
            let headers = [
                ("X-Vault-Request", Some("true")),
                ("X-Vault-Token", token),
                ("X-Vault-Namespace", self.route.namespace.as_deref()),
            ];
            let request = headers
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .fold(Request::builder().uri(&url), |request, (name, value)| request.header(name, value));
            let sent = match body {
                "" => request.body(()).map(|request| self.agent.run(request)),
                _ => request.method("POST").body(body).map(|request| self.agent.run(request)),
            };
            let mut response = sent.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
            let status = response.status();
            match response.headers().get("Location").and_then(|next| next.to_str().ok()) {
                Some(next) if status.is_redirection() && url.starts_with("https:") && !next.starts_with("https:") => {
                    return Err(Error::new("it redirects to an address without TLS"));
                }
                Some(next) if status.is_redirection() => url = next.to_owned(),
                _ => {
                    let text = response.body_mut().with_config().limit(MAX_TEXT as u64).read_to_string();
                    let body = json::parse(&text.map_err(|error| failed(&error))?).unwrap_or_default();
                    return Ok(Answer { status: status.as_u16(), body });
                }
            }
        }
        Err(Error::new("it redirects without end"))
    }
}
