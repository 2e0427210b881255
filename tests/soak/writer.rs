//! A client that writes some fields of one Hello, and knows what they must be.
//!
//! Each Hello has two, at work at the same time on different fields, so each one's model is exact.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::support::{Reply, Resource, eventually};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// Writes the message and the replicas, through v1alpha1.
    Old,
    /// Writes fields that only v1 has.
    New,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub acknowledged: u64,
    /// Replacements that lost a race with another writer.
    pub conflicts: u64,
    /// Calls that met a killed part. The write may or may not have happened.
    pub failed: u64,
}

pub struct Writer {
    v1: Resource,
    own_version: Resource,
    name: String,
    side: Side,
    random: StdRng,
    /// Its fields, as a spec of its own version.
    model: Value,
    pub tally: Tally,
}

impl Writer {
    pub fn new(hellos: &Resource, created: &Value, side: Side, seed: u64) -> Self {
        Self {
            v1: hellos.clone(),
            own_version: hellos
                .version(if side == Side::Old { "v1alpha1" } else { "v1" })
                .manager(&format!("{side:?}")),
            name: created["metadata"]["name"].as_str().unwrap().into(),
            side,
            random: StdRng::seed_from_u64(seed),
            model: side.fields_of(&created["spec"]),
            tally: Tally::default(),
        }
    }

    pub async fn run(mut self, pause: Duration, end: Instant) -> Self {
        while Instant::now() < end {
            sleep(pause.mul_f64(self.random.random_range(0.5..1.5))).await;
            let mut next = self.side.generate(&mut self.random);
            let uncertain = match self.write(&mut next).await {
                Ok(_) => {
                    self.tally.acknowledged += 1;
                    self.model = next;
                    None
                }
                Err(Reply { code: 409, .. }) => {
                    self.tally.conflicts += 1;
                    None
                }
                // An API server that is starting forbids, or knows no Hellos yet.
                Err(Reply { code: 0 | 403 | 404 | 429 | 500.., .. }) => {
                    self.tally.failed += 1;
                    Some(next)
                }
                Err(reply) => panic!("a valid write of {next} to {} was refused: {reply:?}", self.name),
            };
            self.model = self.verify(uncertain).await;
        }
        self
    }

    /// Reads the Hello in v1. Its fields must be the model's, or those of a write whose fate is unknown.
    pub async fn verify(&self, uncertain: Option<Value>) -> Value {
        let stored = read_when_possible(&self.v1, &self.name).await;
        let found = self.side.fields_of(&stored["spec"]);
        assert!(
            found == self.model || Some(&found) == uncertain.as_ref(),
            "{} has {found}, but the last acknowledged write was {}",
            self.name,
            self.model
        );
        found
    }

    /// Writes `next` in a random way, first changing it to what that way can express.
    async fn write(&mut self, next: &mut Value) -> Result<Value, Reply> {
        let (resource, name) = (&self.own_version, &self.name);
        match (self.random.random_range(0..4), self.side) {
            (0, _) => resource.patch(name, &json!({"spec": next})).await,
            (1, _) => {
                // A client that knows nothing of our annotations, and drops them.
                let mut object = resource.get(name).await?;
                object["metadata"]["annotations"].take();
                json_patch::merge(&mut object["spec"], next);
                resource.replace(&object).await
            }
            (2, Side::Old) => {
                next["message"] = self.model["message"].clone();
                resource.subresource("scale").patch(name, &json!({"spec": {"replicas": next["replicas"]}})).await
            }
            _ => {
                // Apply does not remove what was written in another way, so it keeps each field that is there.
                for pointer in self.side.removable() {
                    let field = next.pointer_mut(pointer).unwrap();
                    let present = self.model.pointer(pointer).unwrap();
                    if field.is_null() || (field.is_array() && !present.is_null()) {
                        *field = present.clone();
                    }
                }
                let mut object =
                    json!({"apiVersion": resource.api_version(), "kind": "Hello", "metadata": {"name": name}});
                // Merging into nothing drops the nulls.
                json_patch::merge(&mut object["spec"], next);
                resource.force().apply(&object).await
            }
        }
    }
}

impl Side {
    /// Its part of a v1 spec, with null for each absent field.
    fn fields_of(self, spec: &Value) -> Value {
        match self {
            Self::Old => json!({"message": spec["greeting"]["text"], "replicas": spec["replicas"]}),
            Self::New => json!({
                "greeting": {"translations": spec["greeting"]["translations"]},
                "service": {"port": spec["service"]["port"]},
                "template": {"nodeSelector": spec["template"]["nodeSelector"], "tolerations": spec["template"]["tolerations"]},
            }),
        }
    }

    fn removable(self) -> &'static [&'static str] {
        match self {
            Self::Old => &[],
            Self::New => {
                &["/greeting/translations", "/service/port", "/template/nodeSelector", "/template/tolerations"]
            }
        }
    }

    fn generate(self, random: &mut StdRng) -> Value {
        let word = format!("w{}", random.random::<u32>());
        if self == Self::Old {
            return json!({"message": word, "replicas": random.random_range(1..=10)});
        }
        let count = random.random_range(1..=3);
        let languages = ["de", "ko", "pt-BR", "zh-Hant"].sample(random, count);
        let translations: Value = languages.map(|language| json!({"language": language, "text": word})).collect();
        let mut fields = json!({
            "greeting": {"translations": translations},
            "service": {"port": random.random_range(1..=65535)},
            "template": {"nodeSelector": {"pool": word}, "tolerations": [{"key": word, "operator": "Exists"}]},
        });
        for pointer in self.removable() {
            if random.random_bool(0.2) {
                fields.pointer_mut(pointer).unwrap().take();
            }
        }
        fields
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.acknowledged += other.acknowledged;
        self.conflicts += other.conflicts;
        self.failed += other.failed;
    }
}

async fn read_when_possible(resource: &Resource, name: &str) -> Value {
    let (resource, name) = (resource.clone(), name.to_owned());
    eventually("a read", async move || resource.get(&name).await).await
}
