//! One run of the program `mount`. A login is in no argument list, neither its own nor that of CIFS's or Ceph's helper.

use std::path::PathBuf;

use hostwright_host::failure::Result;
use hostwright_host::files::scratch::Scratch;
use hostwright_host::program::{self, Program};
use hostwright_host::step::Step;
use hostwright_host::{Context, text};
use hostwright_proto as proto;

use super::options;
use crate::net::download::without_credentials;
use crate::storage::fstab::escape;

#[derive(Clone)]
pub struct Call {
    pub source: String,
    pub(super) point: PathBuf,
    pub(super) fstype: String,
    pub(super) options: String,
}

impl Call {
    pub(super) fn diff(&self) -> Option<proto::Diff> {
        let (options, source) = (options::masked(&self.options), without_credentials(&self.source));
        let place = ["--source", &source, "--target", &self.point.to_string_lossy()];
        Step::new("mount -t").args([&self.fstype, "-o", &options]).args(place).diff()
    }

    pub(super) fn run(&self, context: &Context) -> Result<()> {
        let mount = Program::tool("mount", context)?;
        let secrets = options::secrets(&self.options);
        if secrets.is_empty() && without_credentials(&self.source) == self.source {
            let mount = mount.args(["-t", &self.fstype, "-o", &self.options, "--source", &self.source, "--target"]);
            return mount.arg(&self.point).check().map(drop);
        }
        self.run_from_table(mount, context).map_err(|failure| {
            let msg = failure.msg.replace(&self.source, &without_credentials(&self.source));
            let spellings = secrets.iter().flat_map(|secret| [(*secret).to_owned(), secret.replace(",,", ",")]);
            spellings.fold(msg, |msg, secret| msg.replace(&secret, "********")).into()
        })
    }

    /// mount reads the line from a file in memory. It would pass the options on to a helper as an argument, so a
    /// helper gets its secret in its own way.
    fn run_from_table(&self, mut mount: Program, context: &Context) -> Result<()> {
        let has_helper = program::find(&format!("mount.{}", self.fstype), context).is_some();
        let (mut listed, mut key_files) = (Vec::new(), Vec::new());
        for option in options::split(&self.options) {
            match (self.fstype.as_str(), options::name(option), options::secret(option)) {
                (_, "remount", _) => mount = mount.args(["-o", "remount"]),
                ("cifs" | "smb3", name, Some(password)) if has_helper && !password.is_empty() => {
                    mount =
                        mount.env(if name.ends_with('2') { "PASSWD2" } else { "PASSWD" }, password.replace(",,", ","));
                    listed.extend(
                        option.split_once('%').filter(|_| name.starts_with("user")).map(|(user, _)| user.into()),
                    );
                }
                ("ceph", "secret", Some(key)) if has_helper => {
                    let file = Scratch::in_memory(key.as_bytes())?;
                    listed.push(format!("secretfile={}", file.path().display()));
                    key_files.push(file);
                }
                _ => listed.push(option.to_owned()),
            }
        }
        let listed = if listed.is_empty() { "defaults".into() } else { listed.join(",") };
        let point = text::decode(self.point.as_os_str().as_encoded_bytes());
        let line = [&self.source, &point, &self.fstype, &listed].map(|field| escape(field)).join(" ") + " 0 0\n";
        let table = Scratch::in_memory(&text::encode(&line))?;
        mount.arg("--fstab").arg(table.path()).arg("--target").arg(&self.point).check().map(drop)
    }
}
