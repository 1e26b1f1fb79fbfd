//! `hostwright galaxy`, with Git repositories, archives and a server that each test makes.

use std::collections::HashMap;

use serde_json::{Value, json};
use tar::EntryType;

use crate::project::{Project, Ran};
use crate::web::{Request, Web};

/// A member's text is a link's target if it starts with `->`, or with `=>` for a hard link.
fn archive(members: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for (name, text) in members {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        let content = match text.split_at_checked(2) {
            Some((arrow @ ("->" | "=>"), target)) => {
                header.set_entry_type(if arrow == "->" { EntryType::Symlink } else { EntryType::Link });
                header.set_link_name(target).map(|()| "").unwrap()
            }
            _ => text,
        };
        header.set_mode(0o4777);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

fn namespace_of(name: &str) -> &str {
    if name == "posix" { "ansible" } else { "acme" }
}

/// Its README holds `readme`, and is listed as holding the version.
fn collection(name: &str, version: &str, dependencies: &Value, readme: &str) -> Vec<u8> {
    let about = json!({"collection_info": {"namespace": namespace_of(name), "name": name, "version": version, "dependencies": dependencies}});
    let files = json!({"files": [{"name": "README", "ftype": "file", "chksum_sha256": sha256(version.as_bytes())}]});
    archive(&[
        ("MANIFEST.json", &about.to_string()),
        ("FILES.json", &files.to_string()),
        ("README", readme),
        ("unlisted", ""),
    ])
}

/// `trouble` may give a status in place of the answer.
fn galaxy(mut trouble: impl FnMut(&Request) -> Option<u16> + Send + 'static) -> Web {
    let releases = [
        ("app", "1.0.0", json!({"acme.base": ">=1.0.0,<2.0.0", "community.general": "*"})),
        ("app", "1.10.0", json!({"acme.base": ">=2.0.0"})),
        ("app", "2.0.0-rc.1", json!({})),
        ("base", "1.2.0", json!({})),
        ("base", "1.9.0", json!({})),
        ("base", "2.0.0", json!({})),
        ("swapped", "1.0.0", json!({})),
        ("posix", "1.0.0", json!({})),
    ];
    let mut pages: HashMap<String, Value> = HashMap::new();
    let mut files = HashMap::new();
    pages.insert("/api/".into(), json!({"available_versions": {"v1": "v1/", "v3": "v3/"}}));
    // One version a page.
    let mut next: HashMap<&str, String> = HashMap::new();
    for (name, version, dependencies) in &releases {
        let (root, packed) = (
            format!("/api/v3/collections/{}/{name}/versions/", namespace_of(name)),
            collection(name, version, dependencies, version),
        );
        let following = format!("{root}?after={version}");
        let page = next.insert(name, following.clone()).unwrap_or(format!("{root}?limit=100"));
        pages.insert(page, json!({"data": [{"version": version}], "links": {"next": following}}));
        pages.insert(following, json!({"data": [], "links": {"next": null}}));
        let (url, sum) =
            (format!("/download/{name}-{version}"), sha256(if *name == "swapped" { b"" } else { &packed }));
        let release =
            json!({"download_url": url, "artifact": {"sha256": sum}, "metadata": {"dependencies": dependencies}});
        pages.insert(format!("{root}{version}/"), release);
        files.insert(url, packed);
    }
    pages.insert("/api/v1/roles/?owner__username=acme&name=ntp".into(), json!({"results": [{"id": 7}]}));
    let versions =
        ["v1.10.0", "v1.9.0"].map(|name| json!({"name": name, "download_url": format!("/download/ntp-{name}")}));
    pages.insert("/api/v1/roles/7/versions/?page_size=50".into(), json!({"results": versions}));
    for version in ["v1.10.0", "v1.9.0"] {
        files
            .insert(format!("/download/ntp-{version}"), archive(&[("ntp/meta/main.yml", ""), ("ntp/README", version)]));
    }
    files.extend(pages.into_iter().map(|(path, page)| (path, page.to_string().into_bytes())));
    Web::serve(move |request| match (trouble(request), files.get(&request.path)) {
        (None, Some(body)) => (200, body.clone()),
        (status, _) => (status.unwrap_or(404), Vec::new()),
    })
}

struct Site {
    project: Project,
    server: Web,
}

impl Site {
    /// Every site has a server of its own, so that no test can ask the public one.
    fn new() -> Site {
        let (project, server) = (Project::new(&[]), galaxy(|_| None));
        let own = format!("[galaxy_server.own]\nurl = {}\ntoken = canary-token\n", server.url);
        project.write("ansible.cfg", &format!("[galaxy]\nserver = {}\nserver_list = own\n{own}", server.url));
        Site { project, server }
    }

    fn install(&self, requirements: &str, options: &str) -> Ran {
        self.project.write("requirements.yml", requirements);
        self.project.run(&format!("galaxy install -r requirements.yml {options}"))
    }

    fn versions(&self) -> String {
        self.project.shell("cd .ansible/collections/ansible_collections && grep -r '' acme/*/README | xargs").text
    }

    fn commit(&self, repository: &str, tag: &str, files: &[(&str, &str)]) {
        files.iter().for_each(|(name, text)| self.project.write(&format!("{repository}/{name}"), text));
        let commit = "git -c user.name=test -c user.email=test@example.com commit -qm change";
        self.project
            .shell(&format!("cd {repository} && git init -q && git add . && {commit} && git tag {tag}"))
            .expect(0, &[]);
    }

    #[track_caller]
    fn is_untouched(&self) {
        assert!(!self.project.path(".ansible").exists(), "{}", self.project.shell("find .ansible").text);
    }
}

#[test]
fn roles_come_from_git_archives_and_the_server_with_their_dependencies() {
    let site = Site::new();
    let meta = "dependencies: [{role: acme.ntp, zone: x}, {role: own, when: false}]";
    site.commit("web.git", "1.10", &[("meta/main.yml", meta), ("files/run", "#!/bin/sh\necho old")]);
    site.commit("web.git", "2.0", &[("files/run", "#!/bin/sh\necho new")]);
    std::fs::write(
        site.project.path("db.tar.gz"),
        archive(&[("x/meta/main.yml", ""), ("x/a/link", "->../meta/main.yml")]),
    )
    .unwrap();
    site.project.write("more.yml", "- db.tar.gz");
    let wanted = |version| {
        format!(
            "- {{src: git+file://{}, version: {version}}}\r\n- include: more.yml",
            site.project.path("web.git").display()
        )
    };
    let installed = ["role web 1.10 was installed in .ansible/roles/web", "role db was", "role acme.ntp v1.10.0 was"];
    site.install(&wanted("1.10"), "").expect(0, &installed);
    let state = "cd .ansible/roles; ls -A . web | xargs; web/files/run; stat -Lc %a db/a/link";
    assert_eq!(site.project.shell(state).text, ".: acme.ntp db web web: files meta\nold\n755\n");

    site.install(&wanted("2.0"), "").expect(0, &["role web 1.10 is already installed", "--force replaces it with 2.0"]);
    site.install(&wanted("2.0"), "--force").expect(0, &["role web 2.0 was", "role acme.ntp v1.10.0 is already"]);
    site.install(&wanted("3.0"), "--force")
        .expect(1, &["nothing was installed", "'3.0' must be a branch, tag or commit"]);
    assert_eq!(site.project.shell(state).text, ".: acme.ntp db web web: files meta\nnew\n755\n");

    site.project.write(".ansible/roles/web/.git/HEAD", "");
    site.install(&wanted("1.10"), "--force").expect(1, &["is a link or a Git work tree"]);
    site.project.run("galaxy role install acme.ntp,v1.9.0,time -p here").expect(0, &[]);
    assert_eq!(site.project.read("here/time/README"), "v1.9.0");
    site.install("[acme.ntp, acme.absent]", "-p there").expect(1, &["role acme.absent: it was not found on"]);
    assert!(!site.project.path("there").exists());
}

#[test]
fn collections_get_the_newest_versions_that_fit_together() {
    let site = Site::new();
    site.install("collections: [acme.app, {name: acme.base, version: '<1.5'}, ansible.posix]", "").expect(
        0,
        &["ansible.posix 1.0.0 was installed", "community.general is not installed, so only its built-in part"],
    );
    site.install("collections: [community.general]", "--with-built-in").expect(1, &["community.general"]);
    site.project.shell("rm -r .ansible/collections/ansible_collections/ansible").expect(0, &[]);
    assert_eq!(site.versions(), "acme/app/README:1.0.0 acme/base/README:1.2.0\n");
    assert!(!site.project.path(".ansible/collections/ansible_collections/acme/app/unlisted").exists());
    assert!(site.server.seen("").iter().all(|request| request.header("authorization") == "Token canary-token"));

    let about_acme = || site.server.seen("").iter().filter(|request| request.path.contains("acme")).count();
    let asked = about_acme();
    site.install("collections: [acme.app]", "").expect(0, &["acme.app 1.0.0 is already installed"]);
    assert_eq!(about_acme(), asked);
    site.install("collections: [acme.app]", "--upgrade").expect(0, &[]);
    assert_eq!(site.versions(), "acme/app/README:1.10.0 acme/base/README:2.0.0\n");
    site.project.run("galaxy collection install acme.app --pre -U").expect(0, &["acme.app 2.0.0-rc.1 was installed"]);
}

#[test]
fn a_busy_server_is_asked_again_and_one_that_fails_is_passed_over() {
    let mut statuses = [Some(429), Some(502), None].into_iter().cycle();
    let (site, busy) = (Site::new(), galaxy(move |_| statuses.next().unwrap()));
    let wanted = "{roles: [acme.ntp], collections: [acme.base]}";
    site.install(wanted, &format!("--server {}", busy.url)).expect(0, &["acme.ntp v1.10.0 was", "acme.base 2.0.0 was"]);

    let before_own = |first: &Web| {
        let servers = [("first", first), ("own", &site.server)]
            .map(|(name, web)| format!("[galaxy_server.{name}]\nurl = {}/api\n", web.url));
        site.project.write("ansible.cfg", &format!("[galaxy]\nserver_list = first, own\n{}", servers.concat()));
    };
    let down = galaxy(|_| Some(502));
    before_own(&down);
    site.install(wanted, "--force").expect(0, &["is passed over", "acme.ntp v1.10.0 was", "acme.base 2.0.0 was"]);
    assert_eq!(down.seen("").len(), 6);
    site.install("collections: [acme.absent]", "").expect(1, &["it answers 502"]);

    before_own(&galaxy(|request| (request.header("authorization") != "Token canary-given").then_some(403)));
    site.install(wanted, "--force").expect(1, &["refuses access (403)"]);
    site.install(wanted, "--force --server first --token canary-given --timeout 30")
        .expect(0, &["acme.base 2.0.0 was"]);
}

#[test]
fn a_list_with_a_missing_page_is_an_error_and_errors_can_be_ignored() {
    let (site, torn) = (Site::new(), galaxy(|request| request.path.contains("after=1.9").then_some(404)));
    site.install("collections: [acme.base]", &format!("--server {}", torn.url)).expect(1, &["page 3 of", "is missing"]);
    site.is_untouched();
    site.install("{roles: [acme.absent, acme.ntp], collections: [acme.swapped, acme.base]}", "--ignore-errors").expect(
        0,
        &[
            "not installed: role acme.absent",
            "not installed: collection acme.swapped",
            "acme.ntp v1.10.0 was",
            "acme.base 2.0.0 was",
        ],
    );
}

#[test]
fn a_collection_from_git_is_built_and_then_runs() {
    let site = Site::new();
    let recipe =
        "{namespace: acme, name: site, version: 0.1.0, dependencies: {acme.base: '<2'}, build_ignore: ['*.log']}";
    let task = "- debug: {msg: from the collection}";
    site.commit(
        "repository",
        "v1",
        &[("in/galaxy.yml", recipe), ("in/roles/r/tasks/main.yml", task), ("in/a.log", "")],
    );
    let wanted = "collections: [{name: 'repository#/in', type: git, version: v1}]";
    site.install(wanted, "").expect(0, &["acme.site 0.1.0 was installed", "acme.base 1.9.0 was installed"]);
    let listed = site.project.shell("ls -A .ansible/collections/ansible_collections/acme/site | xargs").text;
    assert_eq!(listed, "FILES.json MANIFEST.json roles\n");
    site.install(wanted, "").expect(0, &["acme.site 0.1.0 is already installed"]);
    site.project.write("play.yml", "- {hosts: localhost, gather_facts: false, roles: [acme.site.r]}");
    site.project.run("run play.yml").expect(0, &["from the collection"]);
}

#[test]
fn a_collection_that_was_made_by_hand_is_not_replaced() {
    let (site, own) = (Site::new(), ".ansible/collections/ansible_collections/acme/base/roles/own/tasks/main.yml");
    site.project.write(own, "- ping:");
    for options in ["", "--force"] {
        site.install("collections: [acme.base]", options).expect(1, &["acme/base has no MANIFEST.json"]);
    }
    assert_eq!(site.project.read(own), "- ping:");
}

#[test]
fn a_fault_anywhere_installs_nothing() {
    let site = Site::new();
    std::fs::write(site.project.path("changed.tar.gz"), collection("x", "1.0.0", &json!({}), "changed")).unwrap();
    std::fs::write(site.project.path("climbs.tar.gz"), collection("../../x", "1.0.0", &json!({}), "1.0.0")).unwrap();
    let with_login = site.server.url.replace("://", "://user:canary-login@");
    for (collections, cause) in [
        ("acme.base, acme.swapped", "but the server promised"),
        (
            "'acme.app:1.10.0', 'acme.base:<2'",
            "acme.base must be <2 for the requirements and >=2.0.0 for acme.app 1.10.0",
        ),
        ("acme.absent", "no server has it"),
        ("changed.tar.gz", "its README does not match its checksum"),
        ("climbs.tar.gz", "which is no NAMESPACE.NAME"),
        ("{name: acme.base, verson: 1}", "did you mean 'version'?"),
        ("{name: acme.base, version: ~1}", "'~1' is no version or range"),
        (&format!("'{with_login}/absent.tar.gz'"), "there is nothing at"),
        (&format!("'git+{with_login}/absent.git'"), "git clone failed"),
    ] {
        site.install(&format!("roles: [acme.ntp]\ncollections: [{collections}]"), "")
            .expect(1, &[cause])
            .lacks("canary");
        site.is_untouched();
    }
}

#[test]
fn no_archive_writes_outside_its_folder() {
    let site = Site::new();
    let outside = site.project.path("outside").display().to_string();
    site.project.write("outside/kept", "kept");
    let (absolute, link, hard) = (format!("{outside}/kept"), format!("->{outside}"), format!("=>{outside}/kept"));
    for (members, cause) in [
        (vec![("r/../../../../../outside/kept", "x")], "would be outside its folder"),
        (vec![(&*absolute, "x")], "would be outside its folder"),
        (vec![("r/hard", &*hard), ("r/hard", "x")], "would be outside its folder"),
        (vec![("r/link", &*link), ("r/link/kept", "x")], "cannot unpack r/link"),
        (vec![("r/meta/.galaxy_install_info", &*format!("->{absolute}"))], "leads outside its folder"),
        (vec![("r/a/up", "->.."), ("r/b", "->a/up/../r")], "its link b leads outside"),
    ] {
        std::fs::write(site.project.path("r.tar.gz"), archive(&[&[("r/meta/main.yml", "")], &members[..]].concat()))
            .unwrap();
        site.install("- r.tar.gz", "").expect(1, &[cause]);
        site.is_untouched();
    }
    let whole = archive(&[("r/meta/main.yml", "")]);
    std::fs::write(site.project.path("r.tar.gz"), &whole[..whole.len() - 6]).unwrap();
    site.install("- r.tar.gz", "").expect(1, &["it is no whole tar"]);
    site.install("- {src: r.tar.gz, name: ../../outside}", "--force")
        .expect(1, &["would be outside the roles' folder"]);
    assert_eq!(site.project.shell("grep -r '' outside").text, "outside/kept:kept\n");
}
