//! The other owners of a release's objects.

use hostwright_host::effect::{Effect, summary};
use hostwright_host::failure::{Result, refuse};
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::program::Name;
use crate::api::{self, Api};
use crate::json::{self, text};
use crate::owners::{self, HELM_KEEPS, MANAGER, Owner, Tool};
use crate::shown;

/// One object of the installed manifest, of the coming one, or of both. Null is for none.
struct Member {
    path: String,
    live: Value,
    before: Value,
    after: Value,
}

pub(super) struct Members {
    api: Api,
    own: Owner,
    members: Vec<Member>,
    /// RKE2's record of the release, if it installs it.
    chart: Option<Owner>,
}

/// Helm also heeds variables of its own and the usual ones for a proxy, and both must reach the same cluster.
pub(super) fn open_as_helm(access: &Option<proto::ClusterAccess>, context: &Context) -> Result<Api> {
    let variable = |name: &str| expand::variable(name, context.environment).filter(|value| !value.is_empty());
    let mut access = access.clone().unwrap_or_default();
    for (setting, ours, helms) in [
        (&mut access.context, "K8S_AUTH_CONTEXT", "HELM_KUBECONTEXT"),
        (&mut access.host, "K8S_AUTH_HOST", "HELM_KUBEAPISERVER"),
        (&mut access.api_key, "K8S_AUTH_API_KEY", "HELM_KUBETOKEN"),
        (&mut access.ca_cert, "K8S_AUTH_SSL_CA_CERT", "HELM_KUBECAFILE"),
    ] {
        if setting.as_ref().is_none_or(String::is_empty) {
            *setting = variable(ours).or_else(|| variable(helms));
        }
    }
    let mut access = api::Access::new(&Some(access), &None, context)?;
    access.heeds_proxy_variables = true;
    Api::with(access, context)
}

impl Members {
    pub(super) fn look(
        access: &Option<proto::ClusterAccess>,
        (namespace, name): Name,
        manifests: [&str; 2],
        context: &Context,
    ) -> Result<Self> {
        let (api, mut members) = (open_as_helm(access, context)?, Vec::<Member>::new());
        for (manifest, is_coming) in manifests.into_iter().zip([false, true]) {
            for object in api::objects_in(manifest)? {
                let (path, live) = api.live(&object, namespace, context)?;
                let is_same =
                    |known: &&mut Member| !live.is_null() && known.live["metadata"]["uid"] == live["metadata"]["uid"];
                match members.iter_mut().find(|known| is_same(known) || (!path.is_empty() && known.path == path)) {
                    Some(known) if is_coming => known.after = object,
                    _ if is_coming => members.push(Member { path, live, before: Value::Null, after: object }),
                    _ => members.push(Member { path, live, before: object, after: Value::Null }),
                }
            }
        }
        let charts = match api.resource("helm.cattle.io/v1", "HelmChart", context)? {
            Some(resource) => api
                .list(&resource, "", &api::selecting("field", &[format!("metadata.name={name}")]), context)
                .unwrap_or_default(),
            None => Vec::new(),
        };
        let installs_it = |chart: &&Value| {
            chart["spec"]["targetNamespace"].as_str().unwrap_or(text(&chart["metadata"]["namespace"])) == namespace
                && chart["metadata"]["annotations"]["helmcharts.helm.cattle.io/unmanaged"].is_null()
        };
        let chart = charts.iter().find(installs_it).map(|chart| Owner {
            tool: Tool::Rke2Chart,
            name: format!("{}/{name}", text(&chart["metadata"]["namespace"])),
        });
        Ok(Self { api, own: Owner::release(namespace, name), members, chart })
    }

    fn others(&self, live: &Value) -> Vec<Owner> {
        owners::of(live).into_iter().filter(|owner| *owner != self.own).collect()
    }

    pub(super) fn has_rival(&self) -> bool {
        self.chart.is_some() || self.members.iter().any(|member| !self.others(&member.live).is_empty())
    }

    pub(super) fn has_named_rival(&self, take_over: &[String]) -> bool {
        self.members.iter().flat_map(|member| self.others(&member.live)).any(|owner| owner.is_among(take_over))
    }

