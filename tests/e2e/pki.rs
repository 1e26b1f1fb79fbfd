//! The authority and its credentials, and what is wrong with one before any host is reached.

use std::os::unix::fs::PermissionsExt;

use crate::project::Project;

const PKI: &str = ".local/share/hostwright/pki";

#[test]
fn only_init_makes_an_authority_and_never_over_another() {
    let project = Project::new(&[]);
    for line in ["pki issue ci -o ci.pem", "pki revoke ci"] {
        project.run(line).expect(1, &["there is no authority in .local/share/hostwright/pki", "hostwright pki init"]);
    }
    assert!(!project.path(".local").exists() && !project.path("ci.pem").exists());

    project.shell("umask 0; $H pki init").expect(0, &["Made an authority", "Issued 'owner'"]);
    let mode = |name: &str| project.path(&format!("{PKI}/{name}")).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "authority.pem", "identity.pem"].map(mode), [0o700, 0o600, 0o600]);
    let key = project.read(&format!("{PKI}/authority.pem"));
    project.run("pki init").expect(1, &["already holds an authority"]);
    assert_eq!(project.read(&format!("{PKI}/authority.pem")), key);

    project.shell("HOSTWRIGHT_PKI=named $H pki init && XDG_DATA_HOME=$PWD/data $H pki init").expect(0, &[]);
    assert!(project.path("named/authority.pem").exists() && project.path("data/hostwright/pki/identity.pem").exists());
}

#[test]
fn issues_and_revokes_by_name_or_id() {
    let project = Project::new(&[("taken", "mine")]);
    project.run("pki init").expect(0, &[]);
    project.run("pki issue ci -o taken").expect(1, &["taken exists"]);
    assert_eq!(project.read("taken"), "mine");
    project.run("pki issue ci").expect(2, &["--output"]);
    project.run("pki issue ci -o a.pem --valid-for 30").expect(2, &["a number and a unit"]);
    project.shell("for n in 1 2 3 4 5 6; do $H pki issue ci -o - >$n.pem & done; wait").expect(0, &[]).lacks("BEGIN");
    assert!(project.read("6.pem").starts_with("# hostwright") && project.read("6.pem").ends_with("-----\n"));

    let own = project.read(&format!("{PKI}/identity.pem"));
    let issued = project.run("pki issue me --own");
    assert_ne!(project.read(&format!("{PKI}/identity.pem")), own);
    let id = &issued.text.split_once("with the id ").unwrap().1[..64];
    project.run(&format!("pki revoke {id}")).expect(0, &["Revoked 'me'", "hostwright enroll all"]).lacks("'ci'");
    assert_eq!(project.run("pki revoke ci").text.matches("Revoked 'ci'").count(), 6);
    project.run("pki revoke cj").expect(1, &["no credential named 'cj'", "ci, me, owner"]);
    project.run(&format!("pki revoke {}", "0".repeat(64))).expect(0, &["not issued here"]);

    project.write(&format!("{PKI}/credentials.json"), "{");
    project.run("pki revoke owner").expect(1, &["credentials.json", "is damaged"]);
    assert_eq!(project.read(&format!("{PKI}/credentials.json")), "{");
}

#[test]
fn a_bad_credential_is_named_and_never_printed() {
    // Nothing should connect. If something does, it is to this socket.
    let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    let host = format!("a ansible_connection=agent ansible_host=127.0.0.1 hostwright_agent_port={port}");
    let project = Project::new(&[("hosts.ini", &host)]);
    project.run("exec a -m ping").expect(4, &["there is no credential at", "HOSTWRIGHT_IDENTITY"]);
    project.shell("$H pki init && $H pki issue ci -o ci.pem && head -c 500 ci.pem >cut.pem").expect(0, &[]);
    let (own, other) = (project.read("ci.pem"), project.read(&format!("{PKI}/identity.pem")));
    let certificates = |text: &str| text.find("-----BEGIN CERT").unwrap();
    project.write("mixed.pem", &format!("{}{}", &own[..certificates(&own)], &other[certificates(&other)..]));
    for (identity, status, words) in [
        ("cut.pem", 4, "one key and two certificates"),
        ("mixed.pem", 4, "cannot use the credential mixed.pem"),
        (&format!("{PKI}/authority.pem"), 4, "the authority's own key"),
        ("$(cat ci.pem)", 2, "set the variable's type to File"),
    ] {
        let ran = project.shell(&format!("HOSTWRIGHT_IDENTITY=\"{identity}\" $H exec a -m ping"));
        ran.expect(status, &[words]).lacks(own.lines().nth(3).unwrap());
    }
    project.run("exec a -m ping -e hostwright_agent_port=70000").expect(2, &["must be from 1 to 65535"]);
}
