//! Software packages, their repositories and their keys.

mod alternatives;
mod apt;
mod dnf;
mod openpgp;
mod package_facts;
mod pip;
