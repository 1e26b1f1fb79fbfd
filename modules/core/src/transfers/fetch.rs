//! The host's half of `fetch`: it describes a file, and reads it in pieces.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::{checksum, links};
use hostwright_host::{Context, expand};
use hostwright_ostext::from_os;
use hostwright_proto as proto;
use proto::ChecksumAlgorithm::Sha1;

use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;

const PIECE_BYTES: u64 = 4 << 20;

impl QueryModule for proto::Fetch {
    type Returns = proto::FetchResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let path = expand::path(self.src(), context.environment);
        report.returns.file = Some(from_os(&path));
        let Some(source) = links::source(&path)? else {
            refuse!("the remote file does not exist, not transferring");
        };
        if !source.path().is_file() {
            refuse!("{} is not a regular file, and only those can be fetched", path.display());
        }
        let mut file = File::open(source.path()).cannot("read", &path)?;
        let Some(offset) = self.offset else {
            report.returns.checksum = Some(checksum::of(&mut file, Sha1).cannot("read", &path)?);
            report.returns.size = Some(file.stream_position().cannot("read", &path)?);
            return Ok(());
        };
        let piece = report.returns.piece.insert(Vec::new());
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.take(PIECE_BYTES).read_to_end(piece))
            .cannot("read", &path)?;
        Ok(())
    }
}
