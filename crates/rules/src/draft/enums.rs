//! What changed among a field's allowed values.

use crdhook_schema::Schema;
use serde_json::Value;

use super::scalar;

/// The values that only one of two enums has.
#[derive(Default)]
struct Changed<'a> {
    renamed: Vec<(&'a str, &'a str)>,
    gone: Vec<&'a Value>,
    added: Vec<&'a Value>,
}

/// The option of a move that translates the values which seem to have been renamed.
pub(super) fn table(older: &Schema, newer: &Schema) -> Option<String> {
    let row = |(old, new): &(&str, &str)| format!("{}: {}", scalar(old), scalar(new));
    let rows: Vec<String> = changed(older, newer).renamed.iter().map(row).collect();
    (!rows.is_empty()).then(|| format!(", values: {{{}}}", rows.join(", ")))
}

/// What the table leaves open, to follow the field's name.
pub(super) fn unpaired(older: &Schema, newer: &Schema) -> Option<String> {
    let listed = |values: &[&Value]| values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let Changed { gone, added, .. } = changed(older, newer);
    Some(match (older.choices(), newer.choices(), &gone[..], &added[..]) {
        (None, Some(only), ..) => format!("now allows only {}", listed(&Vec::from_iter(only))),
        (Some(only), None, ..) if older.kind == newer.kind => format!("allowed only {}", listed(&Vec::from_iter(only))),
        (.., [], []) => return None,
        (.., [], added) => format!("also allows {}", listed(added)),
        (.., gone, []) => format!("no longer allows {}", listed(gone)),
        (.., gone, added) => format!("allows {} in place of {}; pair them in `values`", listed(added), listed(gone)),
    })
}

fn changed<'a>(older: &'a Schema, newer: &'a Schema) -> Changed<'a> {
    let Some((older, newer)) = older.choices().zip(newer.choices()) else { return Changed::default() };
    let only = |these: &'a [Value], others: &[Value]| Vec::from_iter(these.iter().filter(|it| !others.contains(it)));
    let (mut renamed, mut gone, mut added) = (Vec::new(), only(older, newer), only(newer, older));
    let bare = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let signs: [fn(&str, &str) -> bool; 2] = [|old, new| old == new, |old, new| !old.is_empty() && new.contains(old)];
    for is_alike in signs {
        gone.retain(|old| {
            let Some(old) = old.as_str() else { return true };
            let fits = |new: &&Value| new.as_str().is_some_and(|new| is_alike(&bare(old), &bare(new)));
            let only_fit = added.iter().position(fits).filter(|&first| !added[first + 1..].iter().any(fits));
            renamed.extend(only_fit.and_then(|position| Some((old, added.remove(position).as_str()?))));
            only_fit.is_none()
        });
    }
    Changed { renamed, gone, added }
}
