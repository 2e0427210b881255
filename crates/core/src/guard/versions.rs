//! Carrying an edit from the client's version to every other.

use serde_json::{Map, Value};

use super::loss::{self, Edit, Loss};
use crate::conversion::diff::Grain;
use crate::conversion::{ANNOTATION_LIMIT, Converter, Manner, Occasion, Sent, Unpacked};

/// What an edit comes to in the other versions.
#[derive(Default)]
pub(super) struct Rewritten {
    /// The saved annotations that the edited object needs.
    pub saved: Map<String, Value>,
    pub losses: Vec<Loss>,
    /// Warnings of list items that were paired on slight evidence.
    pub guesses: Vec<String>,
    pub changes_another_spec: bool,
}

struct Walk<'a> {
    converter: &'a Converter,
    origin: usize,
    occasion: Occasion,
    /// The old object's annotations that no hop has taken yet.
    unread: Map<String, Value>,
    /// The new annotations, as fine as apply needs them.
    fine: Map<String, Value>,
    rewritten: Rewritten,
}

impl Rewritten {
    /// `old` has the saved annotations; those of `new` are passed over.
    pub fn new(converter: &Converter, version: usize, old: &Value, new: &Value, occasion: Occasion) -> Self {
        let unpack = |object: &Value| converter.unpack(object.as_object().cloned().unwrap_or_default());
        let (Unpacked { content: mut before, saved: unread, .. }, mut after) = (unpack(old), unpack(new).content);
        if let Some(hop) = converter.hops_away(version, version).next() {
            [&mut before, &mut after].into_iter().for_each(|object| hop.fill_defaults(hop.from, object));
        }
        let undeleted = loss::undeleted(&before, &after);
        let mut walk =
            Walk { converter, origin: version, occasion, unread, fine: Map::new(), rewritten: Self::default() };
        walk.onward(version, &Edit { before, after, undeleted });

        let Walk { unread: carried, fine, mut rewritten, .. } = walk;
        let bytes = |(key, value): (&String, &Value)| key.len() + value.as_str().map_or(0, str::len);
        let own = new["metadata"]["annotations"].as_object().into_iter().flatten();
        let own = own.filter(|(key, _)| !converter.is_saved_key(key));
        if occasion.needs_fine_grain() && own.chain(&carried).chain(&fine).map(bytes).sum::<usize>() <= ANNOTATION_LIMIT
        {
            rewritten.saved = fine;
        }
        carried.into_iter().for_each(|(key, value)| _ = rewritten.saved.entry(key).or_insert(value));
        rewritten
    }
}

impl Walk<'_> {
    fn onward(&mut self, version: usize, edit: &Edit) {
        let converter = self.converter;
        for hop in converter.hops_away(version, self.origin) {
            let manner = Manner { occasion: Occasion::default(), fine: Grain::Subtrees, is_settled: false };
            let full = hop.restore(&edit.before, &mut self.unread, manner).target;
            let is_edited = edit.before != edit.after;
            let now = hop.there(&edit.after);
            let far = if is_edited {
                let plain =
                    Edit { before: hop.there(&edit.before), after: now.clone(), undeleted: hop.there(&edit.undeleted) };
                let kept = Sent::new(&hop, &edit.after).rebased(&full, &plain.before, &now);
                let (losses, guesses) = loss::find(&hop, &plain, [&full, &kept]);
                self.rewritten.losses.extend(losses);
                self.rewritten.guesses.extend(guesses);
                Edit { before: full, after: kept, undeleted: plain.undeleted }
            } else {
                Edit { before: full.clone(), after: full.clone(), undeleted: full }
            };
            let [before, after] = [&far.before, &far.after].map(|object| hop.defaulted(hop.to, object));
            self.rewritten.changes_another_spec |= !super::same_content(&before, &after);
            self.rewritten.saved.extend(hop.annotations_for(&far.after, &now, self.occasion, Grain::Subtrees));
            if self.occasion.needs_fine_grain() {
                self.fine.extend(hop.annotations_for(&far.after, &now, self.occasion, Grain::Fields));
            }
            self.onward(hop.destination, &far);
        }
    }
}
