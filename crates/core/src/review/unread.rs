//! Subtrees that stay as the text that they came in. The parsed object has a placeholder for each.

use crdhook_schema::FieldPath;
use crdhook_schema::path::find_mut;
use crdhook_schema::scanner::{Malformed, Scanner};
use serde_json::{Map, Value};

use crate::conversion::Common;

/// Any single value would do, since a placeholder is known by its place. This one equals nothing that an API server sends.
pub(super) const PLACEHOLDER: u64 = u64::MAX;
/// Stands in the old object of an update for a subtree that the new object has otherwise.
pub(super) const EARLIER_PLACEHOLDER: u64 = u64::MAX - 1;

/// Is offered a subtree, and may step over it. It then returns the placeholder.
pub(super) type Skips<'s, 'a> = &'s mut dyn FnMut(&mut Scanner<'a>, &'a Common) -> Option<u64>;

#[derive(Clone, Copy)]
pub(super) struct Unread<'a> {
    pub place: &'a Common,
    pub path: &'a FieldPath,
    pub json: &'a str,
}

impl<'a> Unread<'a> {
    /// Steps over the next value, if it is plain.
    pub fn skip(scanner: &mut Scanner<'a>, place: &'a Common) -> Option<Self> {
        let (path, mut trial) = (place.path.as_ref()?, *scanner);
        let (json, ()) = trial.spanned(|trial| place.skip_plain(trial)).ok()?;
        *scanner = trial;
        Some(Self { place, path, json })
    }

    /// Parses it into the object, but for the subtrees in it that `skips` steps over.
    pub fn parse_into(self, object: &mut Value, skips: Skips<'_, 'a>) {
        let value = parse_inside(&mut Scanner::new(self.json), self.place, skips);
        if let Some(place) = find_mut(object, self.path) {
            // Only a text with half a surrogate pair can be skipped and not parsed, and Go writes none.
            *place = value.unwrap_or_else(|_| self.json.into());
        }
    }
}

/// Parses a value. `skips` is offered each object and list that is copied, the largest first.
pub(super) fn parse<'a>(
    scanner: &mut Scanner<'a>,
    place: Option<&'a Common>,
    skips: Skips<'_, 'a>,
) -> Result<Value, Malformed> {
    let Some(place) = place.filter(|place| place.path.is_some() && matches!(scanner.peek(), b'{' | b'[')) else {
        return scanner.value();
    };
    match place.is_copied.then(|| skips(scanner, place)).flatten() {
        Some(placeholder) => Ok(placeholder.into()),
        None => parse_inside(scanner, place, skips),
    }
}

fn parse_inside<'a>(scanner: &mut Scanner<'a>, place: &'a Common, skips: Skips<'_, 'a>) -> Result<Value, Malformed> {
    if scanner.peek() != b'{' {
        return scanner.value();
    }
    let mut fields = Map::new();
    scanner.fields(|scanner, name| {
        parse(scanner, place.property(&name), skips).map(|value| _ = fields.insert(name.into_owned(), value))
    })?;
    Ok(fields.into())
}
