//! Tar archives, through GNU tar. It recognises the compression itself.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::{Output, Program};
use hostwright_proto as proto;

use super::Member;

fn tar<'a>(
    task: &proto::Unarchive,
    verb: &str,
    archive: &Path,
    dest: &Path,
    context: &Context<'a>,
) -> Result<Program<'a>> {
    let tar = Program::tool("tar", context)?.env("TAR_OPTIONS", "").args([verb, "--force-local", "-C"]).arg(dest);
    let is_listing = verb == "--list";
    let own = task.extra_opts.iter().filter(|option| !(is_listing && ["-v", "--verbose"].contains(&option.as_str())));
    let excluded = task.exclude.iter().map(|pattern| format!("--exclude={pattern}"));
    let tar = tar.args(["--quoting-style=c", "--show-transformed-names", "-f"]).arg(archive).args(excluded).args(own);
    Ok(tar.args(
        is_listing
            .then_some(["--verbose", "--numeric-owner", "--utc", "--full-time", "--absolute-names"])
            .into_iter()
            .flatten(),
    ))
}

pub(super) fn list(task: &proto::Unarchive, archive: &Path, dest: &Path, context: &Context) -> Result<Vec<Member>> {
    if let Some(option) = task.extra_opts.iter().find(|option| *option == "-P" || option.starts_with("--abs")) {
        refuse!("with {option}, the archive could write outside dest");
    }
    let output = tar(task, "--list", archive, dest, context)?.arg("--").args(&task.include).run()?;
    if output.rc != 0 {
        refuse!("Failed to find handler for \"{}\": {}", task.src(), output.complaint());
    }
    let members: Vec<_> = output.stdout.lines().filter_map(member).collect();
    // tar is silent about a short compressed file that is no archive.
    if members.is_empty() {
        refuse!("Failed to find handler for \"{}\": it is no archive, or has nothing to unpack", task.src());
    }
    Ok(members)
}

fn member(line: &str) -> Option<Member> {
    let (name, rest) = quoted(line)?;
    let name = if line.starts_with('d') { name.join("") } else { name };
    let same_as = quoted(rest).filter(|_| line.starts_with('h')).map(|(other, _)| other);
    let time = line.split_whitespace().skip(3).take(2).collect::<Vec<_>>().join("T") + "Z";
    let modified = time.parse().ok().map(jiff::Timestamp::as_second);
    Some(Member { name, is_link: line.starts_with('l'), same_as, modified, differs: false })
}

/// The first string in C's notation, and what follows it.
fn quoted(text: &str) -> Option<(PathBuf, &str)> {
    let text = text.split_once('"')?.1;
    let (mut name, mut bytes) = (Vec::new(), text.bytes().enumerate());
    while let Some((index, byte)) = bytes.next() {
        name.push(match byte {
            b'"' => return Some((OsString::from_vec(name).into(), &text[index + 1..])),
            b'\\' => match bytes.next()?.1 {
                first @ b'0'..=b'3' => {
                    [bytes.next()?.1, bytes.next()?.1].iter().fold(first & 7, |sum, digit| sum << 3 | digit & 7)
                }
                letter => b"abtnvfr".iter().position(|known| *known == letter).map_or(letter, |place| 7 + place as u8),
            },
            plain => plain,
        });
    }
    None
}

/// Marks the members that differ from what is in `dest`.
pub(super) fn compare(
    task: &proto::Unarchive,
    members: &mut [Member],
    archive: &Path,
    dest: &Path,
    context: &Context,
) -> Result<()> {
    let output = tar(task, "--diff", archive, dest, context)?.arg("--").args(&task.include).run()?;
    let (own, is_root) = (task.file_attributes.clone().unwrap_or_default(), nix::unistd::geteuid().is_root());
    let has_option = |name: &str| task.extra_opts.iter().any(|option| option == name);
    let keeps_owners = is_root && !has_option("--no-same-owner");
    let is_newer =
        |member: &&Member| dest.join(&member.name).metadata().is_ok_and(|file| Some(file.mtime()) >= member.modified);
    let is_linked_folder = |member: &&Member| {
        let path: PathBuf = dest.join(&member.name).components().collect();
        member.name.as_os_str().as_bytes().ends_with(b"/") && path.is_symlink() && path.is_dir()
    };
    let kept = members.iter().filter(|member| (task.keep_newer() && is_newer(member)) || is_linked_folder(member));
    let kept: HashSet<&PathBuf> = kept.map(|member| &member.name).collect();
    let counts = |line: &&str| match line.rsplit(": ").next().unwrap_or_default() {
        _ if quoted(line).is_some_and(|(name, _)| kept.contains(&name)) => false,
        "Uid differs" => keeps_owners && own.owner.is_none(),
        "Gid differs" => keeps_owners && own.group.is_none(),
        "Mode differs" => own.mode.is_none() && is_root && !has_option("--no-same-permissions"),
        "Mod time differs" if has_option("--touch") || has_option("-m") => false,
        "Mod time differs" | "Size differs" | "Contents differ" | "File type differs" | "Symlink differs" => true,
        "No such file or directory" | "Not a directory" => !line.contains("\"\": "),
        other => other.starts_with("Not linked to"),
    };
    let findings = output.stdout.lines().chain(output.stderr.lines()).filter(counts);
    let named: HashSet<PathBuf> = findings.map(|line| quoted(line).map(|(name, _)| name).unwrap_or_default()).collect();
    // A finding that names no member may be about any.
    let known: HashSet<&PathBuf> = members.iter().map(|member| &member.name).collect();
    let is_unclear = named.iter().any(|name| !known.contains(name));
    for member in members {
        member.differs = is_unclear || named.contains(&member.name);
    }
    Ok(())
}

pub(super) fn extract(task: &proto::Unarchive, archive: &Path, dest: &Path, context: &Context) -> Result<Output> {
    let tar = tar(task, "--extract", archive, dest, context)?.args(task.keep_newer().then_some("--keep-newer-files"));
    // Else an archive with a folder `lib`, unpacked in `/`, takes the place of the link that every program needs.
    tar.args(["--keep-directory-symlink", "--"]).args(&task.include).check()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_any_name() {
        let line = r#"hrw-r--r-- 0/0  0 1970-01-01 00:01:01.5 "a \"b\"\n\303\251\\" link to "c -> d""#;
        let expected = Member {
            name: "a \"b\"\né\\".into(),
            is_link: false,
            same_as: Some("c -> d".into()),
            modified: Some(61),
            differs: false,
        };
        assert_eq!(member(line), Some(expected));
        assert_eq!(member(r#"lrwxrwxrwx 0/0 0 2026-01-01 00:00 "a" -> "/b""#).map(|link| link.is_link), Some(true));
        assert_eq!(member(r#"- "cut\3"#), None);
    }
}
