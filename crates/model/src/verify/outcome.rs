use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crdhook_core::conversion::UnusedRule;
use serde::Serialize;
use serde_json::Value;

use crate::judge::{LetOff, Wrong};
use crate::scenario::Step;

/// What the lossless layer promises for any mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Law {
    /// There and back gives the original object.
    RoundTrip,
    /// What a client writes in one version it reads back, and fields that it could not see stay as they were.
    EditsWin,
    /// Server-side apply removes the fields that were dropped, and no others.
    ApplyPrunes,
    /// No content makes a conversion fail.
    Total,
}

/// What a [`Verifier`](super::Verifier) found. It prints as the report of the `verify` command.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[must_use]
pub struct Outcome {
    /// The CRD's name.
    pub crd: String,
    /// The seed that gives these cases again.
    pub seed: u64,
    /// How many objects were tried.
    pub cases: usize,
    /// How many writes were admitted and judged.
    pub writes: usize,
    /// How many of those could be judged only in part, because the backend would not create an object to compare with.
    pub partly_judged: usize,
    /// How many writes were not admitted, by reason.
    pub rejections: BTreeMap<Rejected, usize>,
    /// How many admitted writes had a result that the judge accepted in place of the one it expected, by reason.
    pub let_off: BTreeMap<LetOff, usize>,
    /// How many values somebody else's webhook changed only as Go's types do.
    pub harmless: usize,
    /// The broken laws.
    pub violations: Vec<Violation>,
    /// What went wrong and fails nothing: it was allowed, the write drew a warning of it, or it needs a guard where
    /// conversion was tried alone.
    pub notes: Vec<Violation>,
    /// The rules that no case met, and that are therefore untested.
    pub unused_rules: Vec<UnusedRule>,
    /// What else was seen, under keys such as `v1 to v1alpha1`.
    pub steps: BTreeMap<String, Observations>,
}

/// Why a generated write was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Rejected {
    /// The guard could not keep a hidden field beside the edit.
    WouldLoseField,
    /// The guard could not tell which list item a hidden field belongs to.
    AmbiguousItem,
    /// The stored version needs a key for a new list item that the client's version cannot supply.
    MissingKey,
    /// The guard saw that apply had pruned a field that it had just set.
    WronglyPruned,
    /// An apply without `force` met another manager.
    Conflict,
    /// The schema or a validation refused it.
    Invalid,
    /// The server or the webhook failed.
    Failed,
}

/// A law that is broken between two versions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The law.
    pub law: Law,
    /// What went wrong in the last of the `steps`, if a write broke the law.
    pub wrong: Option<Wrong>,
    /// The field at fault, as the schema has it; empty if it is no one field.
    pub field: String,
    /// The version of `object`, or of the write.
    pub from: String,
    /// The version that it went through, or in which the fault shows.
    pub to: String,
    /// How many cases broke it.
    pub cases: usize,
    /// A small object that breaks it, or the body of the last step.
    pub object: Value,
    /// A few writes that break it; none if converting `object` does.
    pub steps: Vec<Step>,
    /// The version that was stored.
    pub stored: String,
    /// How it does.
    pub problem: String,
}

/// What happens to objects on their way from one version to another, within the laws.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Observations {
    /// The fields that travel in annotations, always or for some values.
    pub saved: BTreeSet<String>,
    /// An `identities` line for each list whose items hide fields, and have nothing that tells them apart.
    pub missing_identities: BTreeSet<String>,
    /// The status fields that do not come back, where no guard lets status be saved.
    pub lost_status: BTreeSet<String>,
    /// How many valid objects became ones that the target's schema would refuse.
    pub refused_objects: usize,
    /// The fields that it would refuse, each with one example.
    pub refusals: BTreeMap<String, String>,
}

impl Law {
    pub(super) fn broken_by(wrong: Wrong) -> Self {
        match wrong {
            Wrong::Pruning | Wrong::Disowned => Self::ApplyPrunes,
            Wrong::Failed => Self::Total,
            _ => Self::EditsWin,
        }
    }
}

impl Violation {
    /// The first case of an object that breaks a law on its way between two versions.
    pub(super) fn new(law: Law, from: &str, to: &str, object: Value, problem: String) -> Self {
        let (wrong, field, steps, stored) = Default::default();
        Self { law, wrong, field, from: from.into(), to: to.into(), cases: 1, object, steps, stored, problem }
    }
}

impl Outcome {
    pub(super) fn new(crd: &str, seed: u64) -> Self {
        Self { crd: crd.into(), seed, ..Self::default() }
    }

    pub(super) fn list(&mut self, is_note: bool) -> &mut Vec<Violation> {
        if is_note { &mut self.notes } else { &mut self.violations }
    }

