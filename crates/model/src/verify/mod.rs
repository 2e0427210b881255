//! Testing a CRD's conversion against the four laws, with objects and sequences of writes generated from its schemas.
//!
//! ```
//! # mod crdhook { pub use {crdhook_core::*, crdhook_model::*}; }
//! # fn webhook() -> crdhook::Webhook {
//! #     let schema = serde_json::json!({"openAPIV3Schema": {"type": "object"}});
//! #     crdhook::Webhook::builder(crdhook::Crd::new(serde_json::json!({
//! #         "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
//! #         "spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "A", "plural": "as"}, "versions": [
//! #             {"name": "v1", "storage": true, "schema": schema}, {"name": "v2", "schema": schema}]},
//! #     })).unwrap()).build().unwrap()
//! # }
//! crdhook::verify::Verifier::new(&webhook()).cases(500).run().assert_passed();
//! ```

mod clients;
mod compare;
mod edit;
mod objects;
mod outcome;
mod sequences;
mod shrink;
mod survey;
mod writes;

use std::collections::BTreeSet;

use crdhook_core::Webhook;
use crdhook_core::conversion::Converter;
use crdhook_schema::generate::{Shape, random_object};
use crdhook_schema::panics;
use crdhook_schema::{FieldPath, Version};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use self::objects::Pair;
pub use self::outcome::{Law, Observations, Outcome, Rejected, Violation};
use self::sequences::Sequences;
use self::writes::Hints;
use crate::apiserver::{ApiServer, ConversionWebhook};
pub use crate::judge::{LetOff, Wrong};
use crate::scenario::Backend;

/// Checks the laws between every two versions of a webhook's CRD.
#[derive(Clone, Debug)]
#[must_use]
pub struct Verifier<'a> {
    webhook: &'a Webhook,
    seed: u64,
    cases: usize,
    objects: Vec<Value>,
    guarded: bool,
    allowed: Vec<FieldPath>,
    hints: Hints,
}

/// Told after each write how many more have been made. It returns whether to go on.
pub type Progress<'a> = &'a mut dyn FnMut(usize) -> bool;

impl<'a> Verifier<'a> {
    /// 1,000 cases from seed 0.
    pub fn new(webhook: &'a Webhook) -> Self {
        let unsaved = Converter::of(webhook).mappings().flat_map(|mapping| mapping.unsaved());
        Self {
            webhook,
            seed: 0,
            cases: 1000,
            objects: Vec::new(),
            guarded: true,
            allowed: unsaved.map(|path| path.to_string().as_str().into()).collect(),
            hints: Hints::of(webhook),
        }
    }

