//! The packages behind the programs that a module needs.

use hostwright_proto as proto;

use crate::Context;
use crate::failure::{Result, refuse};
use crate::host::program;
use crate::node::packages::{self, Family};
use crate::packages::{deb_versions, rpm_versions};

pub(crate) struct Need {
    pub(crate) program: &'static str,
    pub(crate) deb: &'static str,
    pub(crate) rpm: &'static str,
}

/// A program that came from elsewhere is used as it is. An installed package is named, so that a pin keeps it.
pub(crate) fn parts(
    source: Option<&proto::PackageSource>,
    name: &str,
    needs: &[Need],
    context: &Context,
) -> Result<Vec<proto::Task>> {
    let is_missing = |need: &Need| program::find(need.program, context).is_none();
    if !packages::installs(source) {
        return match needs.iter().find(|need| is_missing(need)) {
            Some(need) => refuse!("the program {} is not on this host, and install is false", need.program),
            None => Ok(Vec::new()),
        };
    }
    let is_apt = matches!(Family::of_host()?, Family::Apt { .. });
    let package = |need: &Need| if is_apt { need.deb } else { need.rpm };
    let installed =
        if is_apt { deb_versions(&Vec::from_iter(needs.iter().map(package)))? } else { rpm_versions(context)? };
    let is_named = |need: &&Need| is_missing(need) || installed.iter().any(|(name, _)| name == package(need));
    let names: Vec<&str> = needs.iter().filter(is_named).map(package).collect();
    if names.is_empty() { Ok(Vec::new()) } else { packages::from_distribution(source, name, &names, &names) }
}
