//! The `url` lookup.

use std::io;
use std::time::Duration;

use hostwright_lang::plugin::{Call, Plugin, each, strict};
use hostwright_lang::{Error, MAX_TEXT, Result, Value, split_lines};
use hostwright_web::{self as web, Address, Authorities, Client, Login, Proxy, Redirects, Request, Settings, Trust};

const OPTIONS: &str = "validate_certs split_lines use_proxy username password headers force timeout http_agent \
    force_basic_auth follow_redirects ca_path";

pub(super) const LOOKUPS: &[Plugin] = &[strict("url", OPTIONS, |c| each(c, |url| look_up(c, url))).with_effects()];

fn look_up(c: &Call<'_>, url: &str) -> Result<Vec<Value>> {
    let text = fetch(c, url).map_err(|error| Error::new(format!("cannot fetch {}: {error}", web::shown(url))))?;
    if !c.flag_or("split_lines", true) {
        return Ok(vec![text.into()]);
    }
    Ok(split_lines(&text, false)?.into_iter().map(Value::from).collect())
}

fn fetch(c: &Call<'_>, url: &str) -> io::Result<String> {
    let seconds =
        c.get("timeout").and_then(Value::as_float).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let own = c.get("ca_path").and_then(Value::as_str);
    let client = Client::new(Settings {
        proxy: if c.flag_or("use_proxy", true) { Proxy::FromEnvironment } else { Proxy::None },
        trust: Trust {
            is_insecure: !c.flag_or("validate_certs", true),
            authorities: own.map_or(Authorities::Usual, |path| Authorities::Only(path.into())),
            identity: None,
        },
        timeout: seconds.unwrap_or(Duration::from_secs(10)).min(Duration::from_secs(86_400)),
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
        login: c.get("username").map(|user| Login { user: user.to_string(), password, is_preemptive: true }),
        redirects: if follows { Redirects::All } else { Redirects::None },
        ..Request::default()
    };
    let response = request.send(&client, &Address::parse(url)?)?;
    if !response.status.is_success() {
        return Err(io::Error::other(response.summary()));
    }
    response.text(MAX_TEXT)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::sync::Arc;

    use hostwright_lang::{Map, Options, Pos, Scope, Source, Templar, Text};

    use super::*;

    fn render(template: &str) -> Result<Value> {
        let text = Text::authored(template, Pos::new(Source::new("play.yml", template), 1, 1));
        let scope: Arc<dyn Scope> = Arc::new(Map::new());
        Templar::new(Options::default(), crate::plugins::for_listing()).render(&text.into(), &scope)
    }

    #[test]
    fn the_url_lookup_reads_lines_and_reports_failures() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let template = format!("{{{{ q('url', 'http://{}/', use_proxy=false) }}}}", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            for status in ["200 OK", "404 Not Found"] {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 4\r\nConnection: close\r\n\r\na\nb\n").unwrap();
            }
        });
        assert_eq!(render(&template).unwrap().repr(), "['a', 'b']");
        assert!(render(&template).unwrap_err().message().contains("404"));
        server.join().unwrap();
    }
}
