//! Testing a CRD's mappings against the four laws, with objects generated from its schemas.
//!
//! ```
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

mod edit;
mod fields;
mod laws;
mod outcome;
mod shrink;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use self::laws::Step;
pub use self::outcome::{Law, Observations, Outcome, Violation};
use crate::Webhook;
use crate::schema::Shape;

/// Checks the laws between every two versions of a webhook's CRD.
#[derive(Clone, Debug)]
#[must_use]
pub struct Verifier<'a> {
    webhook: &'a Webhook,
    seed: u64,
    cases: usize,
    objects: Vec<Value>,
}

impl<'a> Verifier<'a> {
    /// 1,000 cases from seed 0.
    pub fn new(webhook: &'a Webhook) -> Self {
        Self { webhook, seed: 0, cases: 1000, objects: Vec::new() }
    }

    /// The same seed gives the same cases.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How many objects to generate. Each is tried against all four laws, and the pairs of versions take turns.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases, ..self }
    }

    /// Real objects to try as well, each towards every other version. Those of other kinds are passed over.
    pub fn objects(self, objects: Vec<Value>) -> Self {
        Self { objects, ..self }
    }

    /// Runs the cases. The first violation of each law between each pair of versions is shrunk and reported.
    pub fn run(self) -> Outcome {
        let crd = self.webhook.crd();
        let count = crd.versions.len();
        let pairs = (0..count).flat_map(|from| (0..count).filter(move |&to| to != from).map(move |to| (from, to)));
        let steps: Vec<Step> = pairs.map(|(from, to)| Step { webhook: self.webhook, from, to }).collect();
        let mut outcome = Outcome::new(&crd.name, self.seed);
        let mut rng = StdRng::seed_from_u64(self.seed);
        for object in &self.objects {
            let version = self.webhook.converter().version_of(object).ok();
            for step in steps.iter().filter(|step| Some(step.from) == version) {
                try_case(step, object, rng.random(), &mut outcome);
            }
        }
        for step in steps.iter().cycle().take(self.cases) {
            let shape = if rng.random_bool(0.3) { Shape::Partial } else { Shape::Whole };
            let mut object = crd.versions[step.from].generate(&mut rng, shape);
            // Objects that began in the other version have the values that its mapping gives meaning to.
            if rng.random_bool(0.25) {
                let other = crd.versions[step.to].generate(&mut rng, shape);
                object = laws::unless_panicking(|| step.back(&other)).unwrap_or(object);
            }
            try_case(step, &object, rng.random(), &mut outcome);
        }
        outcome
    }
}

fn try_case(step: &Step, object: &Value, seed: u64, outcome: &mut Outcome) {
    outcome.cases += 1;
    let (from, to) = (&step.source().name, &step.target().name);
    for law in Law::ALL {
        let Some(problem) = step.check(law, object, seed) else { continue };
        let same = |known: &&mut Violation| (known.law, &known.from, &known.to) == (law, from, to);
        if let Some(known) = outcome.violations.iter_mut().find(same) {
            known.cases += 1;
            continue;
        }
        let (object, problem) = shrink::shrink(step, law, object.clone(), problem, seed);
        outcome.violations.push(Violation { law, from: from.clone(), to: to.clone(), cases: 1, object, problem });
    }
    let observations = outcome.steps.entry(format!("{from} to {to}")).or_default();
    let _ = laws::unless_panicking(|| step.observe(object, observations));
}
