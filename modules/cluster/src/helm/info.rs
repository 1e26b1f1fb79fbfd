//! `helm_info`.

use hostwright_core_modules::driver::kinds::QueryModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;

use super::program::{EVERY_STATE, Helm};
use crate::{Clusters, json};

impl QueryModule<Clusters> for proto::HelmInfo {
    type Returns = proto::HelmResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let mut flags = Vec::new();
        for state in &self.release_state {
            match EVERY_STATE.iter().find(|flag| flag.strip_prefix("--") == Some(state)) {
                Some(flag) => flags.push(*flag),
                None if state == "all" => flags.extend(EVERY_STATE),
                None => {
                    refuse!("{state:?} is not a release's state: use all, {}", EVERY_STATE.join(", ").replace("--", ""))
                }
            }
        }
        let (helm, name) =
            (Helm::find(&self.binary_path, &self.access, context)?, (self.release_namespace(), self.release_name()));
        let mut status = helm.status(
            name,
            if flags.is_empty() { &EVERY_STATE[..2] } else { &flags },
            self.get_all_values(),
            context,
        )?;
        if status.is_object() {
            // The controller turns the YAML of the first two into lists.
            for part in ["manifest", "hooks", "notes"] {
                status[part] = helm.ask(name, &["get", part], context)?.into();
            }
            report.returns.status = Some(json::returned(&status));
        }
        Ok(())
    }
}
