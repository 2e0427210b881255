//! A CRD's `spec.conversion`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Kind, Review, items, text};
use crate::names::{self, InvalidName};
use crate::{Feature, FieldPath, golang};

impl Review<'_> {
    pub(super) fn check_conversion(&mut self, spec: &Value) {
        let (conversion, at) = (&spec["conversion"], FieldPath::from("spec.conversion"));
        if conversion.is_null() {
            return;
        }
        self.check_choice(&conversion["strategy"], at.field("strategy"), &["None", "Webhook"]);
        let (config, versions) =
            (&conversion["webhook"]["clientConfig"], items(&conversion["webhook"]["conversionReviewVersions"]));
        if conversion["strategy"] != "Webhook" {
            if !config.is_null() || !versions.is_empty() {
                self.refuse(at.field("webhook"), "needs the strategy Webhook");
            }
            return;
        }
        if spec["preserveUnknownFields"] == true {
            self.refuse(at.field("strategy"), "must be None if spec.preserveUnknownFields is true");
        }
        self.check_client_config(config, &at.field("webhook").field("clientConfig"));
        let at = at.field("webhook").field("conversionReviewVersions");
        for (index, version) in versions.iter().enumerate() {
            let is_repeated = versions[..index].contains(version);
            self.check_name(version, at.index(index), |name| {
                if is_repeated { Err(InvalidName("is repeated".into())) } else { names::dns_1035_label(name) }
            });
        }
        if !versions.iter().any(|version| version == "v1" || version == "v1beta1") {
            let kind = if versions.is_empty() { Kind::Invalid } else { Kind::ReviewVersions };
            self.report(kind, at, "must include v1 or v1beta1", None);
        }
    }

    fn check_client_config(&mut self, config: &Value, at: &FieldPath) {
        match (config["url"].as_str(), config.get("service")) {
            (Some(url), None) => {
                let (address, fragment) = url.split_once('#').unwrap_or((url, ""));
                let is_plain = |it: golang::Url| {
                    it.scheme == "https" && !it.host.is_empty() && it.user.is_empty() && it.query.is_empty()
                };
                if !fragment.is_empty() || !golang::request_uri(address).is_some_and(is_plain) {
                    self.refuse(at.field("url"), "must read https://host/path, with no user, query or fragment");
                }
            }
            (None, Some(service)) => self.check_service(service, &at.field("service")),
            _ => self.refuse(at.clone(), "needs exactly one of url and service"),
        }
        let bundle = BASE64_STANDARD.decode(text(&config["caBundle"]).replace(['\r', '\n'], "")).unwrap_or_default();
        let has_certificate = String::from_utf8_lossy(&bundle).contains("-----BEGIN CERTIFICATE-----");
        if !bundle.is_empty() && !has_certificate && self.kubernetes.has(Feature::CaBundleCheck) {
            let advice = Some("leave it out until it is injected".into());
            let message = "holds no certificate, so only a new CRD may have it";
            self.report(Kind::CaBundle, at.field("caBundle"), message, advice);
        }
    }

    fn check_service(&mut self, service: &Value, at: &FieldPath) {
        for field in ["name", "namespace"] {
            self.check_name(&service[field], at.field(field), |_| Ok(()));
        }
        if service["port"].as_i64().is_some_and(|port| !(1..=65535).contains(&port)) {
            self.refuse(at.field("port"), "must be from 1 to 65535");
        }
        if !matches!(text(&service["path"]), "" | "/") {
            self.check_name(&service["path"], at.field("path"), |path| {
                let steps = path.strip_prefix('/').ok_or_else(|| InvalidName("must start with a slash".into()))?;
                steps.strip_suffix('/').unwrap_or(steps).split('/').try_for_each(names::dns_subdomain)
            });
        }
    }
}
