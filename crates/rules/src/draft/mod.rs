//! A first rules file for a CRD, from the differences between its versions' schemas.

mod casts;
mod compare;
mod enums;
mod identities;
mod likeness;
mod spot;

use std::collections::BTreeSet;
use std::fmt::Write;

use crdhook_schema::{Crd, Version};
use serde_json::Value;

use self::compare::Differences;
use super::path::Shown;

/// Drafts the rules for a CRD whose file is at `crd_file`, as seen from the rules file.
///
/// The draft loads as it is. Schemas cannot say what a field means, so every rule is marked `GUESS` or `TODO`.
pub fn draft(crd: &Crd, crd_file: Option<&str>) -> String {
    let mut text = format!("name: {}\n", scalar(&crd.name));
    if let Some(file) = crd_file {
        _ = writeln!(text, "crd: {}", scalar(file));
    }
    let mut versions: Vec<&Version> = crd.versions.iter().collect();
    versions.sort_by_key(|version| age(&version.name));
    if versions.len() == 1 {
        return text
            + "\n# The CRD has one version. Add a second one to it, and run `crdhook init` again.\nconversions: []\n";
    }
    text += "\nconversions:";
    let mut missing = BTreeSet::new();
    for pair in versions.windows(2) {
        let (older, newer) = (pair[0], pair[1]);
        let Differences { rules, notes, only_older, only_newer } = compare::versions(crd, older, newer);
        _ = writeln!(text, "\n  - from: {}\n    to: {}", scalar(&older.name), scalar(&newer.name));
        text += if rules.is_empty() { "    rules: []\n" } else { "    rules:\n" };
        for (reason, rule) in rules {
            text += &comment("      # ", &reason);
            rule.lines().for_each(|line| _ = writeln!(text, "      - {line}"));
        }
        text.extend(notes.iter().map(|note| comment("    # TODO: ", note)));
        for (version, spots) in [(older, &only_older), (newer, &only_newer)] {
            if !spots.is_empty() {
                let name = scalar(&version.name);
                _ = writeln!(text, "    # Only in {name}, and kept in annotations unless a rule moves them:");
            }
            text.extend(spots.iter().map(|spot| comment("    #   ", &Shown(&spot.path).to_string())));
        }
        missing.extend(identities::missing(older, newer, &only_older));
        missing.extend(identities::missing(newer, older, &only_newer));
    }
    if !missing.is_empty() {
        text += "\n# TODO: say what tells these lists' items apart, or an edit that leaves it open is refused:\n";
    }
    text.extend(missing.iter().map(|line| comment("#   ", line)));
    text
}

/// One line, which no name from the schema can break out of.
fn comment(start: &str, text: &str) -> String {
    format!("{start}{}\n", text.replace(char::is_control, " "))
}

/// v1alpha1, v1beta1, v1, v2beta1, v2: the order in which an API is written, not Kubernetes' order of preference.
pub(super) fn age(name: &str) -> (u64, usize, u64) {
    let rest = name.strip_prefix('v').unwrap_or(name);
    let stages = ["alpha", "beta"].iter().enumerate();
    let staged =
        stages.filter_map(|(stage, word)| rest.split_once(word).map(|(major, minor)| (major, stage, minor))).next();
    let (major, stage, minor) = staged.unwrap_or((rest, 2, "0"));
    (major.parse().unwrap_or(0), stage, minor.parse().unwrap_or(0))
}

/// Text as it can stand anywhere in YAML, quoted only if it needs to be.
fn scalar(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&text.to_lowercase().as_str());
    if plain { text.to_owned() } else { Value::from(text).to_string() }
}
