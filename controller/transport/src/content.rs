//! Bytes that a task offers its host by hash.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use bytes::Bytes;
use hostwright_proto::Blob;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

#[derive(Clone)]
pub enum Content {
    Memory(Bytes),
    File(PathBuf),
}

impl Content {
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Self::File(path) => Box::new(File::open(path)?),
        })
    }

    /// Zero for a file that has gone, whose transfer will say so.
    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(path) => path.metadata().map_or(0, |file| file.len()),
        }
    }

    pub fn blob(&self) -> io::Result<Blob> {
        let (mut sha256, mut sha1) = (Context::new(&SHA256), Context::new(&SHA1_FOR_LEGACY_USE_ONLY));
        let size = self.each_chunk(|chunk| {
            sha256.update(chunk);
            sha1.update(chunk);
        })?;
        Ok(Blob { sha256: sha256.finish().as_ref().to_vec(), size, sha1: hex::encode(sha1.finish()) })
    }

    /// Reads it all, and returns its size.
    pub(super) fn each_chunk(&self, mut visit: impl FnMut(&[u8])) -> io::Result<u64> {
        let (mut reader, mut buffer, mut size) = (self.open()?, vec![0; 64 * 1024], 0);
        while let count @ 1.. = reader.read(&mut buffer)? {
            visit(&buffer[..count]);
            size += count as u64;
        }
        Ok(size)
    }
}
