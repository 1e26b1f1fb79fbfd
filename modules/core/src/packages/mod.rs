//! Software packages, their repositories and their keys.

mod alternatives;
pub(crate) mod apt;
pub(crate) mod dnf;
mod logins;
mod openpgp;
mod package_facts;
mod pip;

pub use apt::deb_versions;

use hostwright_host::Context;
use hostwright_host::failure::Result;

const REMOVAL: crate::driver::healing::Healing =
    crate::driver::healing::Healing::Watched("the healer never removes a package");
const KEEPS_VERSIONS: &str = "the healer never removes a package or changes its version";

/// The names of the installed rpm packages, each with its `VERSION-RELEASE`.
pub fn rpm_versions(context: &Context) -> Result<Vec<(String, String)>> {
    let installed = dnf::rpm::installed("/", context)?.into_iter();
    Ok(installed.map(|package| (package.name, format!("{}-{}", package.version, package.release))).collect())
}
