//! Generating sequences of writes, having them judged, and reporting what fails.

use std::collections::HashMap;

use crdhook_core::conversion::Converter;
use crdhook_schema::Crd;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::objects::general;
use super::writes::{Writer, without_identity};
use super::{Law, Outcome, Progress, Rejected, Verifier, Violation, shrink};
use crate::apiserver::ApiServer;
use crate::judge::{AMBIGUOUS, Judge, Judged, Mistake, WOULD_LOSE, WRONGLY_PRUNED};
use crate::scenario::{Backend, Client, Rejection, Step, Verb};

/// Each trial replays a sequence, which takes a real cluster about a second.
const SHRINKING_TRIALS: usize = 250;
/// Past this many different failures, more are reported as they came.
const MAX_SHRUNK: usize = 12;

pub(super) struct Sequences<'a> {
    verifier: &'a Verifier<'a>,
    crd: &'a Crd,
    is_own_annotation: &'a dyn Fn(&str) -> bool,
    outcome: &'a mut Outcome,
    progress: Progress<'a>,
    rng: StdRng,
    is_stopped: bool,
}

impl<'a> Sequences<'a> {
    pub fn new(
        verifier: &'a Verifier,
        crd: &'a Crd,
        is_own_annotation: &'a dyn Fn(&str) -> bool,
        outcome: &'a mut Outcome,
        progress: Progress<'a>,
    ) -> Self {
        let rng = StdRng::seed_from_u64(verifier.seed);
        Self { verifier, crd, is_own_annotation, outcome, progress, rng, is_stopped: false }
    }

    /// Shares the writes out among models that each store another version.
    pub fn run_on_models(&mut self, server: impl Fn() -> ApiServer<'a>) {
        let (verifier, versions) = (self.verifier, &self.crd.versions);
        let stored = Vec::from_iter(versions.iter().filter(|it| versions.len() > 1 && (it.served || it.storage)));
        // An object that has failed by itself would only fail again, and at length.
        let real = if self.outcome.passed() { &verifier.objects[..] } else { &[] };
        for (index, version) in stored.iter().enumerate() {
            let share = (verifier.cases + index) / stored.len();
            self.run(&mut server().storing(version), share, if version.storage { real } else { &[] });
        }
    }

    /// Makes a few writes to each of the `objects`, and then `count` to generated ones.
    pub fn run(&mut self, backend: &mut dyn Backend, count: usize, objects: &[Value]) {
        let crd = self.crd;
        let mut judge = Judge::new(crd, backend, "generated", self.is_own_annotation);
        judge.keys.extend(self.verifier.hints.identities.iter().cloned());
        for object in objects.iter().filter(|object| crd.defines(object)) {
            let Some(version) = object["apiVersion"].as_str().and_then(|name| crd.version(name)) else { continue };
            let body = without_identity(&judge.content(version, &self.settled(object, &version.name)));
            self.sequence(&mut judge, Some(Step::new(Verb::Create, &version.name, body)), 4);
        }
        let mut left = count;
        while left > 0 && !self.is_stopped {
            let length = self.rng.random_range(4..=14).min(left);
            left -= self.sequence(&mut judge, None, length).max(1);
        }
    }

    /// The object once it has given up what is not meant to be saved, such as a predecessor's annotation. What is read
    /// from that comes from nothing that a client can see afterwards.
    fn settled(&self, object: &Value, home: &str) -> Value {
        let webhook = self.verifier.webhook;
        let gives_up = Converter::of(webhook).mappings().any(|mapping| !mapping.unsaved().is_empty());
        let mut tour = webhook.crd().versions.iter().map(|version| &*version.name).chain([home]).filter(|_| gives_up);
        tour.try_fold(object.clone(), |object, version| webhook.convert(object, version))
            .unwrap_or_else(|_| object.clone())
    }

