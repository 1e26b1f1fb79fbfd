//! Brings a node that has joined, and its cluster, to a task's `configuration`.
//!
//! Every host is looked at before any changes. Then each has its turn: it waits for `clearance`, tries the settings,
//! and only then has them put into the cluster's ConfigMaps. What the run has learnt of those is in `known`.

mod clearance;
mod known;

use hostwright_engine::{Intent, Stop};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{self as proto, detail, task};
pub(crate) use known::KnownSettings;

use super::add;
use super::queue::{GATHERING, Phase, Rank, Ticket};
use crate::context::ClusterContext;

/// A node, and what its task wants.
pub(super) struct Member<'a> {
    pub(super) node_name: &'a str,
    pub(super) ca_hash: &'a str,
    /// A control plane that answers.
    pub(super) through: &'a Name,
    pub(super) is_control_plane: bool,
    /// It is the control plane that would make the cluster.
    pub(super) is_first: bool,
    pub(super) registration: Option<&'a proto::KubeadmRegistration>,
    /// The names that the task puts into the API's certificate by itself.
    pub(super) cert_sans: &'a [String],
    pub(super) batch: usize,
}

/// What a turn would do.
struct Rehearsal {
    config_maps: proto::Outcome,
    settings: proto::KubeadmSettings,
    components: proto::Outcome,
    planned: proto::KubeadmComponentsResult,
}

impl Rehearsal {
    fn has_work(&self) -> bool {
        self.config_maps.changed || self.components.changed || self.planned.has_record_to_write
    }

    fn into_outcome(mut self) -> proto::Outcome {
        add(&mut self.components, self.config_maps);
        self.components
    }
}

/// A host's place in the queue. It is taken as the task begins, so that no host restarts anything while another joins.
pub(super) struct Place(Ticket);

impl Place {
    pub(super) fn take(context: &ClusterContext<'_>) -> Self {
        // One queue for the run, so that a later play's workers stop too.
        let mut ticket = context.turns.queues.enter("the change of settings", "", context.target());
        ticket.is_at_stake = false;
        Self(ticket)
    }

    pub(super) async fn converge(
        mut self,
        context: &ClusterContext<'_>,
        member: &Member<'_>,
    ) -> Result<proto::Outcome, Stop> {
        self.0.is_at_stake = true;
        let outcome = match self.take_turn(context, member).await {
            Err(Stop::Failed(error)) => failure(&error),
            outcome => outcome?,
        };
        self.0.is_at_stake = outcome.failed;
        Ok(outcome)
    }

    async fn take_turn(&self, context: &ClusterContext<'_>, member: &Member<'_>) -> Result<proto::Outcome, Stop> {
        let rehearsal = rehearse(context, member).await?;
        if !rehearsal.has_work() {
            return Ok(rehearsal.into_outcome());
        }
        let is_preview = context.is_preview()?;
        if let Some(unmet) = unmet(&rehearsal.components).filter(|_| !is_preview) {
            return Err(Error::new(unmet).into());
        }
        // A worker goes alone while the cluster's own settings change.
        let phase = if member.is_control_plane { Phase::StaticPods } else { Phase::Worker };
        let position = context.position_in_play(context.host()).unwrap_or(usize::MAX);
        tokio::time::sleep(GATHERING).await;
        self.0.turn(Rank { phase, is_fresh: !rehearsal.config_maps.changed, position }, member.batch).await?;
        // A host that has only now begun its task may want to join, or to renew its certificates.
        let ticket = (member.is_control_plane && !is_preview).then(|| context.turns.queue(0, context.target()));
        let _turn = match &ticket {
            Some(ticket) => Some(ticket.turn().await),
            None => None,
        };

        // An earlier host may have changed the ConfigMaps.
        let mut rehearsal = rehearse(context, member).await?;
        let behind = clearance::wait(context, member, &rehearsal.planned.restarted).await?;
        if rehearsal.config_maps.changed && !rehearsal.planned.restarted.is_empty() && !behind.is_empty() {
            let behind = behind.join(", ");
            rehearsal
                .config_maps
                .warnings
                .push(format!("{behind} and any workers get the new settings from a run that includes them"));
        }
        if is_preview {
            context.turns.settings.lock().await.foresee(member.ca_hash, &rehearsal.settings);
            return Ok(rehearsal.into_outcome());
        }
        carry_out(context, member, rehearsal).await
    }
}

