//! Whether two files hold the same bytes. Reading both is quicker than hashing either, and ends at the first difference.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::failure::{Attempt, Result};

const BUFFER_BYTES: usize = 64 << 10;

pub fn same_content(one: &Path, other: &Path) -> Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(BUFFER_BYTES, file)).cannot("read", path);
    let (mut first, mut second) = (open(one)?, open(other)?);
    loop {
        let (own, theirs) = (first.fill_buf().cannot("read", one)?, second.fill_buf().cannot("read", other)?);
        let length = own.len().min(theirs.len());
        if length == 0 {
            return Ok(own.len() == theirs.len());
        }
        if own[..length] != theirs[..length] {
            return Ok(false);
        }
        first.consume(length);
        second.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_and_the_length_count() {
        let folder = tempfile::tempdir().unwrap();
        let (one, other) = (folder.path().join("one"), folder.path().join("other"));
        let long = vec![7; 2 * BUFFER_BYTES];
        let contents = [Vec::new(), vec![7], long.clone(), [&long[..], &[7]].concat(), [&long[1..], &[8]].concat()];
        for own in &contents {
            for theirs in &contents {
                std::fs::write(&one, own).unwrap();
                std::fs::write(&other, theirs).unwrap();
                assert_eq!(same_content(&one, &other).unwrap(), own == theirs);
            }
        }
    }
}
