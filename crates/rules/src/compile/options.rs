//! Checks what a conversion asks for beside its rules.

use crdhook_schema::{FieldPath, Segment, Version, names};

use super::Place;
use crate::mistake::Result;
use crate::plan::Options;
use crate::syntax::{Conversion, Field, Side};

/// Forward, then backward.
pub(super) fn compile(conversion: &Conversion, older: &Version, newer: &Version) -> Result<Option<[Options; 2]>> {
    let Conversion { omit_zero, predecessor, unsaved, .. } = conversion;
    let asks = |side: Side| predecessor[side].is_some() || !unsaved[side].is_empty();
    if !omit_zero && !asks(Side::Older) && !asks(Side::Newer) {
        return Ok(None);
    }
    let leaving = |side: Side, source: &Version, target: &Version| {
        if let Some(key) = &predecessor[side] {
            let checked = names::annotation_key(&key.text);
            checked.map_err(|problem| key.at.mistake(format!("this is not an annotation's key: {problem}")))?;
        }
        Ok(Options {
            source: source.clone(),
            target: target.clone(),
            omit_zero: *omit_zero,
            predecessor: predecessor[side].as_ref().map(|key| key.text.clone()),
            unsaved: unsaved[side].iter().map(|field| unsaved_path(field, source)).collect::<Result<_>>()?,
        })
    };
    Ok(Some([leaving(Side::Older, older, newer)?, leaving(Side::Newer, newer, older)?]))
}

fn unsaved_path(field: &Field, version: &Version) -> Result<FieldPath> {
    if field.path.iter().any(|step| matches!(step, Segment::Index(_) | Segment::Item(_))) {
        return Err(field.at.mistake("`unsaved` cannot name single items").help("write `[*]` for every item"));
    }
    Ok(Place::root(version).find_writable(field)?.path)
}
