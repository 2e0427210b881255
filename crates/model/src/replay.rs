//! Replaying a scenario, and comparing each result with what it should be.

use crdhook_schema::{Crd, FieldPath, Version};
use serde_json::Value;

use crate::judge::{Difference, Judge, differences, object_differences};
use crate::scenario::{Backend, Expected, Pair, Scenario, Step, Verb};

/// A pair or a step that did not give what it should.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mismatch {
    /// Its place in the scenario's document.
    pub path: FieldPath,
    /// What it gave, one problem a line.
    pub problem: String,
}

/// Tries every pair, and the steps up to the first that fails. The object is deleted afterwards.
pub fn replay(
    scenario: &Scenario,
    crd: &Crd,
    backend: &mut dyn Backend,
    is_own_annotation: &dyn Fn(&str) -> bool,
) -> Vec<Mismatch> {
    let named = scenario.steps.iter().find_map(|(step, _)| step.body["metadata"]["name"].as_str());
    let mut judge = Judge::new(crd, backend, named.unwrap_or("test"), is_own_annotation);
    let mismatch = |list: &str, index, tried: Result<Vec<String>, String>| {
        let problem = tried.map_or_else(|unusable| unusable, |problems| problems.join("\n"));
        (!problem.is_empty()).then(|| Mismatch { path: FieldPath::from(list).index(index), problem })
    };
    let pairs = scenario.pairs.iter().enumerate();
    let mut found: Vec<_> =
        pairs.filter_map(|(index, pair)| mismatch("pairs", index, try_pair(&mut judge, pair))).collect();
    let mut steps = scenario.steps.iter().enumerate();
    found.extend(steps.find_map(|(index, (step, expected))| {
        mismatch("steps", index, try_step(&mut judge, step, expected, scenario.laws))
    }));
    judge.clear();
    found
}

/// The error says why it could not be tried.
fn try_pair(judge: &mut Judge, pair: &Pair) -> Result<Vec<String>, String> {
    let mut sides = Vec::new();
    for (name, object) in &pair.objects {
        let version = version(judge.crd, name)?;
        let object = Step::new(Verb::Create, name, object.clone()).whole_body(version, &judge.name);
        check_fields(version, &object)?;
        sides.push((version, judge.content(version, &object)));
    }
    let mut problems = Vec::new();
    let is_source = |version: &Version| pair.from.as_ref().is_none_or(|from| *from == version.name);
    for (source, object) in sides.iter().filter(|(source, _)| is_source(source)) {
        for (target, expected) in sides.iter().filter(|(target, _)| target.name != source.name) {
            let way = format!("from {} to {}", source.name, target.name);
            let Some(actual) = judge.fresh(object, target) else {
                problems.push(format!("the object cannot be created or converted {way}"));
                continue;
            };
            let found = object_differences(expected, &actual).into_iter().filter(|it| !judge.is_harmless(target, it));
            problems.extend(found.map(|it| format!("{way}, {it}")));
        }
    }
    Ok(problems)
}

fn try_step(judge: &mut Judge, step: &Step, expected: &Expected, laws: bool) -> Result<Vec<String>, String> {
    let version = version(judge.crd, &step.version)?;
    let written = Some(&step.body).filter(|body| body.is_object() && expected.error.is_none());
    written.into_iter().chain(&expected.object).try_for_each(|object| check_fields(version, object))?;
    let (result, mut problems) = if laws {
        let judged = judge.play(step);
        (judged.result, judged.mistakes.into_iter().map(|mistake| mistake.problem).collect())
    } else {
        (step.send(judge.backend, version, &judge.name, judge.is_own_annotation), Vec::new())
    };
    match (result, &expected.error) {
        (Err(rejection), Some(part)) if rejection.message.contains(part) => {}
        (Err(rejection), Some(part)) => {
            problems.push(format!("the error does not say {part:?}: {}", rejection.message))
        }
        // A loud refusal keeps the laws, and a scenario that `verify` wrote asks no more of its writes.
        (Err(rejection), None) if laws && expected.object.is_none() && rejection.message.contains("would lose") => {}
        (Err(rejection), None) if problems.is_empty() => {
            problems.push(format!("the request failed: {}", rejection.message))
        }
        (Err(_), None) => {}
        (Ok(_), Some(part)) => problems.push(format!("the request succeeded, and should have failed with {part:?}")),
        (Ok(reply), None) => {
            problems.extend(expected.object.iter().flat_map(|it| unexpected(judge, version, it, &reply.object)));
            let missing =
                expected.warning.as_ref().filter(|part| !reply.warnings.iter().any(|warning| warning.contains(*part)));
            problems.extend(missing.map(|part| format!("no warning says {part:?}; there are {:?}", reply.warnings)));
        }
    }
    Ok(problems)
}

fn version<'a>(crd: &'a Crd, name: &str) -> Result<&'a Version, String> {
    crd.version(name).ok_or_else(|| format!("{} has no version {name}", crd.name))
}

/// The API server would drop a misspelt field, and the scenario would test nothing.
fn check_fields(version: &Version, object: &Value) -> Result<(), String> {
    let unknown = version.prune(&mut object.clone());
    unknown.first().map_or(Ok(()), |path| Err(format!("{} has no field {path}", version.name)))
}

/// Each top-level field that is given must be exactly so, but for schema defaults. Of metadata, only the values that are
/// given count. `null` stands for absent.
fn unexpected(judge: &Judge, version: &Version, expected: &Value, actual: &Value) -> Vec<String> {
    let [filled, actual] = [expected, actual].map(|object| {
        let mut object = object.clone();
        version.schema.apply_defaults(&mut object);
        object
    });
    let is_asked_for =
        |it: &Difference| it.expected.as_ref().is_some_and(|given| !given.is_null() || it.actual.is_some());
    let mut found = Vec::new();
    for (name, given) in expected.as_object().into_iter().flatten() {
        let wanted = filled.get(name).filter(|_| !given.is_null());
        let differing = differences(wanted, actual.get(name), &FieldPath::root().field(name)).into_iter();
        found.extend(differing.filter(|it| name != "metadata" || is_asked_for(it)));
    }
    found.iter().filter(|difference| !judge.is_harmless(version, difference)).map(ToString::to_string).collect()
}
