//! A hash of all of a chart's files. Helm's dry run shows neither its subcharts nor, with `reuse_values`, its own values.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::checksum;
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_proto::ChecksumAlgorithm::Sha1;

use super::chart::Chart;
use super::program::{Helm, output_of};

const BLOCK: usize = 512;

pub(super) fn of(chart: &Chart, helm: &Helm, context: &Context) -> Result<String> {
    let (reference, folder) = (Path::new(&chart.reference), WorkFolder::private()?);
    if reference.is_file() {
        return of_archive(reference);
    }
    // Packing leaves out what `.helmignore` names, and opens the archives of subcharts.
    let command = match reference.is_dir() {
        true => helm.command(&["package"], context)?,
        false => chart.source_for(helm.command(&["pull"], context)?),
    };
    output_of(command.arg("--destination").arg(folder.path()).args(["--", &chart.reference]))?;
    let archive =
        fs::read_dir(folder.path()).and_then(|mut files| files.next().unwrap_or(Err(io::ErrorKind::NotFound.into())));
    of_archive(&archive.cannot("find", "the chart's archive")?.path())
}

fn of_archive(path: &Path) -> Result<String> {
    File::open(path).and_then(|file| of_tar(flate2::read::GzDecoder::new(file))).cannot("read", path)
}

/// It goes by names and contents, since times and order differ from one packing to the next.
fn of_tar(mut tar: impl Read) -> io::Result<String> {
    let (mut files, mut header) = (Vec::<String>::new(), [0; BLOCK]);
    loop {
        tar.read_exact(&mut header)?;
        if header[0] == 0 {
            files.sort();
            return Ok(checksum::of_bytes(files.concat().as_bytes(), Sha1));
        }
        let size = str::from_utf8(&header[124..136]).ok().map(|digits| digits.trim_matches(['\0', ' ']));
        let size = size.and_then(|digits| u64::from_str_radix(digits, 8).ok()).ok_or(io::ErrorKind::InvalidData)?;
        // The folder's part of the name, the rest of it, and the content with its padding.
        let mut file = [&header[345..500], &header[..100]].concat();
        tar.by_ref().take(size.next_multiple_of(BLOCK as u64)).read_to_end(&mut file)?;
        // A lock file says when the dependencies were fetched.
        let name = header[..100].split(|byte| *byte == 0).next().unwrap_or_default();
        let is_lock = name.ends_with(b"Chart.lock") || name.ends_with(b"requirements.lock");
        if matches!(header[156], b'0' | 0) && !is_lock {
            files.push(checksum::of_bytes(&file, Sha1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(members: &[(&str, &str)], time: u8) -> String {
        let mut tar = Vec::new();
        for (name, text) in members {
            let mut member = [0; 2 * BLOCK];
            member[..name.len()].copy_from_slice(name.as_bytes());
            member[124..135].copy_from_slice(format!("{:011o}", text.len()).as_bytes());
            (member[136], member[156]) = (time, b'0');
            member[BLOCK..BLOCK + text.len()].copy_from_slice(text.as_bytes());
            tar.extend(member);
        }
        tar.extend([0; BLOCK]);
        of_tar(&tar[..]).unwrap()
    }

    #[test]
    fn only_names_and_contents_count() {
        let first = hash(&[("c/a", "1"), ("c/charts/s/b", "2"), ("c/Chart.lock", "then")], b'1');
        assert_eq!(hash(&[("c/charts/s/b", "2"), ("c/a", "1"), ("c/Chart.lock", "now")], b'2'), first);
        assert_ne!(hash(&[("c/a", "1"), ("c/charts/s/b", "3")], b'1'), first);
        assert_ne!(hash(&[("c/a", "1"), ("c/charts/s/_b", "2")], b'1'), first);
        assert!(of_tar(&[b'x'; 700][..]).is_err());
    }
}