    /// Counts one more case of a violation, if it is known. Only the first is shrunk and reported.
    pub(super) fn count_again(&mut self, is_note: bool, is_same: impl Fn(&Violation) -> bool) -> bool {
        self.list(is_note).iter_mut().find(|known| is_same(known)).map(|known| known.cases += 1).is_some()
    }

    /// Whether every law held.
    pub fn passed(&self) -> bool {
        self.violations.is_empty()
    }

    /// For a test.
    ///
    /// # Panics
    /// With the report, if a law was broken.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "{self}");
    }
}

impl fmt::Display for Law {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RoundTrip => "round trip",
            Self::EditsWin => "edits win",
            Self::ApplyPrunes => "apply prunes",
            Self::Total => "total",
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.cases + self.writes + self.violations.len() == 0 {
            return writeln!(f, "{}: nothing to try, for want of a second version or of objects", self.crd);
        }
        for (step, seen) in &self.steps {
            // Parents are saved along with their fields, and would only repeat them.
            let beneath =
                |path: &str, other: &str| path.strip_prefix(other).is_some_and(|rest| rest.starts_with(['.', '[']));
            let deepest = |path: &&String| !seen.saved.iter().any(|other| beneath(other, path));
            section(f, &format!("{step}, kept in annotations"), seen.saved.iter().filter(deepest))?;
            let unidentified = &seen.missing_identities;
            section(f, &format!("{step}, lists in which an edit may be refused for want of"), unidentified)?;
            section(f, &format!("{step}, status that is lost"), &seen.lost_status)?;
            let refusals = seen.refusals.iter().map(|(path, example)| format!("{path}: {example}"));
            section(f, &format!("{step}, the target schema would refuse {} objects", seen.refused_objects), refusals)?;
        }
        let let_off = self.let_off.iter().map(|(reason, count)| format!("{count}: {reason}"));
        section(f, "results that were let off", let_off)?;
        section(f, "rules that no case used", &self.unused_rules)?;
        self.notes.iter().try_for_each(|note| write!(f, "note: {note}"))?;
        self.violations.iter().try_for_each(|violation| write!(f, "FAILED: {violation}"))?;
        writeln!(f, "{}", self.summary())
    }
}

impl Outcome {
    /// The last lines of the report: what was tried, and the verdict.
    pub fn summary(&self) -> String {
        let Self { crd, cases, writes, partly_judged, harmless, seed, .. } = self;
        let reason = |(reason, count): (&Rejected, _)| {
            let reason = match reason {
                Rejected::WouldLoseField => "would lose a field",
                Rejected::AmbiguousItem => "left open which item is which",
                Rejected::MissingKey => "added an item without the stored version's key",
                Rejected::WronglyPruned => "were pruned wrongly",
                Rejected::Conflict => "met another manager",
                Rejected::Invalid => "were invalid",
                Rejected::Failed => "failed",
            };
            format!("{count} {reason}")
        };
        let (refused, mut lines) = (Vec::from_iter(self.rejections.iter().map(reason)).join(", "), Vec::new());
        if !refused.is_empty() {
            lines.push(format!("writes that were refused: {refused}"));
        }
        if *partly_judged > 0 {
            lines.push(format!("writes that could be judged only in part: {partly_judged}"));
        }
        if *harmless > 0 {
            let what = "a zero value or an empty struct came or went, or a value was spelt anew";
            lines.push(format!("note: {harmless} harmless differences: {what}"));
        }
        let verdict = if self.passed() { "all four laws hold" } else { "laws are broken" };
        lines.push(format!("{crd}: {verdict} in {cases} cases and {writes} writes (seed {seed})"));
        lines.join("\n")
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { law, from, to, cases, object, problem, steps, stored, .. } = self;
        let law = if self.wrong == Some(Wrong::Disagrees) { "agrees with the rules".into() } else { law.to_string() };
        writeln!(f, "\"{law}\" from {from} through {to}, in {cases} cases\n  {problem}")?;
        if steps.is_empty() {
            return writeln!(f, "  object: {object}");
        }
        writeln!(f, "  stored: {stored}\n  steps:")?;
        steps.iter().try_for_each(|step| writeln!(f, "  - {}", serde_json::to_string(step).unwrap_or_default()))
    }
}

fn section(f: &mut fmt::Formatter<'_>, title: &str, lines: impl IntoIterator<Item: fmt::Display>) -> fmt::Result {
    for (index, line) in lines.into_iter().enumerate() {
        if index == 0 {
            writeln!(f, "{title}:")?;
        }
        writeln!(f, "  {line}")?;
    }
    Ok(())
}
