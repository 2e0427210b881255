//! Changes as findings that people read: equal ones together, with one example.

use std::collections::HashMap;

use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::{printable, to_yaml};
use crdhook_model::diff::{Change, Severity};

/// How many further places, and how many stored objects, a finding names.
const PLACES: usize = 5;
const OBJECTS: usize = 20;

/// Changes with one verdict and the same words. Unless they are safe, their fields must have one name too, as when a Go type
/// is used in many places.
pub(super) fn groups<'a>(changes: impl Iterator<Item = (&'a Change, Verdict)>) -> Vec<(Vec<&'a Change>, Verdict)> {
    let (mut groups, mut positions) = (Vec::<(Vec<&Change>, Verdict)>::new(), HashMap::new());
    for (change, verdict) in changes {
        let name =
            change.field.as_deref().filter(|_| change.severity != Severity::Safe).and_then(|it| it.rsplit('.').next());
        let position = *positions.entry((words(change), name, verdict as u8)).or_insert(groups.len());
        groups.extend((position == groups.len()).then_some((Vec::new(), verdict)));
        groups[position].0.push(change);
    }
    groups
}

pub(super) fn finding(first: &Change, others: &[&Change], verdict: Verdict) -> Finding {
    let mut message = words(first) + "\n";
    if !others.is_empty() {
        let named = |other: &&Change| {
            if other.crd == first.crd { place(other) } else { format!("{} {}", other.crd, place(other)) }
        };
        message +=
            &format!("in {} places; also {}\n", others.len() + 1, listed(others.iter().map(named).collect(), PLACES));
    }
    let update = first.update.iter().flat_map(|update| {
        let titles = if update.applied {
            ["one manager applies", "and another now gets a conflict for"]
        } else {
            ["an update from", "to"]
        };
        titles.into_iter().zip([&update.from, &update.to])
    });
    for (title, object) in first.example.iter().map(|example| ("example", example)).chain(update) {
        message += &format!("{title}:\n");
        message.extend(to_yaml(object).lines().map(|line| format!("  {line}\n")));
    }
    let mut objects = Vec::from_iter([first].iter().chain(others).flat_map(|change| change.objects.iter().cloned()));
    objects.sort();
    objects.dedup();
    if !objects.is_empty() {
        message += &format!("stored objects: {}\n", listed(objects, OBJECTS));
    }
    Finding::about(&first.crd, place(first), verdict, message)
}

/// The verdict and what changed, on one line.
pub(super) fn words(change: &Change) -> String {
    let severity = match change.severity {
        Severity::Breaking => "breaking",
        Severity::Unknown => "unknown",
        Severity::Safe => "safe",
    };
    format!("{severity}: {}", printable(&Vec::from_iter(change.message.split_whitespace()).join(" ")))
}

/// Such as `v1 spec.size`.
pub(super) fn place(change: &Change) -> String {
    let parts = Vec::from_iter(change.version.iter().chain(&change.field).map(String::as_str));
    if parts.is_empty() { "the CRD".into() } else { parts.join(" ") }
}

fn listed(all: Vec<String>, most: usize) -> String {
    let (listed, more) = all.split_at(all.len().min(most));
    listed.join(", ") + &if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) }
}
