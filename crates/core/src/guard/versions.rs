//! Carrying an edit from the client's version to every other.

use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, total_bytes};
use crdhook_schema::{FieldPath, path};
use serde_json::{Map, Value};

use super::audit::{Edit, audit};
use super::clients::deletions::{put_back_omitted, undeleted};
use super::loss::Loss;
use crate::conversion::annotations::diff::Granularity;
use crate::conversion::rebase::fates;
use crate::conversion::rebase::pairing::{Evidence, Fates};
use crate::conversion::{Budget, Converter, Hop, Options, Purpose, Sent, Unpacked};
use crate::sabotage::Step;

/// An object's edit, to be made in every other version too.
#[derive(Clone, Copy)]
pub(super) struct Rebase<'a> {
    pub converter: &'a Converter,
    pub version: usize,
    /// The object before the edit, with the saved annotations.
    pub old: &'a Value,
    pub purpose: Purpose,
    /// A write to a subresource cannot change annotations, so conversion will read the edited object with the old ones.
    pub keeps_annotations: bool,
}

/// What an edit comes to in the other versions.
#[derive(Default)]
pub(super) struct Rewritten {
    /// The saved annotations that the edited object needs.
    pub saved: Map<String, Value>,
    pub losses: Vec<Loss>,
    pub changes_another_spec: bool,
    /// The empty values that the client left out, and that stay for the sake of hidden fields.
    pub kept: Vec<FieldPath>,
    replaces_an_exact_value: bool,
}

struct Walk<'a> {
    rebase: Rebase<'a>,
    /// The old object's annotations that no hop has taken yet.
    unread: Map<String, Value>,
    /// The new annotations, as fine as apply needs them.
    fine: Map<String, Value>,
    rewritten: Rewritten,
}

impl Rebase<'_> {
    /// Rebases the edit that gave `new`, whose own saved annotations are passed over. An empty value that the client has
    /// left out is put back if a hidden field depends on it, since leaving it out is no proof of a deletion.
    pub fn sparing_omitted(self, new: &mut Value) -> Rewritten {
        let as_sent = self.exactly(new);
        if as_sent.harms_nothing() || !Step::KeepOmittedValues.is_on() {
            return as_sent;
        }
        let (mut fuller, schema) = (new.clone(), &self.converter.crd().versions[self.version].schema);
        let omitted = put_back_omitted(Some(schema), self.old, &mut fuller, &FieldPath::root());
        if omitted.is_empty() {
            return as_sent;
        }
        let mut best = self.exactly(&fuller);
        let kept = Budget::for_object(new).bisect(&omitted, &mut |paths| {
            let mut smaller = fuller.clone();
            paths.iter().for_each(|path| _ = path::remove(&mut smaller, path));
            let rewritten = self.exactly(&smaller);
            let is_as_good = rewritten.losses.len() <= best.losses.len()
                && rewritten.replaces_an_exact_value <= best.replaces_an_exact_value;
            if is_as_good {
                (fuller, best) = (smaller, rewritten);
            }
            is_as_good
        });
        *new = fuller;
        Rewritten { kept: kept.into_iter().cloned().collect(), ..best }
    }

    pub fn exactly(self, new: &Value) -> Rewritten {
        let Self { converter, version, purpose, .. } = self;
        let unpack = |object: &Value| converter.unpack(object.as_object().cloned().unwrap_or_default());
        let (Unpacked { content: mut before, saved: unread, .. }, mut after) = (unpack(self.old), unpack(new).content);
        let Some(first) = converter.hops_away(version, version).next() else { return Rewritten::default() };
        [&mut before, &mut after].into_iter().for_each(|object| first.fill_defaults(first.from, object));
        let undeleted = undeleted(Some(&first.from.identities), [&before, &after], &Evidence::none());
        let mut walk = Walk { rebase: self, unread, fine: Map::new(), rewritten: Rewritten::default() };
        walk.onward(version, &Edit { before, after, undeleted }, &Evidence::none());

        let Walk { unread: carried, fine, mut rewritten, .. } = walk;

        let own = new["metadata"]["annotations"].as_object().into_iter().flatten();
        let own = own.filter(|(key, _)| !converter.is_saved_key(key));
        if purpose.needs_field_annotations() && total_bytes(own.chain(&carried).chain(&fine)) <= ANNOTATION_LIMIT {
            rewritten.saved = fine;
        }
        carried.into_iter().for_each(|(key, value)| _ = rewritten.saved.entry(key).or_insert(value));
        rewritten.losses.retain(|loss| converter.is_served(&loss.version) && Step::Audit.is_on());
        rewritten
    }
}