    /// Refuses `operation` if the release or one of its objects has another owner, and returns the warnings.
    pub(super) fn judge(&self, operation: &str, adopts: bool, take_over: &[String]) -> Result<Vec<String>> {
        let (subject, mut seen) =
            (self.own.title(), Vec::from_iter(self.chart.iter().map(|owner| (owner.clone(), self.own.title()))));
        for member in &self.members {
            let title = json::title(&member.live);
            let is_stray = member.live.is_object() && member.before.is_null() && owners::of(&member.live).is_empty();
            if is_stray && !adopts {
                refuse!(
                    "{title} exists and belongs to no release, so {subject} cannot have it: set `take_ownership` to adopt it"
                );
            }
            seen.extend(self.others(&member.live).into_iter().map(|owner| (owner, title.clone())));
        }
        if let Some((owner, title)) = seen.iter().find(|(owner, _)| !owner.is_among(take_over)) {
            refuse!("{}", owner.refusal(title, &format!("{operation} {subject}")));
        }
        seen.sort_by_key(|(owner, _)| owner.id());
        seen.dedup_by_key(|(owner, _)| owner.id());
        Ok(seen.iter().map(|(owner, _)| owner.parting(&format!("what {subject} holds"))).collect())
    }

    /// Helm 3 uninstalls by its manifest alone, even an object that was handed over since.
    pub(super) fn refuse_to_delete_kept(&self) -> Result<()> {
        let is_kept = |object: &Value| object["metadata"]["annotations"][HELM_KEEPS] == "keep";
        match self.members.iter().find(|member| is_kept(&member.live) && !is_kept(&member.before)) {
            Some(member) => refuse!(
                "{} is marked to be kept, but uninstalling {} may delete it: first upgrade the release without it",
                json::title(&member.live),
                self.own.title()
            ),
            None => Ok(()),
        }
    }

    /// Those that the coming manifest lacks, and that Helm would delete.
    fn dropped(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.after.is_null() && member.live.is_object())
    }

    fn patch(&self, member: &Member, patch: &Value, context: &Context) -> Result<()> {
        self.api.send(
            "PATCH",
            &format!("{}?fieldManager={MANAGER}", member.path),
            Some(("merge-patch+json", patch)),
            context,
        )?;
        Ok(())
    }

    /// Before a hand-over, which deletes nothing.
    pub(super) fn keep_dropped(&self, context: &Context) -> Result<()> {
        self.dropped().try_for_each(|member| {
            self.patch(member, &json!({"metadata": {"annotations": {HELM_KEEPS: "keep"}}}), context)
        })
    }

    /// After a hand-over, removes the earlier owners' marks.
    pub(super) fn dismiss_rivals(&self, context: &Context) -> Result<()> {
        for member in self.members.iter().filter(|member| member.after.is_object() && member.live.is_object()) {
            let live = self.api.get(&member.path, context)?;
            let patch = owners::hand_over(&live, &self.others(&member.live), true);
            if patch.is_object() && live.is_object() {
                self.patch(member, &patch, context)?;
            }
        }
        Ok(())
    }

    /// One for each object that differs. In a hand-over, the starting point is what the other owner has made.
    pub(super) fn effects(&self, is_hand_over: bool) -> Vec<Effect> {
        let effect = |member: &Member| {
            let subject = json::title(&member.live);
            let of_live = || Effect::update(shown::claim(&member.live));
            if is_hand_over && member.after.is_null() {
                let note = format!("{subject} is not in the chart, and is kept");
                return member.live.is_object().then(|| of_live().shown_as_text(note));
            } else if member.before.is_null() && member.live.is_object() {
                let mut adopted = member.live.clone();
                json::merge(&mut adopted, &member.after);
                let diff = shown::diff(&member.live, &adopted);
                let is_same = diff.before == diff.after;
                return Some(of_live().shown_as(if is_same { summary(format!("{subject} is adopted")) } else { diff }));
            }
            (member.before != member.after).then(|| shown::effect(&member.before, &member.after))
        };
        self.members.iter().filter_map(effect).collect()
    }
}
