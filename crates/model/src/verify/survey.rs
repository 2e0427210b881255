//! A first look at somebody else's webhook, one object at a time: which values its types cannot hold as they are.
//!
//! Each such field is reported once. Its schema is then narrowed to values that do work, so that the rest of the run does
//! not meet the same fault in every other write.

use crdhook_schema::compare::leaves;
use crdhook_schema::generate::{Generator, Shape, random_object};
use crdhook_schema::json::is_blank;
use crdhook_schema::path::{self, is_envelope, root};
use crdhook_schema::{Crd, FieldPath, Schema, Segment, Type, Version, shown};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::objects::general;
use super::{Law, Outcome, Progress, Verifier, Violation, Wrong, shrink};
use crate::apiserver::ApiServer;
use crate::judge::go::is_respelling;
use crate::judge::{Difference, object_differences};
use crate::places::{places_beneath, with};

/// What Go's usual types for a string can parse: a duration, a quantity and a time.
const PARSABLE: [&str; 5] = ["90s", "1h", "1", "2Gi", "2026-01-02T03:04:05Z"];
/// How many fields of a version get an object of their own. Random objects reach the others.
const MAX_FIELDS: usize = 2_000;

/// The way of one version's objects through another.
struct Survey<'a> {
    verifier: &'a Verifier<'a>,
    theirs: &'a ApiServer<'a>,
    outcome: &'a mut Outcome,
    /// As narrowed so far.
    source: Version,
    target: &'a Version,
}

/// Reports what it finds in `outcome`, and returns the CRD with its schemas narrowed.
pub(super) fn run(verifier: &Verifier, theirs: &ApiServer, outcome: &mut Outcome, progress: Progress) -> Crd {
    let (crd, mut rng) = (verifier.webhook.crd(), StdRng::seed_from_u64(verifier.seed));
    let mut narrowed = crd.clone();
    for version in narrowed.versions.iter_mut().filter(|version| version.served && verifier.cases > 0) {
        let (name, generator) = (version.name.clone(), Generator::default());
        for target in crd.versions.iter().filter(|it| it.name != name && (it.served || it.storage)) {
            let mut survey = Survey { verifier, theirs, outcome, source: version.clone(), target };
            for (path, value) in telling_values(&version.schema, &generator).into_iter().take_while(|_| progress(0)) {
                survey.try_object(generator.object_with(&survey.source, &path, Some(value)));
            }
            for _ in (0..verifier.cases / crd.versions.len()).take_while(|_| progress(0)) {
                survey.try_object(random_object(&survey.source, &mut rng, Shape::Whole));
            }
            *version = survey.source;
        }
    }
    narrowed
}

/// For each field a plain value, and the zero value too where that overrides a default.
fn telling_values(root: &Schema, generator: &Generator) -> Vec<(FieldPath, Value)> {
    let tops = root.properties.iter().filter(|(name, _)| !is_envelope(name));
    let tops = tops.map(|(name, top)| (FieldPath::root().field(name), top));
    let mut values = Vec::new();
    for (path, schema) in places_beneath(tops, |_| true).take(MAX_FIELDS) {
        let zero = [json!(0), json!(""), json!(false), json!([])].into_iter().find(|zero| schema.accepts_type(zero));
        values.extend(zero.filter(|_| schema.default.is_some()).map(|zero| (path.clone(), zero)));
        values.extend((!matches!(schema.kind, Type::Object | Type::Array)).then(|| (path, generator.smallest(schema))));
    }
    values
}