impl Rewritten {
    fn harms_nothing(&self) -> bool {
        self.losses.is_empty() && !self.replaces_an_exact_value
    }
}

impl Walk<'_> {
    /// `evidence` is what is known of the items that `edit` has changed.
    fn onward(&mut self, version: usize, edit: &Edit, evidence: &Evidence) {
        let Rebase { converter, purpose, keeps_annotations, .. } = self.rebase;
        for hop in converter.hops_away(version, self.rebase.version) {
            let old_annotations = keeps_annotations.then(|| self.unread.clone());
            let full = hop.restore(&edit.before, &mut self.unread, Options::plain()).target;
            let after = hop.there_with_every_item(&edit.after);
            let now = hop.nameable(after.clone(), &edit.after, [hop.from, hop.to]);
            let (far, fates) = match edit.before == edit.after {
                true => (Edit { before: full.clone(), after: full.clone(), undeleted: full }, Fates::new()),
                false => self.carry_edit(&hop, edit, evidence, [full, after], &now, old_annotations),
            };
            let [before, after] = [&far.before, &far.after].map(|object| hop.defaulted(hop.to, object));
            self.rewritten.changes_another_spec |= !super::same_content(&before, &after);
            self.rewritten.saved.extend(hop.annotations_for(&far.after, &now, purpose, Granularity::Subtrees));
            if purpose.needs_field_annotations() {
                self.fine.extend(hop.annotations_for(&far.after, &now, purpose, Granularity::Fields));
            }
            self.onward(hop.destination, &far, &Evidence::of(|| fates));
        }
    }

    /// The edit in the hop's target version, where the object was `full`, and what became of the items there. `after` and
    /// `now` are the plain mapping of the edited object, with every item and with those that can be named.
    fn carry_edit(
        &mut self,
        hop: &Hop,
        edit: &Edit,
        evidence: &Evidence,
        [full, after]: [Value; 2],
        now: &Value,
        old_annotations: Option<Map<String, Value>>,
    ) -> (Edit, Fates) {
        let undeleted =
            if edit.undeleted == edit.after { after.clone() } else { hop.there_with_every_item(&edit.undeleted) };
        let plain = Edit { before: hop.there_with_every_item(&edit.before), after, undeleted };
        let mut evidence = Evidence::of(|| match Step::FollowItemsAcrossVersions.is_on() {
            true => fates::across(hop, [&edit.before, &edit.after], evidence),
            false => Fates::new(),
        });
        evidence.is_passed_on = self.rebase.converter.hops_away(hop.destination, self.rebase.version).next().is_some();
        let meant = Sent::new(hop, &edit.after).rebased([&full, &plain.before, &plain.after], &evidence);
        let mut annotations = old_annotations
            .unwrap_or_else(|| hop.annotations_for(&meant, now, self.rebase.purpose, Granularity::Subtrees));
        let kept = hop.restore(&edit.after, &mut annotations, Options::plain()).target;
        let mut audit = audit(hop, &plain, [&full, &kept], &evidence);
        self.rewritten.losses.append(&mut audit.losses);
        self.rewritten.replaces_an_exact_value |= audit.replaces_an_exact_value;
        (Edit { before: full, after: kept, undeleted: plain.undeleted }, evidence.merged.take())
    }
}
