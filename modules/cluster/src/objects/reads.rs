//! `k8s_info` and `k8s_cluster_info`.

use hostwright_core_modules::driver::kinds::QueryModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::{Context, Intent};
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::definitions;
use super::readiness::Wait;
use crate::Clusters;
use crate::api::{self, Api, Pace, Part, Resource};
use crate::json::{self, text};

impl QueryModule<Clusters> for proto::K8sInfo {
    type Returns = proto::K8sInfoResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let (like, wait) = (definitions::named(&self.object)?, Wait::of(&self.waiting));
        let (version, kind) = (text(&like["apiVersion"]), text(&like["kind"]));
        let api = Api::open(&self.access, &self.login, context)?;
        let mut pace = Pace::new(wait.sleep);
        let resource = loop {
            match api.resource(version, kind, context)? {
                Some(resource) => break resource,
                None if api.is_promised(version, kind, context) && pace.again(wait.timeout, kind, context)? => {
                    api.forget_kinds()
                }
                None => {
                    report.returns.api_found = Some(false);
                    report.msg = Some(format!("the cluster serves no kind {kind} in {version}"));
                    return Ok(());
                }
            }
        };
        report.returns.api_found = Some(true);
        loop {
            let found = find(self, &api, &resource, &like, context)?;
            let unready = found.iter().find_map(|object| Some((json::title(object), wait.lack(object)?)));
            // In a preview, the task that would have made them has not.
            let awaits_any = found.is_empty() && wait.is_wanted() && context.intent == Intent::Apply;
            let awaited = unready.as_ref().map_or(kind, |(subject, _)| subject);
            if (unready.is_some() || awaits_any) && pace.again(wait.timeout, awaited, context)? {
                continue;
            }
            report.warnings.extend(found.iter().filter_map(|object| wait.warning(object)));
            report.returns.resources =
                found.iter().map(|object| json::returned(&json::without(object, &self.hidden_fields))).collect();
            match unready {
                Some((subject, lack)) => refuse!("{}", wait.timed_out(&subject, &lack)),
                None => return Ok(()),
            }
        }
    }
}

fn find(task: &proto::K8sInfo, api: &Api, resource: &Resource, like: &Value, context: &Context) -> Result<Vec<Value>> {
    let part = if task.metadata_only() { Part::Metadata } else { Part::Whole };
    if like["metadata"]["name"].is_string() {
        return Ok(Vec::from_iter(
            Some(api.get_part(&resource.path_of(like), part, context)?).filter(Value::is_object),
        ));
    }
    let query = api::selecting("label", &task.label_selectors) + &api::selecting("field", &task.field_selectors);
    api.list_parts(resource, text(&like["metadata"]["namespace"]), &query, part, context)
}

impl QueryModule<Clusters> for proto::K8sClusterInfo {
    type Returns = proto::K8sClusterInfoResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let api = Api::open(&self.access, &self.login, context)?;
        let mut apis = json!({});
        for (version, is_preferred) in api.versions(context)? {
            let kinds = api.kinds_of(&version, context);
            for one in kinds
                .inspect_err(|rejection| report.warnings.push(format!("{version}: {}", rejection.message)))
                .unwrap_or_default()
            {
                let said = &one.described;
                *json::slot(&mut apis, &[&version, one.kind()]) = json!({
                    "categories": said.categories, "name": said.name, "namespaced": said.namespaced,
                    "preferred": is_preferred, "short_names": said.short_names, "singular_name": said.singular_name,
                });
            }
        }
        let client =
            json::parse(&api.kubectl.program(context)?.args(["version", "--client", "--output=json"]).check()?.stdout)?;
        let client = text(&client["clientVersion"]["gitVersion"]).trim_start_matches('v');
        let (cluster, user) = (&api.kubectl.cluster, &api.kubectl.user);
        let connection = json!({
            "host": cluster["server"], "verify_ssl": cluster["insecure-skip-tls-verify"] != true,
            "ssl_ca_cert": cluster["certificate-authority"], "cert_file": user["client-certificate"],
            "username": user["username"], "password": null, "proxy": self.login.as_ref().and_then(|login| login.proxy.as_ref()),
        });
        let version = json!({"server": {"kubernetes": api.get("/version", context)?}, "client": client});
        let [connection, version, apis] = [connection, version, apis].map(|value| Some(json::returned(&value)));
        report.returns = proto::K8sClusterInfoResult { connection, version, apis };
        Ok(())
    }
}
