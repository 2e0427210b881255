//! The ways from the API server to the webhook: registrations, caBundles, Services and their endpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use crdhook_core::{Role, Webhook};
use crdhook_schema::Crd;
use serde_json::Value;

use super::Findings;
use crate::cluster::api::{items, text};
use crate::cluster::endpoint::destination;
use crate::cluster::owners::Owners;
use crate::cluster::release::Release;
use crate::cluster::{Api, ClusterError, ObjectName, definition, endpoint, hooks};

pub(super) const EXPIRY_WARNING: Duration = Duration::from_hours(30 * 24);
const RESTART: &str = "a running webhook repairs this by itself: start or restart it, and read its log";

const THE_CRD: &str = "the CRD";

/// A `clientConfig`, and the name of what holds it.
type Route = (String, Value);

/// Returns the admission hooks that are registered for the CRD.
pub(super) async fn check(api: &Api, live: &Crd, release: &Release, findings: &mut Findings) -> Vec<Value> {
    let mut routes = Vec::from_iter(conversion(live, &release.webhook, findings));
    let hooks = admission(api, release, findings).await;
    let hooks = hooks.inspect_err(|error| findings.unchecked("admission", error)).unwrap_or_default();
    routes.extend(hooks.iter().map(|(holder, hook)| (holder.clone(), hook["clientConfig"].clone())));
    check_owners(api, &routes, findings).await;
    check_bundles(&routes, Utc::now(), findings);
    for (service, port) in BTreeSet::from_iter(routes.iter().filter_map(|(_, config)| endpoint::service_of(config))) {
        if let Err(error) = check_service(api, &service, port, findings).await {
            findings.unchecked("service", &error);
        }
    }
    hooks.into_iter().map(|(_, hook)| hook).collect()
}

fn conversion(live: &Crd, webhook: &Webhook, findings: &mut Findings) -> Option<Route> {
    let config = live.manifest.pointer(definition::CONVERSION_CONFIG);
    match config {
        Some(config) => findings.ok("conversion", format!("calls {}", destination(config))),
        None if webhook.converts() && live.versions.len() > 1 => findings.fault(
            "conversion",
            "calls no webhook, so a write through another version loses fields or is refused",
            format!("{RESTART}; if someone else installs the CRD, apply what `crd --service` prints"),
        ),
        None => findings.ok("conversion", "is not needed"),
    }
    config.map(|config| (THE_CRD.to_owned(), config.clone()))
}

/// Each registered hook, with the name of what holds it.
async fn admission(
    api: &Api,
    release: &Release,
    findings: &mut Findings,
) -> Result<Vec<(String, Value)>, ClusterError> {
    let (mut all, mut missing) = (Vec::new(), Vec::new());
    let is_live =
        |name: &Value| release.live.as_ref().is_none_or(|live| definition::version(live, text(name)).is_some());
    let wanted = release.hooks();
    for role in [Role::Validate, Role::Mutate] {
        let configurations = api.get(&hooks::collection(role)).await?;
        let mut registered = Vec::new();
        for configuration in items(&configurations["items"]) {
            let holder = format!("{} {}", hooks::kind(role), text(&configuration["metadata"]["name"]));
            let entries =
                items(&configuration["webhooks"]).filter(|entry| hooks::is_named_for(entry, release.webhook.crd()));
            registered.extend(entries.map(|entry| (holder.clone(), entry)));
        }
        all.extend(registered.iter().map(|&(ref holder, entry)| (holder.clone(), entry.clone())));
        for hook in wanted.iter().filter(|hook| hook.role == role) {
            match &Vec::from_iter(registered.iter().filter(|(_, entry)| entry["name"] == *hook.name))[..] {
                [] => missing.push(&*hook.name),
                [(_, entry)] if !hook.exact && !items(&entry["rules"][0]["apiVersions"]).any(is_live) => {
                    findings.fault("admission", format!("{} names no version that the CRD has", hook.name), RESTART);
                }
                [_] => {}
                several => {
                    let holders = Vec::from_iter(several.iter().map(|(holder, _)| &**holder)).join(" and ");
                    let advice = "delete the one that an earlier installation or `serve --url` left behind";
                    findings.warn("admission", format!("{} is registered in {holders}", hook.name), advice);
                }
            }
        }
    }
    if missing.is_empty() {
        findings.ok("admission", format!("{} of {0} hooks are registered", wanted.len()));
    } else {
        let advice = format!("{RESTART}; a chart's deleted configuration comes back with `helm upgrade`");
        findings.fault("admission", format!("not registered: {}", missing.join(", ")), advice);
    }
    Ok(all)
}

