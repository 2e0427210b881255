//! Bringing an object's saved data into line with today's rules.

use crdhook_schema::managed_fields::Entry;
use crdhook_schema::{FieldPath, path};
use serde_json::Value;

use super::Converter;
use super::restore::Options;
use crate::conversion::annotations::diff::Granularity;
use crate::conversion::annotations::unpacked::with_annotations;
use crate::conversion::apply::purpose::Purpose;

impl Converter {
    /// Takes an object whose edits the guard has all seen to every other version and back. That moves saved data to any
    /// place that it now has, and drops what is forged or overridden.
    pub(crate) fn settle(&self, object: &Value, version: usize, managers: Option<&[Entry]>) -> Value {
        let options = Options { saved_data_wins: managers.is_some(), ..Options::plain(managers.unwrap_or_default()) };
        let is_end = |end: usize| self.links.iter().filter(|link| link.ends().contains(&end)).count() == 1;
        let (converter, mut settled) = (self.widened_for(object), self.apart(object.clone()));
        for end in (0..self.sides.len()).filter(|&end| end != version && is_end(end)) {
            settled = converter.carry(converter.carry(settled, version, end, options), end, version, options);
        }
        let settled = with_annotations(settled);
        let has_moved_status = self.crd.versions[version].status_subresource
            && settled.get("status") != object.get("status")
            && self.has_saved(object);
        if has_moved_status { converter.with_status_saved(&settled, version, object.get("status")) } else { settled }
    }

    /// The versions in which an update would change the status of an object that is stored in its `own`.
    pub(crate) fn versions_that_move_status_in(&self, object: &Value, own: usize, managers: &[Entry]) -> Vec<usize> {
        let moves_status_in = |&other: &usize| {
            let mut stored = self.convert(self.convert_managed(object.clone(), managers, own, other), other, own);
            self.crd.versions[own].schema.apply_defaults(&mut stored);
            stored.get("status") != object.get("status")
        };
        let saved_for = self.versions_saved_on(object).into_iter();
        saved_for.filter(|&other| self.is_served(&self.crd.versions[other].name)).filter(moves_status_in).collect()
    }

    /// The object with the status that it had, and annotations for what has moved into it. The API server would discard
    /// the one change and store the other.
    fn with_status_saved(&self, settled: &Value, version: usize, status: Option<&Value>) -> Value {
        let mut object = settled.clone();
        path::set(&mut object, &FieldPath::from("status"), status.cloned());
        for hop in self.all_hops_from(version) {
            let [full, shown] =
                [settled, &object].map(|it| self.content(&self.convert(it.clone(), version, hop.destination)));
            let mut saved = self.saved_annotations(&object);
            saved.extend(hop.annotations_for(&full, &shown, Purpose::default(), Granularity::Subtrees).into_map());
            self.replace_saved(&mut object, saved);
        }
        object
    }
}
