//! What the modules that edit a line of a system file have in common.

use hostwright_host::names;
use hostwright_proto as proto;
use proto::task::Module;

use crate::testing::Bench;

#[test]
fn an_edit_keeps_line_endings_and_bytes_that_are_not_utf8() {
    const OLD: &[u8] = b"# caf\xe9\r\nauth required pam_a.so\r\n";
    let text = |text: &str| Some(text.to_owned());
    let (bench, user) = (Bench::new(), names::user_name(nix::unistd::getuid().as_raw()));
    let path = bench.arg("a.repo");
    for task in [
        Module::AuthorizedKey(proto::AuthorizedKey {
            user: user.clone(),
            key: text("ssh-rsa AAAA"),
            path: path.clone(),
            manage_dir: Some(false),
            ..Default::default()
        }),
        Module::Cron(proto::Cron {
            name: text("a"),
            job: text("x"),
            user,
            cron_file: path.clone(),
            ..Default::default()
        }),
        Module::KnownHosts(proto::KnownHosts {
            name: text("a"),
            key: text("a ssh-rsa AAAA"),
            path: path.clone(),
            ..Default::default()
        }),
        Module::PamLimits(proto::PamLimits {
            domain: text("a"),
            limit_item: Some(proto::pam_limits::Item::Nice.into()),
            value: text("1"),
            dest: path.clone(),
            ..Default::default()
        }),
        Module::Pamd(proto::Pamd {
            name: text("a.repo"),
            path: bench.arg(""),
            r#type: Some(proto::pamd::Type::Auth.into()),
            control: text("required"),
            module_path: text("pam_a.so"),
            new_control: text("optional"),
            state: Some(proto::pamd::State::Updated.into()),
            ..Default::default()
        }),
        Module::YumRepository(proto::YumRepository {
            name: text("a"),
            description: text("A"),
            baseurl: vec!["u".into()],
            reposdir: bench.arg(""),
            ..Default::default()
        }),
    ] {
        std::fs::write(bench.path("a.repo"), OLD).unwrap();
        bench.converge(&task);
        let new = std::fs::read(bench.path("a.repo")).unwrap();
        let is_crlf = new.split_inclusive(|byte| *byte == b'\n').all(|line| line.ends_with(b"\r\n"));
        assert!(new.starts_with(&OLD[..12]) && is_crlf, "{task:?}: {}", new.escape_ascii());
    }
}
