//! `hostwright.node.nftables`. Its `rules` part replaces the tables that the ruleset's `script` names, on trial.

mod elements;
mod rules;
mod script;

use hostwright_core_modules::driver::recipe::Recipe;
use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_proto as proto;
use proto::detail::Module as Detail;

use super::packages::{self, Need};
use super::trial;
use crate::Nodes;

const NFT: Need = Need { program: "nft", deb: "nftables", rpm: "nftables" };
const UNIT: &str = "nftables.service";

impl Recipe<Nodes> for proto::Nftables {
    type Returns = proto::NftablesResult;

    fn parts(&self, context: &Context) -> Result<Vec<proto::Task>> {
        trial::check_window(self.undo_after())?;
        let ruleset = self.ruleset().trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().to_owned() + "\n";
        script::check(&ruleset)?;
        let mut parts = packages::for_programs(self.source.as_ref(), "nftables", &[NFT], context)?;
        let (trial, undo_after) = (self.trial.clone(), self.trial.as_ref().map_or(0, |_| self.undo_after()));
        parts.push(proto::NftablesRules { ruleset, trial, undo_after }.into_task());
        // It is not started: stopping it later would flush every table, other programs' too.
        parts.push(proto::Systemd { name: Some(UNIT.into()), enabled: Some(true), ..Default::default() }.into_task());
        Ok(parts)
    }

    fn returns(&self, details: Vec<Detail>, _: &Context) -> Self::Returns {
        let of_rules = |detail| if let Detail::NftablesRules(returns) = detail { Some(returns) } else { None };
        details.into_iter().find_map(of_rules).unwrap_or_default()
    }
}