    /// The same seed gives the same cases.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How many objects to generate, and how many writes. The pairs of versions take turns, and so do the stored ones.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases, ..self }
    }

    /// Real objects to try as well, each towards every other version and as the start of a few writes. Those of other
    /// kinds are passed over.
    pub fn objects(self, objects: Vec<Value>) -> Self {
        Self { objects, ..self }
    }

    /// Tries conversion as it is with no admission webhook. What only a guard can keep is then a note.
    pub fn without_guard(self) -> Self {
        Self { guarded: false, ..self }
    }

    /// Makes a note of what goes wrong at or beneath this field, such as `spec.ports[].name`, and not a failure.
    pub fn allow(mut self, field: impl Into<String>) -> Self {
        self.allowed.push(field.into().as_str().into());
        self
    }

    /// Runs the cases against a model of the API server. The first failure of each kind is shrunk and reported.
    pub fn run(self) -> Outcome {
        self.run_with_progress(&mut |_| true)
    }

    /// [`run`](Self::run), telling of its progress.
    pub fn run_with_progress(self, progress: Progress) -> Outcome {
        let webhook = self.webhook.with_safeguards(self.webhook.safeguards().guarded(self.guarded));
        let mut outcome = Outcome::new(&webhook.crd().name, self.seed);
        self.try_objects(&webhook, &mut outcome);
        let server = || match self.guarded {
            true => ApiServer::serving(&webhook),
            false => ApiServer::new(webhook.crd(), webhook.converts().then_some(&webhook as _)),
        };
        let of_defaulters = self.annotations_of_defaulters();
        let is_own_annotation = |key: &str| webhook.is_saved_key(key) || of_defaulters.contains(key);
        Sequences::new(&self, webhook.crd(), &is_own_annotation, &mut outcome, progress).run_on_models(server);
        outcome.unused_rules = Converter::of(&webhook).mappings().flat_map(|mapping| mapping.unused_rules()).collect();
        outcome
    }

    /// Runs the writes against a model of the API server that calls another conversion webhook, and no guard. If this
    /// verifier's own webhook has mappings, the two must also convert objects alike.
    pub fn run_with_conversion(self, conversion: &dyn ConversionWebhook, progress: Progress) -> Outcome {
        let this = self.without_guard();
        let mut outcome = Outcome::new(&this.webhook.crd().name, this.seed);
        let crd = survey::run(&this, &ApiServer::calling(this.webhook.crd(), conversion), &mut outcome, progress);
        let server = || ApiServer::calling(&crd, conversion);
        if this.webhook.converts() {
            this.compare(&crd, &server(), &mut outcome);
        }
        let is_own_annotation = |key: &str| !this.hints.is_users_annotation(key);
        Sequences::new(&this, &crd, &is_own_annotation, &mut outcome, progress).run_on_models(server);
        outcome
    }

    /// Runs the writes against a backend, such as a real cluster, whatever webhooks that has.
    pub fn run_on(self, backend: &mut dyn Backend, progress: Progress) -> Outcome {
        let (crd, is_own_annotation) = (self.webhook.crd(), |key: &str| !self.hints.is_users_annotation(key));
        let mut outcome = Outcome::new(&crd.name, self.seed);
        Sequences::new(&self, crd, &is_own_annotation, &mut outcome, progress).run(backend, self.cases, &self.objects);
        outcome
    }

    fn try_objects(&self, webhook: &Webhook, outcome: &mut Outcome) {
        let versions = &webhook.crd().versions;
        let pairs =
            versions.iter().flat_map(|source| versions.iter().map(move |target| Pair { webhook, source, target }));
        let pairs: Vec<Pair> = pairs.filter(Pair::is_convertible).collect();
        let mut rng = StdRng::seed_from_u64(self.seed);
        for object in self.objects.iter().filter(|object| webhook.crd().defines(object)) {
            for pair in pairs.iter().filter(|pair| object["apiVersion"] == pair.source.api_version) {
                self.try_object(pair, object, rng.random(), outcome);
                outcome.violations.extend(pair.oversized(object));
            }
        }
        for pair in pairs.iter().cycle().take(self.cases) {
            let shape = if rng.random_bool(0.3) { Shape::Partial } else { Shape::Whole };
            let mut object = random_object(pair.source, &mut rng, shape);
            // Objects that began in the other version have the values that its mapping gives meaning to.
            if rng.random_bool(0.25) {
                let other = random_object(pair.target, &mut rng, shape);
                object = panics::catch(|| pair.back(&other)).unwrap_or(object);
            }
            self.try_object(pair, &object, rng.random(), outcome);
        }
    }

    fn try_object(&self, pair: &Pair, object: &Value, seed: u64, outcome: &mut Outcome) {
        // Removing a field changes what a seed damages, so a smaller object gets several chances to fail.
        const SEEDS: u64 = 6;
        outcome.cases += 1;
        let (from, to) = (&pair.source.name, &pair.target.name);
        for law in [Law::RoundTrip, Law::Total] {
            let Some(mut problem) = pair.check(law, object, seed) else { continue };
            if outcome.count_again(false, |known| (known.law, &known.from, &known.to) == (law, from, to)) {
                continue;
            }
            let object = shrink::object(object.clone(), |smaller| {
                let still = (0..SEEDS).find_map(|offset| pair.check(law, smaller, seed.wrapping_add(offset)));
                still.map(|still| problem = still).is_some()
            });
            outcome.violations.push(Violation::new(law, from, to, object, problem));
        }
        let observations = outcome.steps.entry(format!("{from} to {to}")).or_default();
        let _ = panics::catch(|| pair.observe(object, observations));
    }

    /// A defaulter may keep notes in annotations, which come and go by its own rules and not by the laws.
    fn annotations_of_defaulters(&self) -> BTreeSet<String> {
        const OBJECTS: usize = 100;
        let (webhook, hints, mut rng) = (self.webhook, &self.hints, StdRng::seed_from_u64(0));
        let has_defaulter =
            |version: &&Version| webhook.hooks().iter().any(|hook| hook.reinvoke && hook.version == version.name);
        let mut keys = BTreeSet::new();
        for version in webhook.crd().versions.iter().filter(has_defaulter).cycle().take(OBJECTS) {
            let object = random_object(version, &mut rng, Shape::Whole);
            let Ok(Ok(defaulted)) = panics::catch(|| webhook.mutate(object, None)) else { continue };
            let annotations = defaulted["metadata"]["annotations"].as_object().into_iter().flatten();
            keys.extend(annotations.map(|(key, _)| key).filter(|key| !hints.is_users_annotation(key)).cloned());
        }
        keys
    }

    fn allows(&self, field: &str) -> bool {
        self.allowed.iter().any(|allowed| !allowed.is_empty() && allowed.covers(&FieldPath::from(field)))
    }
}
