//! Which CRD, and which of its versions, an object belongs to.

use std::sync::OnceLock;

use crdhook_core::Webhook;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::definition::{Assessor, Kind, Problem};
use crdhook_schema::{Crd, CrdError, Fault, Kubernetes, nearest, shown};
use serde_json::Value;

use super::{Target, built_in};

/// The CRDs that objects can be checked against, each with its webhooks.
pub struct Catalogue {
    known: Vec<Known>,
    kubernetes: Kubernetes,
}

/// A CRD is compiled when the first of its objects turns up.
struct Known {
    crd: Crd,
    webhook: OnceLock<Result<Webhook, crdhook_core::BuildError>>,
    /// A rule that the cluster could not run.
    unusable_rule: OnceLock<Option<Problem>>,
}

/// Where an object's kind leads.
pub enum Lookup<'a> {
    /// To a version that is served.
    Found(Target<'a>),
    /// One of Kubernetes' own kinds, whose rules we do not have.
    BuiltIn,
    /// A program's configuration, which goes to no cluster.
    Configuration,
    /// Its CRD is not known.
    NoCrd(Finding),
    /// As `NoCrd`, but it is one slip away from a known kind.
    Misspelt(Finding),
    /// No cluster with these CRDs would take the object.
    Refused(Finding),
}

impl Catalogue {
    /// A catalogue of these webhooks' CRDs.
    pub fn new(webhooks: &[Webhook], kubernetes: Kubernetes) -> Self {
        let known = |it: &Webhook| Known { webhook: OnceLock::from(Ok(it.clone())), ..Known::new(it.crd().clone()) };
        Self { known: webhooks.iter().map(known).collect(), kubernetes }
    }

    /// As [`Self::add_crd`], for a manifest that is checked itself. Its faults are not repeated for each of its objects.
    pub fn add(&mut self, manifest: &Value) -> Result<(), CrdError> {
        let crd = Crd::new(manifest)?;
        self.insert(Known { unusable_rule: OnceLock::from(None), ..Known::new(crd) });
        Ok(())
    }

    /// Adds a CRD that has no webhooks of ours, unless one of that name is known.
    pub fn add_crd(&mut self, crd: Crd) {
        self.insert(Known::new(crd));
    }

    fn insert(&mut self, new: Known) {
        if self.crds().all(|known| known.name != new.crd.name) {
            self.known.push(new);
        }
    }

    /// Where a write of this object would go.
    pub fn find(&self, object: &Value) -> Lookup<'_> {
        let (api_version, kind) = match (type_field(object, "apiVersion"), type_field(object, "kind")) {
            (Ok(api_version), Ok(kind)) => (api_version, kind),
            (Err(finding), _) | (_, Err(finding)) => return Lookup::Refused(*finding),
        };
        if let Some(known) = self.known.iter().find(|known| known.crd.defines(object)) {
            let unusable = |reason| Lookup::Refused(Finding::new(Verdict::Fault, "UnusableCRD", "kind", reason));
            return known.webhook(self.kubernetes).map_or_else(unusable, |webhook| served(webhook, api_version));
        }
        if built_in::is_built_in(api_version, kind) {
            Lookup::BuiltIn
        } else if built_in::is_configuration(api_version, kind)
            || object["metadata"]["annotations"]["config.kubernetes.io/local-config"] == "true"
        {
            Lookup::Configuration
        } else if built_in::is_reserved(api_version) && self.crds().all(|crd| crd.kind != kind) {
            Lookup::Refused(built_in::no_such_kind(api_version, kind))
        } else {
            self.without_crd(api_version, kind)
        }
    }

    fn without_crd(&self, api_version: &str, kind: &str) -> Lookup<'_> {
        let group = built_in::group(api_version);
        let namesakes = self.crds().filter(|crd| crd.kind == kind);
        let namesake = namesakes.min_by_key(|crd| !built_in::is_slip(group, &crd.group));
        let sibling = nearest(kind, self.crds().filter(|crd| crd.group == group).map(|crd| crd.kind.as_str()));
        let (field, meant, is_slip) = match (built_in::misspelt(api_version, kind), namesake, sibling) {
            (Some(home), ..) => ("apiVersion", Some(home), true),
            (_, Some(crd), _) => {
                let is_slip = built_in::is_reserved(api_version) || built_in::is_slip(group, &crd.group);
                ("apiVersion", Some(crd.storage_version().api_version.as_str()), is_slip)
            }
            (.., near) => ("kind", near, near.is_some_and(|near| built_in::is_slip(kind, near))),
        };
        let help = match meant {
            Some(meant) if is_slip => format!("did you mean `{meant}`? If not, supply its CRD"),
            Some(meant) => format!("did you mean `{meant}`? If not, supply its CRD, or pass --ignore-missing-crds"),
            None => "supply its CRD, or pass --ignore-missing-crds".into(),
        };
        let message = format!("no CRD defines the kind {} in {}", shown(&kind.into()), shown(&api_version.into()));
        let finding = Finding::new(Verdict::Fault, "NoCRD", field, message).with_advice(help);
        if is_slip { Lookup::Misspelt(finding) } else { Lookup::NoCrd(finding) }
    }

    /// The CRDs that are known so far.
    pub fn crds(&self) -> impl Iterator<Item = &Crd> {
        self.known.iter().map(|known| &known.crd)
    }
}

