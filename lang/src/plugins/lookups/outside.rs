//! The lookups that ask the controller's environment, a command, a web server or a cluster.

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use hostwright_web::{self as web, Address, Authorities, Client, Login, Proxy, Redirects, Request, Settings, Trust};

use super::each;
use crate::plugins::{Call, Plugin, lenient, settled};
use crate::python::{MAX_TEXT, string};
use crate::{Error, Result, Value};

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
            let text =
                fetch(c, url).map_err(|error| Error::new(format!("cannot fetch {}: {error}", web::shown(url))))?;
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

fn fetch(c: &Call<'_>, url: &str) -> io::Result<String> {
    let seconds =
        c.get("timeout").and_then(Value::as_float).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let own = c.get("ca_path").and_then(Value::as_str);
    let client = Client::new(Settings {
        proxy: if c.flag_or("use_proxy", true) { Proxy::FromEnvironment } else { Proxy::None },
        trust: Trust {
            is_blind: !c.flag_or("validate_certs", true),
            authorities: own.map_or(Authorities::Usual, |path| Authorities::Only(path.into())),
            identity: None,
        },
        patience: seconds.unwrap_or(Duration::from_secs(10)).min(Duration::from_secs(86_400)),
        ..Settings::default()
    });
    let mut headers = vec![("User-Agent".to_owned(), c.text_or("http_agent", "ansible-httpget").to_string())];
    if c.flag("force") {
        headers.push(("Cache-Control".into(), "no-cache".into()));
    }
    let given = c.get("headers").and_then(Value::as_map).into_iter().flatten();
    headers.extend(given.map(|(name, value)| (name.to_string(), value.to_string())));
    let password = c.text_or("password", "").to_string();
    let follows = !matches!(&*c.text_or("follow_redirects", "all"), "none" | "no" | "False");
    let request = Request {
        method: "GET",
        headers: headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect(),
        login: c.get("username").map(|user| Login { user: user.to_string(), password, is_eager: true }),
        redirects: if follows { Redirects::All } else { Redirects::None },
        ..Request::default()
    };
    let response = request.send(&client, &Address::parse(url)?)?;
    if !response.status.is_success() {
        return Err(io::Error::other(response.summary()));
    }
    response.text(MAX_TEXT)
}
