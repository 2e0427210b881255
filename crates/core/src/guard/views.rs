//! The object before an edit, as each version has it.

use crdhook_schema::path::find_mut;
use serde_json::Value;

use super::Write;
use crate::conversion::{Annotations, Converter, Hop, Options, Sent};

pub(super) struct Views<'a> {
    /// What mappings see of it in the client's version, with its defaults.
    pub own: Value,
    pub neighbours: Vec<View<'a>>,
    /// The saved annotations that no version has a place for.
    pub carried: Annotations<'static>,
    /// Whether every saved value is back in its version, and none has a place in the client's that it did not have.
    pub is_settled: bool,
    /// Whether a saved value has a place in a status, which it can take only by a write in another version.
    pub has_placed_status: bool,
}

/// The object in one other version.
pub(super) struct View<'a> {
    /// The hop that leads there.
    pub hop: Hop<'a>,
    /// With its hidden fields.
    pub full: Value,
    /// As the plain mapping gives it, with every item.
    pub seen: Value,
    /// The annotations that the hop has read, if the edit cannot change them.
    pub lasting_annotations: Option<Annotations<'static>>,
    pub further: Vec<Self>,
}

impl<'a> Views<'a> {
    /// `old` is in the version of the write.
    pub fn of(converter: &'a Converter, write: Write<'a>, old: &Value) -> Self {
        let (origin, keeps_annotations) = (write.version, write.subresource.is_some());
        let (mut own, carried) =
            (converter.content(old), Annotations::borrowed(converter.saved_entries(old)).into_owned());
        // An edit of what all versions have in common affects no mapping, so it need not be carried over.
        for unread in write.unread {
            let places = find_mut(&mut own, unread).zip(unread.find(write.object));
            places.into_iter().for_each(|(was, is)| was.clone_from(is));
        }
        let lacking = converter.hops_away(origin, origin).next().filter(|hop| hop.lacks_defaults(hop.from, &own));
        lacking.iter().for_each(|hop| hop.fill_defaults(hop.from, &mut own));
        let options = Options::plain(write.managed_fields[1]);
        let mut search = Search {
            converter,
            origin,
            options,
            keeps_annotations,
            untaken: carried,
            is_unedited: true,
            has_placed_status: false,
        };
        let neighbours = search.beyond(origin, &own);
        let is_settled = search.is_unedited && search.untaken.is_empty() && lacking.is_none();
        Self { own, neighbours, carried: search.untaken, is_settled, has_placed_status: search.has_placed_status }
    }
}

struct Search<'a> {
    converter: &'a Converter,
    origin: usize,
    options: Options<'a>,
    keeps_annotations: bool,
    /// The annotations that no hop has taken yet.
    untaken: Annotations<'static>,
    is_unedited: bool,
    has_placed_status: bool,
}

impl<'a> Search<'a> {
    fn beyond(&mut self, version: usize, content: &Value) -> Vec<View<'a>> {
        let hops = self.converter.hops_away(version, self.origin);
        let view = |hop: Hop<'a>| {
            let lasting_annotations = self.keeps_annotations.then(|| self.untaken.clone());
            let seen = hop.there_with_every_item(content);
            let restored = hop.restore(&Sent::mapped(&hop, content, &seen), &mut self.untaken, self.options);
            self.is_unedited &= restored.is_unedited;
            self.has_placed_status |= restored.completed.is_some();
            let further = self.beyond(hop.destination, &restored.target);
            View { hop, full: restored.target, seen, lasting_annotations, further }
        };
        hops.map(view).collect()
    }
}
