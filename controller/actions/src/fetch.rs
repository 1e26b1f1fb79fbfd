//! `fetch`: reads a host's file piece by piece into a place that the host cannot choose. And `slurp`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostwright_catalog::Bound;
use hostwright_common::paths;
use hostwright_engine::{Connection, Context, Performed, Request, Status, Stop, TaskResult};
use hostwright_host::files::draft::Draft;
use hostwright_lang::{AnsibleVersion, Error, Result, Value};
use hostwright_ostext::{from_bytes, from_os, to_path};
use hostwright_proto::{self as proto, FetchResult, detail, request, task};
use hostwright_transport::Offer;
use md5::{Digest, Md5};
use ring::digest::{self, SHA1_FOR_LEGACY_USE_ONLY};

/// The content comes in base64, which must not show a secret either.
pub(crate) async fn slurp(context: &Context<'_>, bound: &Bound) -> Performed {
    let given: proto::Slurp = bound.typed()?;
    let is_armored = given.armor();
    // The host has no use for `armor`, and an older agent would refuse it.
    let task = proto::Task { module: Some(task::Module::Slurp(proto::Slurp { armor: None, ..given })) };
    let (mut result, screen) = (context.run(Request::plain(task)).await?, context.screen());
    let Some(encoded) = result.values.get("content").and_then(Value::as_str) else { return Ok(result) };
    let Ok(content) = BASE64_STANDARD.decode(encoded) else { return Ok(result) };
    if !is_armored {
        result.values.extend([("content", &*from_bytes(&content)), ("encoding", "utf-8")]);
    } else if screen.has_secret(&content) {
        screen.hide_decrypted(encoded);
    }
    Ok(result)
}

pub(crate) async fn fetch(context: &Context<'_>, bound: &Bound) -> Performed {
    let (fetch, connection) = (bound.typed::<proto::Fetch>()?, Connection::of(context)?);
    if context.is_preview()? {
        return Ok(TaskResult { status: Status::Declined, ..TaskResult::of([("msg", "check mode does not fetch")]) });
    }
    let ask = async |offset| {
        let task = proto::Task { module: Some(task::Module::Fetch(proto::Fetch { offset, ..fetch.clone() })) };
        let request = request::Kind::Run(context.request(task)?);
        let outcome = context.send(&connection, request, &Offer::new()).await?.into_outcome()?;
        Ok::<_, Stop>(match outcome.detail.and_then(|detail| detail.module) {
            Some(detail::Module::Fetch(found)) if !outcome.failed => Ok(found),
            Some(detail::Module::Fetch(found)) => Err((outcome.msg, Some(found))),
            _ => Err((outcome.msg, None)),
        })
    };
    let about = match ask(None).await? {
        Ok(about) => about,
        Err((msg, Some(_))) if !fetch.fail_on_missing() => {
            let msg = format!("{}, ignored", msg.unwrap_or_default());
            return Ok(TaskResult::of([("msg", msg), ("file", fetch.src().into())]));
        }
        Err((msg, _)) => return Ok(TaskResult::failure(msg.unwrap_or_default())),
    };

    let dest = destination(&fetch, &about, &context.play().folder, context.host())?;
    let cannot = |error: io::Error| Error::new(format!("cannot write {}: {error}", dest.display()));
    let result = |changed, (md5, sha1): (String, String)| {
        let values = [("file", about.file().into()), ("dest", from_os(&dest)), ("md5sum", md5), ("checksum", sha1)];
        TaskResult { changed, ..TaskResult::of(values) }
    };
    let fetched = || hashes(&dest).ok().filter(|(_, sha1)| sha1 == about.checksum());
    if let Some(hashes) = fetched() {
        return Ok(result(false, hashes));
    }
    // As in Ansible, a link at the destination is written through.
    let real = dest.canonicalize().unwrap_or_else(|_| dest.clone());
    let mode = real.metadata().map_or(0o666, |old| old.permissions().mode());
    let mut draft =
        fs::create_dir_all(paths::folder_of(&real)).and_then(|()| Draft::of(&real, mode)).map_err(cannot)?;
    let mut offset = 0;
    while offset < about.size() {
        let piece =
            ask(Some(offset)).await?.map_err(|(msg, _)| Error::new(msg.unwrap_or_default()))?.piece.unwrap_or_default();
        // A log may grow meanwhile. What it held at first is what the checksum is of.
        let piece = &piece[..piece.len().min((about.size() - offset).try_into().unwrap_or(usize::MAX))];
        draft.file().write_all(piece).map_err(cannot)?;
        offset = if piece.is_empty() { about.size() } else { offset + piece.len() as u64 };
    }
    let hashes = hashes(&draft.path()).map_err(cannot)?;
    if fetch.validate_checksum() && hashes.1 != about.checksum() {
        return Ok(TaskResult::failure("checksum mismatch: the file changed while it was read"));
    }
    // Another host may have brought the same file meanwhile.
    static REPLACING: Mutex<()> = Mutex::new(());
    let _alone = REPLACING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(hashes) = fetched() {
        return Ok(result(false, hashes));
    }
    draft.replace().map_err(cannot)?;
    let mut result = result(true, hashes);
    if context.version() < AnsibleVersion::V2_22 {
        result.values.remove("file");
    }
    result.values.extend([("remote_checksum", about.checksum().into()), ("remote_md5sum", Value::Null)]);
    Ok(result)
}

