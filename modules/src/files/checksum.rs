//! Hashes of files, read in pieces.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hostwright_proto::ChecksumAlgorithm as Algorithm;
use ring::digest;

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// In hexadecimal.
pub(crate) fn of_file(path: &Path, algorithm: Algorithm) -> io::Result<String> {
    use sha2::Digest as _;
    let mut context = digest::Context::new(match algorithm {
        Algorithm::Unspecified | Algorithm::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        Algorithm::Sha256 => &digest::SHA256,
        Algorithm::Sha384 => &digest::SHA384,
        Algorithm::Sha512 => &digest::SHA512,
        Algorithm::Md5 => return Ok(hex(&fed(md5::Md5::new(), path, |hash, piece| hash.update(piece))?.finalize())),
        Algorithm::Sha224 => {
            return Ok(hex(&fed(sha2::Sha224::new(), path, |hash, piece| hash.update(piece))?.finalize()));
        }
    });
    context = fed(context, path, digest::Context::update)?;
    Ok(hex(context.finish().as_ref()))
}

fn fed<H>(mut hash: H, path: &Path, update: fn(&mut H, &[u8])) -> io::Result<H> {
    let mut file = File::open(path)?;
    let mut buffer = vec![0; 64 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash),
            length => update(&mut hash, &buffer[..length]),
        }
    }
}
