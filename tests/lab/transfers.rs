//! Downloads, archives, Git, rsync and `fetch`; keys and certificates.

use crate::harness::Expect::{Failed, Works};
use crate::harness::{Lab, OPS, tests_path};

fn play(tasks: &str) -> String {
    format!("[{{hosts: all, gather_facts: false, become: true, tasks: [{tasks}]}}]")
}

#[test]
fn transfers_converge_and_lose_nothing() {
    let lab = Lab::for_play("transfers");
    lab.assert_converges("transfers", &[]);

    let same_size_and_time = r#"
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo new >/srv/from; echo old >/srv/to; touch -r /srv/from /srv/to
    - {synchronize: {src: /srv/from, dest: /srv/to, checksum: false}, delegate_to: h1, register: hasty}
    - {synchronize: {src: /srv/from, dest: /srv/to}, delegate_to: h1, register: usual}
    - assert: {that: usual.changed and not hasty.changed}
"#;
    lab.check(same_size_and_time, &[("h1", "", Works)]);
    assert_eq!(lab.on("h1", "cat /srv/to"), "new");

    lab.on(
        "h1",
        "cd /var/made; mkdir -p evil/a evil/b/out /opt/in /opt/safe; ln -s /opt/safe evil/a/out; echo x >evil/b/out/x
        tar -cPf up.tar -C evil/b --transform 's,^out,../safe,' out/x; (cd evil/a && zip -q ../../up.zip ../b/out/x)
        tar -cf link.tar -C evil/a out; tar -cf through.tar -C evil/b out/x; tar -cf both.tar -C evil/a out -C ../b out/x",
    );
    let unpack =
        |name| play(&format!("unarchive: {{src: /var/made/{name}, remote_src: true, dest: /opt/in, mode: '0777'}}"));
    for name in ["up.tar", "up.zip", "both.tar", "link.tar", "through.tar"] {
        lab.check(
            &unpack(name),
            &[("h1", "", if name == "link.tar" { Works } else { Failed("would be written outside") })],
        );
    }
    assert_eq!(lab.on("h1", "ls -A /opt/in /opt/safe | xargs; stat -c %a /opt/safe"), "/opt/in: out /opt/safe:\n755");

    lab.on("h1", "cd /opt/checkout; echo mine >file; git commit -qam mine; cd /var/made/repo; git commit -q --allow-empty -m new");
    let update = |force| play(&format!("git: {{repo: /var/made/repo, dest: /opt/checkout, force: {force}}}"));
    lab.check(&update(false), &[("h1", "", Failed("commits that were never pushed"))]);
    lab.check(&update(true), &[("h1", "", Works)]);
    assert_eq!(lab.on("h1", "git -C /opt/checkout log -1 --format=%s"), "new");

    lab.on("h1", "head -c 9000000 /dev/urandom >/root/large");
    let fetch = play("fetch: {src: /root/large, dest: got}");
    for recap in ["ok=1 changed=1", "ok=1"] {
        lab.play(&fetch, [("h1", OPS)]).finish().assert_recap(&["h1"], recap);
    }
    assert_eq!(lab.here("sha1sum <got/h1/root/large"), lab.on("h1", "sha1sum </root/large"));

    let reads = play(
        "{uri: {url: 'http://ctl:8880/tools/InRelease', dest: /opt/answer}, register: answer},
        {tempfile: {path: /opt, prefix: made.}}",
    );
    lab.play(&reads, [("h1", "")]).args(&["--check"]).finish().assert_recap(&["h1"], "skipped=2");
    lab.play(&reads, [("h1", "")]).finish().assert_recap(&["h1"], "ok=2 changed=2");
    assert_eq!(lab.on("h1", "cmp /opt/answer /opt/got; stat -c %a /opt/made.*"), "600");

    // A download with a checksum is healed with no network.
    lab.enroll(&["--no-listen"]);
    let checksum = lab.on("h1", "sha256sum /opt/got | cut -c-64");
    let download = play(&format!(
        "get_url: {{url: 'http://ctl:8880/tools/InRelease', dest: /opt/got, mode: '0600', checksum: 'sha256:{checksum}'}}"
    ));
    lab.play(&download, [("h1", "")]).args(&["--pin", "base"]).finish().expect(0, &["will keep 1 in place"]);
    lab.hosts(&["cut", "h1"]);
    lab.on("h1", "rm /opt/got; hostwright-agent heal now; cmp /opt/answer /opt/got");
}

#[test]
fn keys_and_certificates_converge() {
    let lab = Lab::for_play("certificates");
    lab.assert_converges("certificates", &[]);
    let shown = lab.on(
        "h1",
        "cd /opt/pki; openssl verify -check_ss_sig -CAfile crt -verify_ip ::1 crt; cat damaged.*~
        openssl x509 -in crt -noout -subject -nameopt sep_comma_plus; ssh-keygen -yP sesame -f ssh | cmp - ssh.pub",
    );
    assert_eq!(shown, "crt: OK\ndamaged\nsubject=CN=a$b,\"c\"");

    // The resident agent's workers are made without sudo, and their programs must reach keys in memory too.
    lab.enroll(&[]);
    let own = "[{hosts: all, gather_facts: false, tasks: [openssh_keypair: {path: ~/key, type: ed25519}]}]";
    lab.check(own, &[("h1", "ansible_connection=agent ansible_user=ops", Works)]);
}

#[test]
fn transfers_reach_a_second_host() {
    let read = |file| std::fs::read_to_string(tests_path(&format!("lab/plays/transfers/{file}"))).unwrap();
    let lab = Lab::up(2);
    lab.on("h1", &read("setup.sh"));
    lab.on("h1", &read("peers.sh"));
    lab.on("h2", "dpkg -i /share/tools/*.deb; echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/zz");
    lab.write("note", "a\r\nb");
    lab.check(&read("peers.yml"), &[("h1", "", Works), ("h2", OPS, Works)]);
    assert_eq!(lab.on("h2", "cat /root/parts/2"), "two");
    assert_eq!(lab.on("h2", "cat /opt/ssh/file; ls /root/note; ls -A /opt/empty"), "two\n/root/note");
}
