//! Modules that bring files to the host or take them away: over HTTP, Git and rsync, and to the controller.

mod fetch;
mod get_url;
mod git;
mod synchronize;
#[cfg(test)]
mod tests;
mod uri;
