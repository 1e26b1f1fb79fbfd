//! The HTTP modules against small servers of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use hostwright_host::Intent;
use hostwright_proto as proto;
use proto::task::Module;

use crate::testing::Bench;

/// Gives each answer to one request. Returns its address, and the requests' heads in lower case.
fn server(answers: Vec<String>) -> (String, Receiver<String>) {
    let (listener, (heard, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for answer in answers {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let _ = heard.send(lines.collect::<Vec<_>>().join("\n").to_lowercase());
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    (address, heads)
}

fn answer(head: &str, length: usize, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
}

fn bench() -> Bench {
    let mut bench = Bench::new();
    bench.environment.insert("no_proxy".into(), "127.0.0.1".into());
    bench
}

fn get_url(bench: &Bench, url: &str) -> proto::GetUrl {
    proto::GetUrl { url: Some(url.into()), dest: bench.arg("file"), force: Some(true), ..Default::default() }
}

#[test]
fn a_bad_download_leaves_the_old_file() {
    let bench = bench();
    std::fs::write(bench.path("file"), "old").unwrap();
    for (reply, checksum, words) in [
        (answer("200 OK", 9, "new"), "", "cannot get"),
        (answer("200 OK", 3, "new"), "md5:00", "did not match 00; it was 22af645d1859cb5ca6da0c484f1f37ea"),
        (answer("404 Not Found", 3, "new"), "", "HTTP Error 404: Not Found"),
        (answer("302 Found\r\nLocation: file:///etc/hostname", 0, ""), "", "must begin with http"),
    ] {
        let url = server(vec![reply]).0.replace("//", "//me:secret@");
        let task = proto::GetUrl { checksum: Some(checksum.into()), ..get_url(&bench, &url) };
        let message = bench.refusal(&Module::GetUrl(task));
        assert!(message.contains(words) && !message.contains("secret"), "{message}");
    }
}

#[test]
fn an_answer_is_read_in_the_encoding_that_it_declares() {
    for (charset, expected) in [("utf-8", "€"), ("\"Windows-1252\"", "â‚¬"), ("iso-8859-1", "â\u{82}¬"), ("other", "€")]
    {
        let url = server(vec![answer(&format!("200 OK\r\nContent-Type: text/plain; charset={charset}"), 3, "€")]).0;
        let task =
            proto::Uri { url: Some(url), method: Some("GET".into()), return_content: Some(true), ..Default::default() };
        let outcome = bench().run(&Module::Uri(task), Intent::Apply);
        let Some(proto::detail::Module::Uri(result)) = outcome.detail.unwrap().module else { panic!() };
        assert_eq!(result.content(), expected, "{charset}: {:?}", outcome.msg);
    }
}

#[test]
fn credentials_stay_with_their_server() {
    let bench = bench();
    let (other, there) = server(vec![answer("401 No\r\nWWW-Authenticate: Basic realm=x", 0, "")]);
    let moves = ["/again", &other].map(|to| answer(&format!("302 Found\r\nSet-Cookie: a=b\r\nLocation: {to}"), 0, ""));
    let (home, here) = server(moves.into());
    let http = proto::HttpOptions {
        url_username: Some("me".into()),
        force_basic_auth: Some(true),
        headers: [("PRIVATE-TOKEN", "t"), ("Accept", "text/x")].map(|(a, b)| (a.into(), b.into())).into(),
        ..Default::default()
    };
    bench.refusal(&Module::GetUrl(proto::GetUrl { http: Some(http), ..get_url(&bench, &home) }));
    let carries = |head: String| {
        ["authorization: basic", "private-token", "cookie: a=b", "accept: text/x"].map(|line| head.contains(line))
    };
    assert_eq!(Vec::from_iter(here.try_iter().map(carries)), [[true, true, false, true], [true; 4]]);
    assert_eq!(Vec::from_iter(there.try_iter().map(carries)), [[false, false, false, true]]);
}

#[test]
fn the_environment_names_the_proxy() {
    let mut bench = bench();
    let (proxy, heard) = server(vec![answer("200 OK", 3, "new"), answer("403 Forbidden", 0, "")]);
    for name in ["http_proxy", "https_proxy"] {
        bench.environment.insert(name.into(), proxy.replace("//", "//me:pw@"));
    }
    assert!(bench.run(&Module::GetUrl(get_url(&bench, "http://files.invalid/a?b")), Intent::Apply).changed);
    let head = heard.recv().unwrap();
    assert!(head.starts_with("get http://files.invalid/a?b http/1.1\nproxy-authorization: basic bwu6chc="), "{head}");
    bench.refusal(&Module::GetUrl(get_url(&bench, "https://files.invalid/a")));
    assert!(heard.recv().unwrap().starts_with("connect files.invalid:443 "));
    bench.environment.insert("https_proxy".into(), "socks5://127.0.0.1:1".into());
    assert!(bench.refusal(&Module::GetUrl(get_url(&bench, "https://files.invalid/a"))).contains("the proxy"));
}

#[test]
fn a_server_cannot_pick_the_path_or_the_verdict() {
    let bench = bench();
    let head =
        "200 OK\r\nContent-Disposition: attachment; filename=\"../../up\"\r\nFailed: yes\r\nAnsible-Facts: x\r\nX-A: b";
    let task = proto::Uri {
        url: Some(server(vec![answer(head, 1, "x")]).0),
        method: Some("get".into()),
        dest: bench.arg(""),
        ..Default::default()
    };
    let outcome = bench.run(&Module::Uri(task), Intent::Apply);
    let Some(proto::detail::Module::Uri(result)) = outcome.detail.and_then(|detail| detail.module) else { panic!() };
    assert_eq!(bench.read("up"), "x");
    assert_eq!(Vec::from_iter(result.headers.keys()), ["connection", "content_disposition", "content_length", "x_a"]);
}

#[test]
fn finds_a_checksum_in_a_list() {
    for list in
        ["ab12\r\n", "00  other\r\nab12 *./file\r\n", "\u{feff}ab12  file", "SHA256 (other) = 00\nSHA256 (file) = ab12"]
    {
        assert_eq!(super::get_url::listed(list, "file"), Some("ab12"), "{list}");
    }
    assert_eq!(super::get_url::listed("00  other", "file"), None);
}

#[test]
fn an_empty_answer_is_not_decompressed() {
    let url = server(vec![answer("200 OK\r\nContent-Encoding: gzip", 0, "")]).0;
    let bench = bench();
    assert!(!bench.run(&Module::GetUrl(get_url(&bench, &url)), Intent::Apply).failed);
    assert_eq!(bench.read("file"), "");
}
