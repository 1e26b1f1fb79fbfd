//! Why a task failed, in words for the playbook's author.

use std::io;
use std::path::Path;

use crate::program::Output;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    pub msg: String,
    /// The cause is something that an earlier task might have made, had this not been a preview.
    pub missing: bool,
    /// What a program said, if its failure is the cause.
    pub output: Option<Box<Output>>,
}

impl Failure {
    pub fn of_program(msg: String, output: Output) -> Self {
        Self { output: Some(Box::new(output)), ..msg.into() }
    }

    pub fn missing(msg: String) -> Self {
        Self { missing: true, ..msg.into() }
    }
}

impl From<String> for Failure {
    fn from(msg: String) -> Self {
        Self { msg, missing: false, output: None }
    }
}

impl From<&str> for Failure {
    fn from(msg: &str) -> Self {
        msg.to_owned().into()
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure.msg)
    }
}

impl From<hostwright_pyregex::Error> for Failure {
    fn from(error: hostwright_pyregex::Error) -> Self {
        error.to_string().into()
    }
}

/// Returns a [`Failure`] with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { return Err(format!($($message)*).into()) };
}
pub use refuse;

pub trait Attempt<T> {
    /// Words an error as "cannot VERB PATH: CAUSE".
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Attempt<T> for std::result::Result<T, E> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let error: io::Error = error.into();
            let msg = format!("cannot {verb} {}: {error}", path.as_ref().display());
            Failure { missing: error.kind() == io::ErrorKind::NotFound, ..msg.into() }
        })
    }
}