impl Survey<'_> {
    fn try_object(&mut self, mut object: Value) {
        self.source.prune(&mut object);
        self.source.schema.apply_defaults(&mut object);
        if !self.source.validate(&object).is_empty() {
            return;
        }
        self.outcome.cases += 1;
        let back = match self.round_trip(&object) {
            Ok(back) => back,
            Err(failure) => return self.blame(object, failure),
        };
        let content = object_differences(&object, &back).into_iter().filter(|it| !is_envelope(root(&it.path)));
        for difference in content {
            match &difference {
                Difference { expected: None, actual: Some(gained), .. } => {
                    self.outcome.harmless += usize::from(is_blank(gained))
                }
                Difference { expected: Some(zero), actual, path } if is_blank(zero) => {
                    if actual.as_ref().is_none_or(is_blank) {
                        self.outcome.harmless += 1;
                    } else if !zero.is_object() && !zero.is_null() {
                        let problem = format!("there and back, {difference}; is the Go field a pointer?");
                        self.report(Wrong::NotAsWritten, path, &object, problem);
                        let others = self.source.schema.at(path).map(|it| Generator::default().several(it, 4));
                        self.narrow(path, others.into_iter().flatten().filter(|it| !is_blank(it)).collect(), None);
                    }
                }
                Difference { expected: Some(old), actual: Some(new), path } if is_respelling(old, new) => {
                    self.outcome.harmless += 1;
                    let known = self.source.schema.at(path).and_then(Schema::choices).into_iter().flatten();
                    let spellings = known.filter(|it| *it != old && *it != new).chain([new]).cloned().collect();
                    self.narrow(path, spellings, Some([old, new]));
                }
                Difference { expected: Some(old), path, .. } if root(path) == "status" => {
                    let lost = leaves(old).into_iter().filter(|at| at.find(old).is_some_and(|it| !is_blank(it)));
                    for path in lost.map(|at| path.join(at)) {
                        let problem = format!("there and back, {} does not come back as it was", path::display(&path));
                        self.report(Wrong::Lost, &path, &object, problem);
                    }
                }
                // Writes judge the rest, and know better what the other version explains.
                _ => {}
            }
        }
    }

    /// As the object reads once it has been stored in the other version.
    fn round_trip(&self, object: &Value) -> Result<Value, String> {
        [self.target, &self.source].into_iter().try_fold(object.clone(), |object, version| {
            let mut object = self.theirs.convert(&object, &version.api_version).map_err(|failure| failure.message)?;
            version.prune(&mut object);
            version.schema.apply_defaults(&mut object);
            Ok(object)
        })
    }

    /// Finds the value that the webhook fails on. A failure that comes of no one value is left to the writes.
    fn blame(&mut self, object: Value, failure: String) {
        let bare = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]});
        let fails_with = |object: &Value| self.round_trip(object).err();
        if fails_with(&bare).as_ref() == Some(&failure) {
            return;
        }
        let object = shrink::valid_object(&self.source, object, |it| fails_with(it).as_ref() == Some(&failure));
        let suspects = leaves(&object).into_iter().filter(|path| !is_envelope(root(path)));
        let outcomes = suspects.map(|path| (fails_with(&with(&object, &path, None)), path));
        // Where another field fails next, the failure changes but stays.
        let Some((next, path)) =
            outcomes.filter(|(next, _)| next.as_ref() != Some(&failure)).min_by_key(|(next, _)| next.is_some())
        else {
            return;
        };
        let own = self.source.schema.at(&path).map(|schema| Generator::default().several(schema, 3));
        let works = |value: &Value| {
            let edited = with(&object, &path, Some(value.clone()));
            self.source.validate(&edited).is_empty() && fails_with(&edited).is_none_or(|again| Some(again) == next)
        };
        let working = PARSABLE.map(Value::from).into_iter().chain(own.into_iter().flatten()).filter(works).collect();
        let value = shown(path.find(&object).unwrap_or_default());
        let problem = format!("the schema allows {value} in {}, and the {failure}", path::display(&path));
        self.report(Wrong::Failed, &path, &object, problem);
        self.narrow(&path, working, None);
    }

    fn report(&mut self, wrong: Wrong, path: &FieldPath, object: &Value, problem: String) {
        let field = general(&self.source.schema, path);
        let is_note = self.verifier.allows(&field);
        if !self.outcome.count_again(is_note, |known| known.wrong == Some(wrong) && known.field == field) {
            let law = if wrong == Wrong::Failed { Law::Total } else { Law::RoundTrip };
            let violation = Violation::new(law, &self.source.name, &self.target.name, object.clone(), problem);
            self.outcome.list(is_note).push(Violation { wrong: Some(wrong), field, ..violation });
        }
    }

    fn narrow(&mut self, path: &FieldPath, values: Vec<Value>, respelt: Option<[&Value; 2]>) {
        let mut schema = self.source.schema.clone();
        narrow(&mut schema, path, values, respelt);
        self.source = self.source.with_schema(schema);
    }
}

/// Allows only these values at the path. With none, the field around it goes. Returns whether the schema still has values.
fn narrow(schema: &mut Schema, path: &[Segment], values: Vec<Value>, respelt: Option<[&Value; 2]>) -> bool {
    let Some((step, rest)) = path.split_first() else {
        if let Some([_, new]) = respelt.filter(|[old, _]| schema.default.as_ref() == Some(old)) {
            schema.default = Some(new.clone());
        }
        let values = Vec::from_iter(values.into_iter().chain(schema.default.clone()));
        schema.keywords.insert("enum".into(), values.clone().into());
        return !values.is_empty();
    };
    let Some(name) = step.name().filter(|_| schema.has_property(step)) else {
        let inner = schema.items.as_deref_mut().or(schema.additional.as_deref_mut());
        return inner.is_some_and(|inner| narrow(inner, rest, values, respelt));
    };
    if !schema.properties.get_mut(name).is_some_and(|field| narrow(field, rest, values, respelt)) {
        schema.properties.remove(name);
        schema.required.retain(|required| required != name);
    }
    true
}
