use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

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
#[derive(Clone, Debug, Serialize)]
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
    /// The broken laws.
    pub violations: Vec<Violation>,
    /// What else was seen, under keys such as `v1 to v1alpha1`.
    pub steps: BTreeMap<String, Observations>,
}

/// A law that is broken between two versions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The law.
    pub law: Law,
    /// The version of `object`.
    pub from: String,
    /// The version that it went through.
    pub to: String,
    /// How many cases broke it.
    pub cases: usize,
    /// A small object that breaks it.
    pub object: Value,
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
    /// The status fields that do not come back. Status is never saved.
    pub lost_status: BTreeSet<String>,
    /// How many valid objects became ones that the target's schema would refuse.
    pub refused_objects: usize,
    /// The fields that it would refuse, each with one example.
    pub refusals: BTreeMap<String, String>,
}

impl Law {
    pub(super) const ALL: [Self; 4] = [Self::RoundTrip, Self::EditsWin, Self::ApplyPrunes, Self::Total];
}

impl Outcome {
    pub(super) fn new(crd: &str, seed: u64) -> Self {
        Self { crd: crd.into(), seed, cases: 0, violations: Vec::new(), steps: BTreeMap::new() }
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
        if self.cases == 0 {
            return writeln!(f, "{}: nothing to try, for want of a second version or of objects", self.crd);
        }
        for (step, seen) in &self.steps {
            // Parents are saved along with their fields, and would only repeat them.
            let beneath =
                |path: &str, other: &str| path.strip_prefix(other).is_some_and(|rest| rest.starts_with(['.', '[']));
            let deepest = |path: &&String| !seen.saved.iter().any(|other| beneath(other, path));
            section(f, &format!("{step}, kept in annotations"), seen.saved.iter().filter(deepest))?;
            section(f, &format!("{step}, status that is lost"), seen.lost_status.iter())?;
            let refusals = seen.refusals.iter().map(|(path, example)| format!("{path}: {example}"));
            section(f, &format!("{step}, the target schema would refuse {} objects", seen.refused_objects), refusals)?;
        }
        for Violation { law, from, to, cases, object, problem } in &self.violations {
            writeln!(
                f,
                "FAILED: \"{law}\" from {from} through {to}, in {cases} cases\n  {problem}\n  object: {object}"
            )?;
        }
        let verdict = if self.passed() { "all four laws hold" } else { "laws are broken" };
        writeln!(f, "{}: {verdict} in {} cases (seed {})", self.crd, self.cases, self.seed)
    }
}

fn section(f: &mut fmt::Formatter<'_>, title: &str, lines: impl Iterator<Item = impl fmt::Display>) -> fmt::Result {
    for (index, line) in lines.enumerate() {
        if index == 0 {
            writeln!(f, "{title}:")?;
        }
        writeln!(f, "  {line}")?;
    }
    Ok(())
}
