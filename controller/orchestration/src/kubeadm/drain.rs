//! Drains a node, as `k8s_drain` on a control plane.

use std::time::Duration;

use hostwright_engine::Intent;
use hostwright_lang::{Error, Result};
use hostwright_proto::k8s_drain::Options;
use hostwright_proto::{self as proto, task};
use serde_json::json;

use super::budgets;
use super::control::{Control, PATIENCE};
use super::journal::Journal;
use super::view::Node;

const DRAIN_SECONDS: i64 = 300;

impl Control<'_> {
    /// Refuses if a pod would be lost, or lose data, without its option.
    pub(super) async fn check_drain(&self, node: &Node, given: Option<Options>) -> Result<()> {
        self.drain(node, given, Intent::Preview).await.map(drop)
    }

    /// Evicts the pods of a node that is cordoned, or in a preview says which those would be.
    pub(super) async fn evict(&self, journal: &mut Journal<'_>, node: &Node, given: Option<Options>) -> Result<()> {
        let intent = if journal.begin(&format!("drain {}", node.name)) { Intent::Apply } else { Intent::Preview };
        journal.keep(self.drain(node, given, intent).await?);
        if journal.is_preview {
            budgets::warnings(self, &node.name).await?.into_iter().for_each(|warning| journal.warn(warning));
        }
        Ok(())
    }

    async fn drain(&self, node: &Node, given: Option<Options>, intent: Intent) -> Result<proto::Outcome> {
        let (host, server) = self.server(if intent == Intent::Apply { PATIENCE } else { Duration::ZERO }).await?;
        let given = given.unwrap_or_default();
        let drain = proto::K8sDrain {
            access: Some(proto::ClusterAccess {
                kubeconfig: Some(proto::Json { text: json!("/etc/kubernetes/admin.conf").to_string() }),
                host: Some(format!("https://{server}")),
                ..Default::default()
            }),
            name: Some(node.name.clone()),
            is_part: true,
            state: proto::k8s_drain::State::Drain.into(),
            delete_options: Some(Options {
                ignore_daemonsets: Some(true),
                wait_timeout: given.wait_timeout.or(Some(DRAIN_SECONDS)),
                wait_sleep: given.wait_sleep.or(Some(2)),
                ..given
            }),
            ..Default::default()
        };
        let _permit = match intent {
            Intent::Preview => Some(self.context.turns.questions.acquire().await),
            Intent::Apply => None,
        };
        let outcome = self
            .context
            .delegated_to(&host)
            .call(task::Module::K8sDrain(drain), intent)
            .await
            .map_err(|stop| Error::new(format!("{host}: {}", stop.cause())))?;
        if outcome.failed {
            return Err(Error::new(format!("{} cannot be drained: {}", node.name, outcome.msg())));
        }
        Ok(proto::Outcome { detail: None, ..outcome })
    }
}