/// The webhook writes only its own configurations, so those of a dead installation stay, and fail every write.
async fn check_owners(api: &Api, routes: &[Route], findings: &mut Findings) {
    let owners = BTreeMap::from_iter(routes.iter().rev().map(|(holder, config)| (destination(config), holder)));
    if owners.len() < 2 {
        return;
    }
    let converter = routes.iter().find(|(holder, _)| holder == THE_CRD).map(|(_, config)| destination(config));
    let (mut probe, mut commands) = (Owners::default(), BTreeSet::new());
    for (holder, config) in routes.iter().filter(|(holder, _)| holder != THE_CRD) {
        // Without the right to look into another namespace, the CRD tells which installation has taken over.
        let is_displaced = converter.as_ref().is_some_and(|converter| *converter != destination(config));
        if !probe.is_alive(api, config).await.unwrap_or(!is_displaced) {
            commands.insert(format!("kubectl delete {}", holder.to_lowercase()));
        }
    }
    let advice = match commands.is_empty() {
        true => "keep one installation, and uninstall the other".into(),
        false => format!("delete what a dead installation has left: {}", Vec::from_iter(commands).join(" && ")),
    };
    let calls = Vec::from_iter(owners.iter().map(|(address, holder)| format!("{holder} calls {address}")));
    findings.fault("owner", calls.join(", and "), advice);
}

pub(super) fn check_bundles(routes: &[Route], now: DateTime<Utc>, findings: &mut Findings) {
    const CHECK: &str = "caBundle";
    let expiries = routes.iter().map(|(holder, config)| (endpoint::bundle_of(config).expiry(), holder));
    let renew = "a running webhook rotates its own CA: read its log. Renew any other kind of certificate at its source";
    for (expiry, holder) in BTreeSet::from_iter(expiries) {
        let Some(expiry) = expiry else {
            findings.fault(
                CHECK,
                format!("{holder} trusts no CA"),
                format!("{RESTART}; a Secret of yours needs ca.crt"),
            );
            continue;
        };
        let day = expiry.date_naive();
        if expiry <= now {
            findings.fault(CHECK, format!("the CA in {holder} expired on {day}"), renew);
        } else if expiry <= now + EXPIRY_WARNING {
            findings.warn(CHECK, format!("the CA in {holder} expires on {day}"), renew);
        } else {
            findings.ok(CHECK, format!("the CA in {holder} holds until {day}"));
        }
    }
    let differ = |[(_, left), (_, right)]: &[Route; 2]| endpoint::bundle_of(left) != endpoint::bundle_of(right);
    if let Some([(left, _), (right, _)]) = routes.array_windows().find(|pair| differ(pair)) {
        findings.warn(CHECK, format!("{left} and {right} trust different CAs"), RESTART);
    }
}

pub(super) async fn check_service(
    api: &Api,
    service: &ObjectName,
    port: u64,
    findings: &mut Findings,
) -> Result<(), ClusterError> {
    let ObjectName { namespace, name } = service;
    let Some(live) = api.get_opt(&format!("/api/v1/namespaces/{namespace}/services/{name}")).await? else {
        let advice = "install the webhook again; it takes the CRD over under any release name";
        findings.fault("service", format!("{service} does not exist"), advice);
        return Ok(());
    };
    if items(&live["spec"]["ports"]).any(|open| open["port"] == port) {
        findings.ok("service", format!("{service} has port {port}"));
    } else {
        let advice = "give the Service and the CRD's conversion the same port";
        findings.fault("service", format!("{service} has no port {port}"), advice);
    }
    match endpoint::replicas(api, service).await?.iter().filter(|replica| replica.ready).count() {
        0 => findings.fault(
            "endpoints",
            format!("{service} has no ready pod"),
            format!("scale the webhook up, or find why it is not ready: kubectl -n {namespace} describe pods"),
        ),
        1 => findings.warn(
            "endpoints",
            format!("{service} has one ready pod"),
            "run two, so that one may fail; on the host's network, each stays Pending until it has a node to itself",
        ),
        ready => findings.ok("endpoints", format!("{service} has {ready} ready pods")),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::doctor::Verdict;
    use crate::server::tls::Authority;

    #[test]
    fn a_ca_is_warned_of_a_month_before_it_expires() {
        let (made, day) = (Utc::now(), Duration::from_hours(24));
        let mut config = json!({});
        endpoint::set_bundle(&mut config, Authority::generate(made, 100 * day).unwrap().anchor());
        for (days, expected) in [(69, Verdict::Ok), (71, Verdict::Warning), (101, Verdict::Fault)] {
            let mut findings = Findings { crd: String::new(), all: Vec::new(), unchecked_is: Verdict::Fault };
            check_bundles(&[("the CRD".into(), config.clone())], made + days * day, &mut findings);
            assert_eq!(Vec::from_iter(findings.all.iter().map(|finding| finding.verdict)), [expected]);
        }
    }
}
