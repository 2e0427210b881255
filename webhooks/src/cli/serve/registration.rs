//! The flags that say what `serve` writes to the cluster.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use crdhook_runtime::cluster::{Endpoint, FailurePolicy, Ownership, Registration};
use crdhook_schema::names;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub(super) struct RegistrationArgs {
    /// Run outside the cluster: register the CRDs and webhooks there, to be called at this URL
    #[arg(long, value_name = "https://HOST:PORT", group = "endpoint", value_parser = Endpoint::parse_url)]
    url: Option<Endpoint>,
    /// Run in the cluster: register the CRDs and webhooks, to be called through this Service
    #[arg(long, value_name = "NAMESPACE/NAME[:PORT]", group = "endpoint", value_parser = Endpoint::parse_service)]
    service: Option<Endpoint>,
    /// How much of each CRD to write
    #[arg(long, value_name = "PART", default_value = "all", requires = "endpoint", value_parser = ownership())]
    manage_crd: Ownership,
    /// Take the CRDs even from another installation that still answers
    #[arg(long, requires = "endpoint")]
    take_over: bool,
    /// Fill the existing mutating and validating configurations of this name [default: make two for each CRD]
    #[arg(long, value_name = "NAME", requires = "endpoint", value_parser = parse_name)]
    webhook_configuration: Option<String>,
    /// What the API server does when it cannot call an admission hook
    #[arg(long, value_name = "POLICY", default_value = "Fail", requires = "endpoint", value_parser = ["Fail", "Ignore"])]
    failure_policy: String,
    /// How long the API server waits for an admission hook
    #[arg(long, value_name = "SECONDS", default_value = "10", requires = "endpoint")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=30))]
    timeout_seconds: u8,
    /// Default and validate only in namespaces that match this label selector
    #[arg(long, value_name = "JSON", requires = "endpoint", value_parser = parse_selector)]
    namespace_selector: Option<LabelSelector>,
    /// Default and validate only objects that match this label selector
    #[arg(long, value_name = "JSON", requires = "endpoint", value_parser = parse_selector)]
    object_selector: Option<LabelSelector>,
    /// This pod's name, by which it tells its own rollout's pods from others behind the Service
    #[arg(long, value_name = "NAME", env = "POD_NAME")]
    pod_name: Option<String>,
}

impl RegistrationArgs {
    pub fn resolve(&self) -> Option<Registration> {
        let mut registration = Registration::new(self.url.clone().or_else(|| self.service.clone())?);
        registration.ownership = self.manage_crd;
        registration.configuration = self.webhook_configuration.clone();
        registration.failure_policy =
            if self.failure_policy == "Ignore" { FailurePolicy::Ignore } else { FailurePolicy::Fail };
        registration.timeout_seconds = self.timeout_seconds;
        registration.namespace_selector = self.namespace_selector.clone();
        registration.object_selector = self.object_selector.clone();
        registration.take_over = self.take_over;
        registration.pod = self.pod_name.clone();
        Some(registration)
    }
}

fn ownership() -> impl TypedValueParser<Value = Ownership> {
    let values = [
        PossibleValue::new("all").help("Create it and upgrade it"),
        PossibleValue::new("conversion").help("Only the conversion block of a CRD that someone else installs"),
        PossibleValue::new("ca-bundle").help("Only the caBundle of a conversion block that someone else writes"),
    ];
    PossibleValuesParser::new(values).map(|name| match &*name {
        "all" => Ownership::All,
        "conversion" => Ownership::Conversion,
        _ => Ownership::CaBundle,
    })
}

fn parse_name(text: &str) -> Result<String, names::InvalidName> {
    names::dns_subdomain(text).map(|()| text.to_owned())
}

/// Refuses unknown keys, which the API server would drop, leaving a selector that matches everything.
fn parse_selector(text: &str) -> Result<LabelSelector, String> {
    let given: Value = serde_json::from_str(text).unwrap_or_default();
    let known = serde_json::from_str::<LabelSelector>(text);
    known
        .ok()
        .filter(|known| json!(known) == given)
        .ok_or_else(|| r#"expected JSON such as {"matchLabels":{"a":"b"}}"#.into())
}