    /// Returns how many writes it made, which is fewer than `length` if one went wrong.
    fn sequence(&mut self, judge: &mut Judge, mut first: Option<Step>, length: usize) -> usize {
        let mut rng = StdRng::seed_from_u64(self.rng.random());
        let (is_careless, opens_with_pruning) = (self.verifier.guarded, first.is_none() && rng.random_bool(0.4));
        let (hints, manifests) = (&self.verifier.hints, HashMap::new());
        let mut writer =
            Writer { rng: &mut rng, hints, is_careless, manifests, opens_with_pruning, marks: 0, on_subresource: None };
        let (mut steps, mut made) = (Vec::new(), 0);
        while made < length && !self.is_stopped {
            let Some(step) = first.take().or_else(|| writer.next(judge)) else { break };
            let judged = judge.play(&step);
            made += 1;
            self.is_stopped = !(self.progress)(1);
            let warned = Warned::by(&judged);
            match &judged.result {
                Err(rejection) => *self.outcome.rejections.entry(reason(rejection)).or_default() += 1,
                Ok(_) => {
                    self.outcome.writes += 1;
                    self.outcome.partly_judged += usize::from(judged.is_partial);
                    judge.let_off.iter().for_each(|&reason| *self.outcome.let_off.entry(reason).or_default() += 1);
                    let applies = step.verb == Verb::Apply || step.client == Some(Client::KubectlApply);
                    writer.manifests.extend(applies.then(|| (step.manager.clone(), step.clone())));
                }
            }
            let mistake = judged.mistakes.iter().min_by_key(|mistake| self.is_note(judge, mistake, &warned));
            steps.extend((judged.result.is_ok() || mistake.is_some() || judge.views.is_empty()).then_some(step));
            if let Some(mistake) = mistake.filter(|_| !self.is_stopped) {
                self.report(judge, steps, mistake, &warned);
                break;
            }
        }
        judge.clear();
        made
    }

    fn report(&mut self, judge: &mut Judge, mut steps: Vec<Step>, mistake: &Mistake, warned: &Warned) {
        let (is_note, field) = (self.is_note(judge, mistake, warned), field(judge, mistake));
        let (wrong, to) = (Some(mistake.wrong), &mistake.version);
        if self.outcome.count_again(is_note, |known| (known.wrong, &known.to, &known.field) == (wrong, to, &field)) {
            return;
        }
        let mut problem = mistake.problem.clone();
        let trials = if self.outcome.list(is_note).len() < MAX_SHRUNK { SHRINKING_TRIALS } else { 0 };
        steps = shrink::steps(steps, trials, &mut |steps| {
            self.is_stopped = self.is_stopped || !(self.progress)(0);
            let Some((last, earlier)) = steps.split_last().filter(|_| !self.is_stopped) else { return false };
            judge.clear();
            earlier.iter().for_each(|step| drop(judge.play(step)));
            let judged = judge.play(last);
            let warned = Warned::by(&judged);
            let is_same = |again: &&Mistake| {
                (again.wrong, &again.version, self.is_note(judge, again, &warned))
                    == (mistake.wrong, &mistake.version, is_note)
                    && self::field(judge, again) == field
            };
            judged.mistakes.iter().find(is_same).map(|again| problem = again.problem.clone()).is_some()
        });
        let (from, object) = steps.last().map(|last| (last.version.clone(), last.body.clone())).unwrap_or_default();
        let violation = Violation::new(Law::broken_by(mistake.wrong), &from, to, object, problem);
        let stored = judge.backend.stored_version().into();
        self.outcome.list(is_note).push(Violation { wrong, field, steps, stored, ..violation });
    }

    fn is_note(&self, judge: &Judge, mistake: &Mistake, warned: &Warned) -> bool {
        let field = field(judge, mistake);
        (mistake.needs_guard && !self.verifier.guarded) || self.verifier.allows(&field) || warned.names(&field)
    }
}

/// What a write was warned that it loses. Only one that may not be refused is admitted so, and its fault is not silent.
struct Warned(Vec<String>);

impl Warned {
    fn by(judged: &Judged) -> Self {
        let warnings = judged.result.iter().flat_map(|reply| &reply.warnings);
        Self(warnings.filter(|warning| warning.contains(WOULD_LOSE)).cloned().collect())
    }

    fn names(&self, field: &str) -> bool {
        let stem =
            |path: &str| path.split(['[', '*']).next().unwrap_or_default().trim_end_matches(['.', ',']).to_owned();
        let field = stem(field);
        let mut paths = self.0.iter().flat_map(|warning| warning.split(' ')).map(stem);
        !field.is_empty()
            && paths.any(|path| {
                (path.contains('.') || path == "status") && (field.starts_with(&path) || path.starts_with(&field))
            })
    }
}

fn field(judge: &Judge, mistake: &Mistake) -> String {
    judge.crd.version(&mistake.version).map(|version| general(&version.schema, &mistake.path)).unwrap_or_default()
}

fn reason(rejection: &Rejection) -> Rejected {
    match rejection.code {
        409 => Rejected::Conflict,
        _ if rejection.is_server_failure() => Rejected::Failed,
        _ if rejection.message.contains(WRONGLY_PRUNED) => Rejected::WronglyPruned,
        _ if rejection.message.contains("has no place for an item") => Rejected::MissingKey,
        _ if rejection.message.contains(AMBIGUOUS) => Rejected::AmbiguousItem,
        _ if rejection.message.contains(WOULD_LOSE) => Rejected::WouldLoseField,
        _ => Rejected::Invalid,
    }
}