/// As an outcome, it keeps what the task has changed before.
fn failure(error: &Error) -> proto::Outcome {
    let hint = error.help().map(|hint| format!(": {hint}")).unwrap_or_default();
    proto::Outcome { failed: true, msg: Some(format!("{}{hint}", error.message())), ..Default::default() }
}

/// A preview does not fail for what an earlier task might make.
fn unmet(preview: &proto::Outcome) -> Option<String> {
    Some(preview.outlook.as_ref()?.needs.first()?.msg.clone())
}

fn config_maps(member: &Member) -> proto::KubeadmConfigMaps {
    let configuration = member.registration.and_then(|given| given.configuration.clone());
    proto::KubeadmConfigMaps { configuration, foreseen: None, cert_sans: member.cert_sans.to_vec() }
}

fn components(member: &Member, settings: &proto::KubeadmSettings) -> task::Module {
    task::Module::KubeadmComponents(proto::KubeadmComponents {
        registration: member.registration.cloned(),
        settings: Some(settings.clone()),
        is_first: member.is_first,
        only_takes_back: false,
    })
}

async fn rehearse(context: &ClusterContext<'_>, member: &Member<'_>) -> Result<Rehearsal, Stop> {
    let mut config_maps = known::preview(context, member, config_maps(member)).await;
    let found = match config_maps.detail.take().and_then(|detail| detail.module) {
        Some(detail::Module::KubeadmConfigMaps(found)) if !config_maps.failed => found,
        _ => return Err(Error::new(config_maps.msg()).into()),
    };
    if !member.is_control_plane && !found.for_control_planes.is_empty() {
        let error = Error::new(format!("a worker cannot try out {}", found.for_control_planes.join(", ")));
        return Err(error.hint("run kubeadm_init with this configuration on the control planes first").into());
    }
    context.turns.settings.lock().await.agree(context, member.ca_hash, found.given)?;

    let settings = found.settings.unwrap_or_default();
    let is_followed = settings.documents.values().any(|document| !document.followed.is_empty());
    let is_given =
        member.registration.is_some_and(|own| own.configuration.is_some() || own.advertise_address.is_some());
    if !is_followed && !is_given {
        return Ok(Rehearsal { config_maps, settings, components: Default::default(), planned: Default::default() });
    }
    let mut components = context.call(components(member, &settings), Intent::Preview).await?;
    match components.detail.take().and_then(|detail| detail.module) {
        Some(detail::Module::KubeadmComponents(planned)) if !components.failed => {
            Ok(Rehearsal { config_maps, settings, components, planned })
        }
        _ => Err(Error::new(components.msg()).into()),
    }
}

async fn carry_out(
    context: &ClusterContext<'_>,
    member: &Member<'_>,
    rehearsal: Rehearsal,
) -> Result<proto::Outcome, Stop> {
    let restarted = &rehearsal.planned.restarted;
    if !restarted.is_empty() && !context.no_log() {
        context
            .show_output(&proto::Output { data: format!("restart {}\n", restarted.join(", ")).into(), stderr: true });
    }
    let mut outcome = rehearsal.components;
    if outcome.changed || rehearsal.planned.has_record_to_write {
        outcome = context.call(components(member, &rehearsal.settings), Intent::Apply).await?;
    }
    if !outcome.failed && rehearsal.config_maps.changed {
        let request = task::Module::KubeadmConfigMaps(config_maps(member));
        let stored = context.call_on(member.through, request, Intent::Apply).await;
        add(&mut outcome, proto::Outcome { warnings: rehearsal.config_maps.warnings, ..stored });
    } else if !outcome.failed {
        add(&mut outcome, rehearsal.config_maps);
    }
    Ok(proto::Outcome { detail: None, ..outcome })
}

/// Puts back the files of a change that was cut short. It comes first, since the host's API server may be down for it.
pub(super) async fn take_back(
    context: &ClusterContext<'_>,
    own: &proto::KubeadmSurveyResult,
) -> Result<proto::Outcome, Stop> {
    if !own.has_unfinished_trial {
        return Ok(proto::Outcome::default());
    }
    let request = proto::KubeadmComponents { only_takes_back: true, ..Default::default() };
    let mut outcome = context.call(task::Module::KubeadmComponents(request), Intent::Apply).await?;
    if outcome.changed && context.is_preview()? {
        add(&mut outcome, super::foreseen("the rest of this task has no preview until those files are back".into()));
    }
    Ok(proto::Outcome { detail: None, ..outcome })
}