impl Known {
    fn new(crd: Crd) -> Self {
        Self { crd, webhook: OnceLock::new(), unusable_rule: OnceLock::new() }
    }

    fn webhook(&self, kubernetes: Kubernetes) -> Result<&Webhook, String> {
        // The CRD is taken to be installed, so it may use whatever the release can run.
        let assess = || Assessor::default().assess(&self.crd.manifest, Some(&self.crd.manifest), kubernetes).problems;
        let unusable = self.unusable_rule.get_or_init(|| assess().into_iter().find(|it| it.kind == Kind::Expression));
        if let Some(problem) = unusable {
            return Err(format!("Kubernetes {kubernetes} cannot run a rule of its CRD: {problem}"));
        }
        let built = self.webhook.get_or_init(|| crdhook_core::build_unassessed(Webhook::builder(self.crd.clone())));
        built.as_ref().map_err(ToString::to_string)
    }
}

fn type_field<'a>(object: &'a Value, name: &str) -> Result<&'a str, Box<Finding>> {
    let Some(fields) = object.as_object() else {
        return Err(Box::new(Fault::invalid("", "a Kubernetes object is a map with an apiVersion and a kind").into()));
    };
    match &object[name] {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Null => {
            let misspelt = nearest(name, fields.keys().map(String::as_str).filter(|key| *key != name));
            let help = misspelt.map(|misspelt| format!("is `{misspelt}` a misspelling of it?"));
            Err(Finding::from(Fault::required(name, "every Kubernetes object has one")).with_advice(help).into())
        }
        other => {
            Err(Box::new(Fault::invalid(name, format!("{}: must be text that is not empty", shown(other))).into()))
        }
    }
}

fn served<'a>(webhook: &'a Webhook, api_version: &str) -> Lookup<'a> {
    let crd = webhook.crd();
    let problem = match crd.version(api_version) {
        Some(version) if version.served => return Lookup::Found(Target { webhook, version }),
        Some(_) => "does not serve",
        None => "has no",
    };
    let name = api_version.split_once('/').map_or("", |(_, name)| name);
    let names: Vec<&str> = crd.versions.iter().filter(|version| version.served).map(|version| &*version.name).collect();
    let message = format!("the CRD {} {problem} version {}", crd.name, shown(&name.into()));
    let help = if names.is_empty() { "it serves no version".into() } else { format!("it serves {}", names.join(", ")) };
    Lookup::Refused(Finding::new(Verdict::Fault, "VersionNotServed", "apiVersion", message).with_advice(help))
}
