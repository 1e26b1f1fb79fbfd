//! Modules, lookups and Galaxy take the same proxy, trust the same servers, and follow redirects alike.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::project::{Project, Ran};
use crate::web::{Request, Web};

fn answer(_: &Request) -> (u16, Vec<u8>) {
    (200, br#"{"data": {"a": 1}}"#.into())
}

/// Each client asks `url` once. Galaxy goes on to find that the answer is no archive.
fn ask_with_each(project: &Project, url: &str, environment: &str) -> [Ran; 4] {
    let tasks = [
        format!("uri: {{url: '{url}/x'}}"),
        format!("debug: {{msg: \"{{{{ lookup('url', '{url}/x') }}}}\"}}"),
        format!(
            "debug: {{msg: \"{{{{ lookup('community.hashi_vault.vault_read', 'x', url='{url}', token='t') }}}}\"}}"
        ),
    ];
    let [module, lookup, vault] = tasks.map(|task| {
        project.write("play.yml", &format!("[{{hosts: a, gather_facts: false, tasks: [{task}]}}]"));
        project.shell(&format!("{environment} $H run play.yml"))
    });
    [module, lookup, vault, project.shell(&format!("{environment} $H galaxy role install {url}/x.tar.gz"))]
}

#[test]
fn one_rule_chooses_the_proxy() {
    let project = Project::new(&[]);
    for (variables, is_proxied) in [
        ("http_proxy=PROXY", true),
        ("HTTP_PROXY=PROXY no_proxy=10.0.0.0/8,.example", true),
        ("https_proxy=PROXY", false),
        ("http_proxy=PROXY no_proxy='example, 127.0.0.0/8'", false),
        ("http_proxy=PROXY NO_PROXY=0.0.1", false),
    ] {
        let (server, proxy) = (Web::serve(answer), Web::serve(answer));
        let ran = ask_with_each(&project, &server.url, &variables.replace("=PROXY", &format!("={}", proxy.url)));
        ran[..3].iter().for_each(|ran| _ = ran.expect(0, &[]));
        // Plain HTTP names the whole address, where a tunnel would name only the server.
        let counts = [proxy.seen(&server.url).len(), server.seen("x").len()];
        assert_eq!(counts, if is_proxied { [4, 0] } else { [0, 4] }, "{variables}");
    }
}

#[test]
fn https_is_tunnelled_with_the_proxys_login() {
    let proxy = Web::serve(|_| (403, Vec::new()));
    let variable = format!("https_proxy={}", proxy.url.replace("://", "://me:p%40ss@"));
    ask_with_each(&Project::new(&[]), "https://127.0.0.1:1", &variable);
    let logins = proxy.seen("127.0.0.1:1").into_iter().map(|tunnel| tunnel.header("proxy-authorization").to_owned());
    assert_eq!(Vec::from_iter(logins), ["Basic bWU6cEBzcw=="; 4]);
}

/// A server whose certificate is its own authority, as `openssl req -x509` makes it. That goes in `file`.
fn self_signed(project: &Project, file: &str, name: &str, last_year: i32) -> Web {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new([name.to_owned()]).unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    let certificate = params.self_signed(&key).unwrap();
    project.write(file, &certificate.pem());
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[allow(deprecated, reason = "the program has no other provider")]
    let config = ServerConfig::builder_with_provider(Arc::new(tokio_rustls::rustls::crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Web::start(Some(Arc::new(config.with_single_cert(vec![certificate.into()], key).unwrap())), answer)
}

#[test]
fn a_self_signed_certificate_is_trusted_only_if_it_is_named_and_valid() {
    let project = Project::new(&[]);
    let good = self_signed(&project, "trusted/good.pem", "127.0.0.1", 4000);
    let expired = self_signed(&project, "trusted/expired.pem", "127.0.0.1", 2001);
    let misnamed = self_signed(&project, "trusted/misnamed.pem", "other.example", 4000);
    for (server, variables, fault) in [
        (&good, "SSL_CERT_FILE=trusted/expired.pem", "UnknownIssuer"),
        (&expired, "SSL_CERT_DIR=trusted", "expired"),
        (&misnamed, "SSL_CERT_DIR=trusted", "not valid for name"),
    ] {
        for ran in ask_with_each(&project, &server.url, variables) {
            assert!(ran.status != 0 && ran.text.contains(fault), "{}", ran.text);
        }
        assert!(server.seen("").is_empty());
    }
    ask_with_each(&project, &good.url, "REQUESTS_CA_BUNDLE=trusted/good.pem");
    assert_eq!(good.seen("").len(), 4);

    let vault = |options: &str, variables: &str| {
        let lookup = format!("lookup('hashi_vault', 'x token=t {options}')");
        project.write(
            "play.yml",
            &format!("[{{hosts: a, gather_facts: false, tasks: [debug: {{msg: \"{{{{ {lookup} }}}}\"}}]}}]"),
        );
        project.shell(&format!("VAULT_ADDR={} {variables} $H run play.yml", good.url))
    };
    vault("", "VAULT_CACERT=trusted/good.pem").expect(0, &[]);
    vault("", "VAULT_SKIP_VERIFY=true").expect(0, &[]);
    vault("", "VAULT_CACERT=trusted/expired.pem SSL_CERT_DIR=trusted").expect(2, &["UnknownIssuer"]);
    vault("", "VAULT_CACERT=hosts.ini").expect(2, &["hosts.ini holds no certificate"]);
    project.write("other.key", &KeyPair::generate().unwrap().serialize_pem());
    vault("auth_method=cert cert_auth_public_key=trusted/good.pem cert_auth_private_key=other.key", "")
        .expect(2, &["cannot use the certificate trusted/good.pem with other.key"]);
}

#[test]
fn a_relative_redirect_is_resolved() {
    let server = Web::serve(|request| match request.path.as_str() {
        "/end" => answer(request),
        _ => (307, b"../.././../end".into()),
    });
    ask_with_each(&Project::new(&[]), &format!("{}/a", server.url), "");
    assert_eq!(Vec::from_iter(server.seen("end").into_iter().map(|request| request.path)), ["/end"; 4]);
}

#[test]
fn a_lookups_token_follows_no_redirect_to_another_server() {
    let other = Web::serve(answer);
    let target = other.url.clone();
    let home = Web::serve(move |_| (307, target.clone().into()));
    let lookup = format!("lookup('url', '{}', headers={{'PRIVATE-TOKEN': 't'}}, username='me')", home.url);
    Project::with_tasks(&format!("  - debug: {{msg: \"{{{{ {lookup} }}}}\"}}")).run("run play.yml").expect(0, &[]);
    let carried = |web: &Web| ["private-token", "authorization"].map(|name| !web.seen("")[0].header(name).is_empty());
    assert_eq!([carried(&home), carried(&other)], [[true; 2], [false; 2]]);
}

#[test]
fn an_answer_is_carried_whole_or_is_an_error() {
    let server = Web::serve(|request| match request.path.as_str() {
        "/large" => (200, br#"{"id": [18446744073709551615]}"#.into()),
        _ => (200, b"caf\xe9".into()),
    });
    let run = |tasks: &str| Project::with_tasks(&tasks.replace("WEB", &server.url)).run("run play.yml");
    run("  - {uri: {url: WEB/large}, register: r}\n  - debug: {msg: \"<{{ r.json.id[0] }} {{ r.content is defined }}>\"}")
        .expect(0, &["<18446744073709551615 False>"]);
    run(r#"  - {uri: {url: WEB/bytes, return_content: true}, register: r}
  - debug: {msg: '<{{ r.content | b64encode }} {{ lookup("pipe", "printf ''caf\351''") | b64encode }}>'}"#)
    .expect(0, &["<Y2Fm6Q== Y2Fm6Q==>"]);
    run("  - debug: {msg: \"{{ lookup('url', 'WEB/bytes') }}\"}").expect(2, &["not UTF-8"]);
}

/// Git's own trace has the arguments of every program that it starts.
#[test]
fn git_gets_a_login_in_no_argument_and_stores_none() {
    let project = Project::new(&[("role/meta/main.yml", "")]);
    let commit = "git -c user.name=test -c user.email=test@example.com commit -qm first";
    project.shell(&format!("cd role && git init -q && git add . && {commit} && git update-server-info")).expect(0, &[]);
    for (login, header) in [("me:canary%40", "Basic bWU6Y2FuYXJ5QA=="), ("canary", "Basic Y2FuYXJ5Og==")] {
        let files = project.path("role/.git");
        let server = Web::serve(move |request| {
            let file = files.join(request.path.trim_start_matches("/role.git/").split('?').next().unwrap());
            match std::fs::read(file) {
                _ if request.header("authorization") != header => (401, Vec::new()),
                Ok(bytes) => (200, bytes),
                Err(_) => (404, Vec::new()),
            }
        });
        let url = format!("{}/role.git", server.url.replace("://", &format!("://{login}@")));
        project.write(
            "play.yml",
            &format!("[{{hosts: a, gather_facts: false, tasks: [git: {{repo: '{url}', dest: copy}}]}}]"),
        );
        project.write("wanted.yml", &format!("- git+{url}"));
        project
            .shell(
                "export GIT_TRACE=$PWD/trace; $H run play.yml && $H run play.yml && $H galaxy install -fr wanted.yml",
            )
            .expect(0, &["changed=1", "changed=0", "role role was installed"]);
        let (trace, config) = (project.read("trace"), project.read("copy/.git/config"));
        assert!(
            trace.contains("remote-http") && !trace.contains("canary") && !config.contains("canary"),
            "{trace}{config}"
        );
    }
}
