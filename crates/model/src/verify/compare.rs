//! Comparing another webhook's conversions with our own, to show that one can take the other's place.

use crdhook_schema::json::without_blanks;
use crdhook_schema::panics;
use crdhook_schema::path::display;
use crdhook_schema::{Crd, Version};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::Value;

use super::edit::planted_object;
use super::objects::general;
use super::{Hints, Law, Outcome, Verifier, Violation, Wrong, shrink};
use crate::apiserver::ApiServer;
use crate::judge::go::is_respelling;
use crate::judge::{Difference, object_differences};

impl Verifier<'_> {
    pub(super) fn compare(&self, crd: &Crd, theirs: &ApiServer, outcome: &mut Outcome) {
        let mut rng = StdRng::seed_from_u64(self.seed);
        let served = || crd.versions.iter().filter(|version| version.served);
        let generated = served().cycle().take(self.cases).map(|version| {
            let mut object = planted_object(version, &self.hints.constants, &mut rng);
            version.schema.apply_defaults(&mut object);
            object
        });
        for object in self.objects.iter().filter(|object| crd.defines(object)).cloned().chain(generated) {
            let Some(source) = object["apiVersion"].as_str().and_then(|name| crd.version(name)) else { continue };
            if !self.objects.contains(&object) && !source.validate(&object).is_empty() {
                continue;
            }
            outcome.cases += 1;
            for target in served().filter(|target| target.name != source.name) {
                let disagreements = |object: &Value| self.disagreements(theirs, object, target);
                for (field, mut problem) in disagreements(&object) {
                    let (is_note, from, to) = (self.allows(&field), &source.name, &target.name);
                    let is_same =
                        |it: &Violation| it.steps.is_empty() && (&it.from, &it.to, &it.field) == (from, to, &field);
                    if outcome.count_again(is_note, is_same) {
                        continue;
                    }
                    let object = shrink::valid_object(source, object.clone(), |smaller| {
                        let again = disagreements(smaller).into_iter().find(|(again, _)| *again == field);
                        again.map(|(_, again)| problem = again).is_some()
                    });
                    let wrong = if field.is_empty() { Wrong::Failed } else { Wrong::Disagrees };
                    let violation = Violation::new(Law::broken_by(wrong), from, to, object, problem);
                    outcome.list(is_note).push(Violation { wrong: Some(wrong), field, ..violation });
                }
            }
        }
    }

    /// Each field that the two convert differently, as the schema has it, and how.
    fn disagreements(&self, theirs: &ApiServer, object: &Value, target: &Version) -> Vec<(String, String)> {
        let theirs = theirs.convert(object, &target.api_version).map_err(|failure| failure.message);
        let ours = panics::catch(|| self.webhook.convert(object.clone(), &target.name).unwrap_or_default());
        let [ours, theirs] = match (ours.map_err(|panic| panic.to_string()), theirs) {
            (Ok(ours), Ok(theirs)) => [ours, theirs].map(|converted| comparable(converted, target, &self.hints)),
            (Err(failure), _) | (_, Err(failure)) => return vec![(String::new(), failure)],
        };
        let describe = |Difference { path, expected, actual }| {
            let [ours, theirs] =
                [expected, actual].map(|value| value.as_ref().map_or("nothing".into(), crdhook_schema::shown));
            let problem =
                format!("in {}, the webhook makes {} {theirs}, and the rules {ours}", target.name, display(&path));
            (general(&target.schema, &path), problem)
        };
        let is_spelling = |it: &Difference| {
            it.expected.as_ref().zip(it.actual.as_ref()).is_some_and(|(ours, theirs)| is_respelling(ours, theirs))
        };
        object_differences(&ours, &theirs).into_iter().filter(|it| !is_spelling(it)).map(describe).collect()
    }
}

/// An object without either webhook's own annotations, and without the zero values that Go adds and drops freely.
fn comparable(mut object: Value, version: &Version, hints: &Hints) -> Value {
    version.prune(&mut object);
    version.schema.apply_defaults(&mut object);
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| hints.is_users_annotation(key));
    }
    without_blanks(&object)
}
