//! Hashes of files and streams.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use hostwright_proto::ChecksumAlgorithm as Algorithm;
use ring::digest;

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `sha256`, in any case.
pub fn named(name: &str) -> Option<Algorithm> {
    let found = Algorithm::from_str_name(&format!("CHECKSUM_ALGORITHM_{}", name.to_ascii_uppercase()));
    found.filter(|algorithm| *algorithm != Algorithm::Unspecified)
}

pub fn of_file(path: &Path, algorithm: Algorithm) -> io::Result<String> {
    of(File::open(path)?, algorithm)
}

pub fn of_bytes(bytes: &[u8], algorithm: Algorithm) -> String {
    of(bytes, algorithm).unwrap_or_default()
}

pub fn of(source: impl Read, algorithm: Algorithm) -> io::Result<String> {
    use sha2::Digest as _;
    let mut context = digest::Context::new(match algorithm {
        Algorithm::Sha256 => &digest::SHA256,
        Algorithm::Sha384 => &digest::SHA384,
        Algorithm::Sha512 => &digest::SHA512,
        Algorithm::Md5 => return Ok(hex(&fed(md5::Md5::new(), source, |hash, piece| hash.update(piece))?.finalize())),
        Algorithm::Unspecified | Algorithm::Sha1 => {
            return Ok(hex(&fed(sha1::Sha1::new(), source, |hash, piece| hash.update(piece))?.finalize()));
        }
        Algorithm::Sha224 => {
            return Ok(hex(&fed(sha2::Sha224::new(), source, |hash, piece| hash.update(piece))?.finalize()));
        }
    });
    context = fed(context, source, digest::Context::update)?;
    Ok(hex(context.finish().as_ref()))
}

/// Copies all of it, and returns its SHA-256.
pub fn copy_hashing(from: &mut dyn Read, into: &mut dyn Write) -> io::Result<Vec<u8>> {
    let (mut hash, mut buffer) = (digest::Context::new(&digest::SHA256), vec![0; 64 << 10]);
    while let length @ 1.. = from.read(&mut buffer)? {
        hash.update(&buffer[..length]);
        into.write_all(&buffer[..length])?;
    }
    Ok(hash.finish().as_ref().into())
}

pub fn fed<H>(mut hash: H, mut source: impl Read, update: fn(&mut H, &[u8])) -> io::Result<H> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(hash),
            length => update(&mut hash, &buffer[..length]),
        }
    }
}
