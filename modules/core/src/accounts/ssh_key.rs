//! A user's own SSH key.

use std::path::{Path, PathBuf};

use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::links::{self, Place};
use hostwright_host::files::node;
use hostwright_host::program::Program;
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use nix::unistd::{User, geteuid, gethostname};

/// Where the private key goes.
pub(super) fn path(task: &proto::User, home: &Path, context: &Context) -> PathBuf {
    let usual = || format!(".ssh/id_{}", task.ssh_key_type()).into();
    home.join(task.ssh_key_file.as_deref().map_or_else(usual, |file| expand::path(file, context.environment)))
}

pub(super) fn public(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

/// Works as the user, who may have put links anywhere in their home.
fn as_user<'a>(program: &str, user: &User, context: &Context<'a>) -> Result<Program<'a>> {
    let program = Program::tool(program, context)?;
    Ok(if geteuid().is_root() { program.user(user.uid.as_raw(), user.gid.as_raw()) } else { program })
}

pub(super) fn generate(task: &proto::User, user: &User, door: &Door) -> Result<()> {
    let private = path(task, &user.dir, door);
    if private.starts_with(&user.dir) && !user.dir.is_dir() {
        refuse!("User {} home directory does not exist", user.name);
    }
    let passphrase = task.ssh_key_passphrase();
    if passphrase.contains(['\n', '\r']) {
        refuse!("ssh_key_passphrase must be one line");
    }
    let folder = node::parent(&private);
    if !folder.exists() {
        let place = Place::of(folder)?;
        door.make_folder(place.path(), 0o700).cannot("make the folder", folder)?;
        door.set_owner(place.path(), user.uid.as_raw(), user.gid.as_raw()).cannot("change the owner of", folder)?;
    }
    let usual = || format!("ansible-generated on {}", gethostname().unwrap_or_default().display());
    let comment = task.ssh_key_comment.clone().unwrap_or_else(usual);
    // With no terminal, ssh-keygen takes its answers from standard input: leave to overwrite, and the passphrase.
    let answers = format!("{}{passphrase}\n{passphrase}\n", if private.exists() { "y\n" } else { "" });
    let keygen = as_user("setsid", user, door)?.args(["--wait", "ssh-keygen", "-q", "-t", task.ssh_key_type()]);
    let bits = task.ssh_key_bits.filter(|bits| *bits > 0).map(|bits| format!("-b{bits}"));
    let keygen = keygen.args(bits).args(["-C", &comment, "-f"]).arg(&private);
    let output = if passphrase.is_empty() { keygen.args(["-N", ""]) } else { keygen };
    let output = output.env("SSH_ASKPASS_REQUIRE", "never").input(answers).run()?;
    if output.rc != 0 {
        refuse!("ssh-keygen failed: {}", output.complaint());
    }
    Ok(())
}

pub(super) fn describe(task: &proto::User, user: &User, context: &Context, returns: &mut proto::UserResult) {
    let private = path(task, &user.dir, context);
    let fingerprint = Program::tool("ssh-keygen", context).and_then(|keygen| keygen.arg("-lf").arg(&private).check());
    returns.ssh_fingerprint = fingerprint.ok().map(|output| output.stdout.trim().into());
    let key = links::read(&public(&private), 1 << 20).ok().flatten();
    returns.ssh_public_key = key.map(|key| String::from_utf8_lossy(&key).trim().into());
    returns.ssh_key_file = Some(private.display().to_string());
}
