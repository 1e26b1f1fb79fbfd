//! Why a task failed, in words for the playbook's author.

use std::io;
use std::path::Path;

use hostwright_proto as proto;

use crate::claim::{self, Claim};
use crate::program::Output;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub msg: String,
    /// The cause is something that an earlier task might have made, had this not been a preview.
    pub missing: bool,
    /// What is missing, if a claim can name it.
    pub need: Option<Box<Claim>>,
    /// What a program said, if its failure is the cause.
    pub output: Option<Box<Output>>,
}

impl Failure {
    pub fn of_program(msg: String, output: Output) -> Self {
        Self { output: Some(Box::new(output)), ..msg.into() }
    }

    /// For want of something that no claim can name. A preview takes any earlier change to be a possible remedy.
    pub fn missing(msg: String) -> Self {
        Self { missing: true, ..msg.into() }
    }

    /// For want of one thing. A preview goes on only if an earlier task could make that.
    pub fn lacks(need: Claim, msg: String) -> Self {
        Self { need: Some(need.into()), ..Self::missing(msg) }
    }

    pub fn lacks_folder(path: impl AsRef<Path>, msg: String) -> Self {
        Self::lacks(claim::node(path), msg)
    }

    /// Anything at the path would do.
    pub fn lacks_file(path: impl AsRef<Path>, msg: String) -> Self {
        Self::lacks(claim::file(path), msg)
    }

    pub fn lacks_program(name: &str, msg: String) -> Self {
        Self::lacks(claim::resource(claim::PROGRAM, name), msg)
    }

    pub fn to_need(&self) -> proto::Need {
        let claim = self.need.as_deref().map(|claim| proto::Claim { kind: Some(claim.clone()) });
        proto::Need { claim, msg: self.msg.clone() }
    }
}

impl From<String> for Failure {
    fn from(msg: String) -> Self {
        Self { msg, missing: false, need: None, output: None }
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
            match error.kind() {
                io::ErrorKind::NotFound if path.as_ref().is_absolute() => Failure::lacks_file(path, msg),
                io::ErrorKind::NotFound => Failure::missing(msg),
                _ => msg.into(),
            }
        })
    }
}
