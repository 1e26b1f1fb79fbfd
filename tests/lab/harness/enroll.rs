//! Leaves resident agents on the lab's hosts.

use super::Lab;
use super::run::{Finished, Run};

/// Where `pki init` puts the authority, below the scratch folder.
const PKI: &str = ".local/share/hostwright/pki";

impl Lab {
    /// Enrolls all the hosts of `hosts.ini`, or else `h1`. Makes an authority if one is needed. It must succeed.
    #[track_caller]
    pub(crate) fn enroll(&self, flags: &[&str]) -> Finished {
        if !self.path(PKI).exists() && !flags.contains(&"--no-listen") && !flags.contains(&"--remove") {
            self.command(&["pki", "init"]).finish().expect(0, &[]);
        }
        self.enroller(flags).finish().expect(0, &[])
    }

    /// The command of [`Self::enroll`], not yet run.
    pub(crate) fn enroller(&self, flags: &[&str]) -> Run<'_> {
        if !self.path("hosts.ini").exists() {
            self.inventory([("h1", "")]);
        }
        self.command(&["enroll", "all", "-i", "hosts.ini"]).args(flags)
    }
}

impl Finished {
    /// Checks the exit status, and that each piece was printed.
    #[track_caller]
    pub(crate) fn expect(self, status: i32, pieces: &[&str]) -> Self {
        for piece in pieces {
            assert!(self.output.contains(piece), "this is missing:\n{piece}\nfrom:\n{}", self.output);
        }
        assert_eq!(self.status, Some(status), "{}", self.output);
        self
    }
}
