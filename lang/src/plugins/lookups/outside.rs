//! The lookups that ask the controller's environment, a command, a web server or a cluster.

use std::process::{Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::tls::TlsConfig;

use super::each;
use crate::plugins::{Call, Plugin, lenient, settled};
use crate::python::{MAX_TEXT, string};
use crate::{Error, Result, Value, web};

const URL_OPTIONS: &str = "validate_certs split_lines use_proxy username password headers force timeout http_agent force_basic_auth follow_redirects ca_path";

pub(super) const LOOKUPS: &[Plugin] = &[
    lenient("env", "default", |c| {
        each(c, |term| match std::env::var_os(term.split_whitespace().next().unwrap_or_default()) {
            Some(value) => Ok(vec![hostwright_ostext::from_os(value).into()]),
            None => Ok(vec![c.given("default").cloned().unwrap_or("".into()).defined()?]),
        })
    }),
    settled("pipe", "", |c| each(c, |command| Ok(vec![shell(c, command)?.trim_end().into()]))),
    settled("lines", "", |c| each(c, |command| Ok(lines(&shell(c, command)?)))),
    settled("url", URL_OPTIONS, |c| {
        each(c, |url| {
            let tls = web::tls(c.flag_or("validate_certs", true), c.get("ca_path").and_then(Value::as_str), None)?;
            let text =
                fetch(c, url, tls).map_err(|error| Error::new(format!("cannot fetch {}: {error}", web::shown(url))))?;
            Ok(if c.flag_or("split_lines", true) { lines(&text) } else { vec![text.into()] })
        })
    }),
];

pub(super) const CLUSTER: &[Plugin] = &[settled("k8s", "**", |c| {
    let options = c.context.finish(&c.rest.named.clone().into())?;
    Ok(c.context.templar().read_cluster(&options.as_map().cloned().unwrap_or_default())?.into())
})];

fn lines(text: &str) -> Vec<Value> {
    string::lines(text, false).into_iter().map(Value::from).collect()
}

/// Runs in the playbook's folder.
fn shell(c: &Call<'_>, command: &str) -> Result<String> {
    let folder = c.context.variable("playbook_dir");
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command].map(hostwright_ostext::to_os))
        .current_dir(folder.as_str().unwrap_or("."))
        .stdin(Stdio::null());
    let output = shell.output().map_err(|error| Error::new(format!("cannot run '{command}': {error}")))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!("'{command}' failed ({}) {}", output.status, stderr.trim()).trim_end()));
    }
    Ok(hostwright_ostext::from_bytes(&output.stdout).into_owned())
}

fn fetch(c: &Call<'_>, url: &str, tls: TlsConfig) -> Result<String, ureq::Error> {
    let seconds =
        c.get("timeout").and_then(Value::as_float).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let timeout = Some(seconds.unwrap_or(Duration::from_secs(10)).min(Duration::from_secs(86_400)));
    let follows = !matches!(&*c.text_or("follow_redirects", "all"), "none" | "no" | "False");
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(timeout)
        .timeout_recv_response(timeout)
        .timeout_recv_body(timeout.map(|timeout| timeout * 30))
        .max_redirects(if follows { 10 } else { 0 })
        .user_agent(c.text_or("http_agent", "ansible-httpget"))
        .proxy(ureq::Proxy::try_from_env().filter(|_| c.flag_or("use_proxy", true)));
    let mut request = config.build().new_agent().get(url);
    for (name, value) in c.get("headers").and_then(Value::as_map).into_iter().flatten() {
        request = request.header(name.to_string(), value.to_string());
    }
    if c.flag("force") {
        request = request.header("Cache-Control", "no-cache");
    }
    if let Some(user) = c.get("username") {
        let login = BASE64_STANDARD.encode(format!("{user}:{}", c.text_or("password", "")));
        request = request.header("Authorization", format!("Basic {login}"));
    }
    let mut response = request.call()?;
    if response.status().is_redirection() {
        return Err(ureq::Error::StatusCode(response.status().as_u16()));
    }
    response.body_mut().with_config().limit(MAX_TEXT as u64).lossy_utf8(true).read_to_string()
}