/// The host says what `~` or a variable in `src` stands for, and `src` itself may come from it.
fn destination(fetch: &proto::Fetch, about: &FetchResult, top: &Path, host: &str) -> Result<PathBuf> {
    let dest = paths::absolute(&top.join(paths::expand(fetch.dest())));
    let below = match fetch.flat() {
        true if fetch.dest().ends_with('/') => PathBuf::from(to_path(fetch.src()).file_name().unwrap_or("..".as_ref())),
        true if dest.is_dir() => return Err(Error::new("dest is a folder: end it with / to fetch into it")),
        true => return Ok(dest),
        false if fetch.src().starts_with('~') => Path::new(host).join(to_path(about.file().trim_start_matches('/'))),
        false => Path::new(host).join(to_path(fetch.src().trim_start_matches('/'))),
    };
    match below.components().all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(dest.join(below).components().collect()),
        false => Err(Error::new(format!("{} would be written outside {}", below.display(), dest.display()))),
    }
}

/// MD5 and SHA-1.
fn hashes(path: &Path) -> io::Result<(String, String)> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 64 << 10]);
    let (mut md5, mut sha1) = (Md5::new(), digest::Context::new(&SHA1_FOR_LEGACY_USE_ONLY));
    while let length @ 1.. = file.read(&mut buffer)? {
        md5.update(&buffer[..length]);
        sha1.update(&buffer[..length]);
    }
    Ok((hex::encode(md5.finalize()), hex::encode(sha1.finish())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_cannot_choose_the_place() {
        for (src, said, dest, flat, expected) in [
            ("/etc/a", "/../../x", "out", false, Some("/top/out/h/etc/a")),
            ("~/a", "/home/me/a", "/out", false, Some("/out/h/home/me/a")),
            ("~/a", "/../../a", "out", false, None),
            ("/etc/../../other/a", "", "out", false, None),
            ("/etc/a", "/x", "out/", true, Some("/top/out/a")),
            ("/etc/..", "/x", "out/", true, None),
            ("/etc/a", "/x", "../b", true, Some("/b")),
        ] {
            let fetch =
                proto::Fetch { src: Some(src.into()), dest: Some(dest.into()), flat: Some(flat), ..Default::default() };
            let about = FetchResult { file: Some(said.into()), ..Default::default() };
            assert_eq!(destination(&fetch, &about, "/top".as_ref(), "h").ok(), expected.map(PathBuf::from), "{src}");
        }
    }
}
