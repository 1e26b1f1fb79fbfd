//! Zip archives. They are listed, compared and written here, and unpacked by `unzip`, whose options playbooks pass.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::node::{Kind, Node};
use hostwright_host::program::{Output, Program};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipArchive, ZipWriter};

use super::Member;

/// The members, and whether unpacking them would change something.
pub(super) fn survey(task: &proto::Unarchive, archive: &Path, dest: &Path) -> Result<Vec<Member>> {
    let mut archive = File::open(archive).and_then(|file| Ok(ZipArchive::new(file)?)).cannot("read", task.src())?;
    let has_option = |letter| task.extra_opts.iter().any(|option| option.starts_with('-') && option.contains(letter));
    let sets_mode = task.file_attributes.as_ref().is_some_and(|own| own.mode.is_some());
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).cannot("read", task.src())?;
        let name = hostwright_ostext::from_bytes(entry.name_raw()).into_owned();
        let matches = |patterns: &[String]| patterns.iter().any(|pattern| fnmatch(pattern, &name));
        if matches(&task.exclude)
            || !(task.include.is_empty() || matches(&task.include))
            || (has_option('j') && entry.is_dir())
        {
            continue;
        }
        let name = hostwright_ostext::to_path(if has_option('j') {
            name.rsplit('/').next().unwrap_or_default()
        } else {
            &name
        });
        let path = dest.join(name.strip_prefix("/").unwrap_or(&name));
        let differs = match Node::at(&path)? {
            None => true,
            Some(_) if entry.is_dir() => !path.is_dir(),
            Some(node) if entry.is_symlink() => {
                node.target.is_none_or(|target| crc(target.as_os_str().as_encoded_bytes()).ok() != Some(entry.crc32()))
            }
            Some(node) if task.keep_newer() && dos_time(&node) >= entry.last_modified() => false,
            Some(node) => {
                let is_executable = |mode: u32| mode & 0o100 != 0;
                (node.kind, node.size) != (Kind::File, entry.size())
                    || entry
                        .unix_mode()
                        .is_some_and(|mode| !sets_mode && is_executable(mode) != is_executable(node.mode))
                    || File::open(&path).and_then(crc).cannot("read", &path)? != entry.crc32()
            }
        };
        members.push(Member { name, is_link: entry.is_symlink(), differs, ..Member::default() });
    }
    Ok(members)
}

fn crc(content: impl io::Read) -> io::Result<u32> {
    let mut reader = flate2::CrcReader::new(content);
    io::copy(&mut reader, &mut io::sink())?;
    Ok(reader.crc().sum())
}

fn dos_time(node: &Node) -> Option<DateTime> {
    let time = jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::from_second(node.modified.0).ok()?);
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::cast_unsigned);
    DateTime::from_date_and_time(time.year().try_into().ok()?, month, day, hour, minute, second).ok()
}

pub(super) fn extract(task: &proto::Unarchive, archive: &Path, dest: &Path, context: &Context) -> Result<Output> {
    let unzip =
        Program::tool("unzip", context)?.env("UNZIP", "").args(["-o", "-q"]).args(task.keep_newer().then_some("-u"));
    let excluded =
        (!task.exclude.is_empty()).then_some("-x").into_iter().chain(task.exclude.iter().map(String::as_str));
    let output =
        unzip.args(&task.extra_opts).arg("-d").arg(dest).arg(archive).args(&task.include).args(excluded).run()?;
    // 1 is for warnings, such as a pattern that excludes nothing.
    if !(0..=1).contains(&output.rc) {
        refuse!("failed to unpack {} to {}: {}", task.src(), dest.display(), output.complaint());
    }
    Ok(output)
}

/// Each item is a path, its name in the archive, and what it is.
pub(super) fn write(items: &[(PathBuf, PathBuf, Node)], into: &mut dyn Write) -> io::Result<()> {
    let mut archive = ZipWriter::new_stream(into);
    for (path, name, node) in items {
        let options = SimpleFileOptions::default().unix_permissions(node.mode).large_file(node.size >= u32::MAX.into());
        let (options, name) = (options.last_modified_time(dos_time(node).unwrap_or_default()), as_text(name)?);
        match (&node.target, node.kind) {
            (Some(target), _) => archive.add_symlink(name, as_text(target)?, options)?,
            (_, Kind::Folder) => archive.add_directory(name, options)?,
            (_, Kind::File) => {
                archive.start_file(name, options)?;
                io::copy(&mut File::open(path)?, &mut archive)?;
            }
            _ => return Err(io::Error::other(format!("{} is a device, a pipe or a socket", path.display()))),
        }
    }
    archive.finish().map(drop).map_err(Into::into)
}

fn as_text(name: &Path) -> io::Result<&str> {
    let refusal =
        || format!("a zip holds only UTF-8 names, and {} is none: use a tar format", hostwright_ostext::from_os(name));
    name.to_str().ok_or_else(|| io::Error::other(refusal()))
}
