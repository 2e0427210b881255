//! Carrying an edit from the client's version to every other.

use crdhook_schema::managed_fields::Entry;
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, total_bytes};
use crdhook_schema::{FieldPath, path};
use serde_json::{Map, Value};

use super::audit::{Edit, audit};
use super::clients::deletions::{put_back_omitted, undeleted};
use super::loss::Loss;
use super::views::{View, Views};
use crate::conversion::annotations::diff::Granularity;
use crate::conversion::rebase::fates;
use crate::conversion::rebase::pairing::{Evidence, Fates};
use crate::conversion::{Annotations, Budget, Converter, Hop, Purpose, Sent};
use crate::sabotage::Step;

/// An object's edit, to be made in every other version too.
#[derive(Clone, Copy)]
pub(super) struct Rebase<'a> {
    pub converter: &'a Converter,
    pub version: usize,
    /// The object before the edit, with the saved annotations.
    pub old: &'a Value,
    pub views: &'a Views<'a>,
    pub purpose: Purpose,
    /// The `managedFields` after the edit.
    pub managers: &'a [Entry<'a>],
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
    outcomes: Vec<Outcome<'a>>,
    rewritten: Rewritten,
}

/// The edited object in one other version.
struct Outcome<'a> {
    hop: &'a Hop<'a>,
    /// With its hidden fields, and as the plain mapping gives it.
    kept: Value,
    plain: Value,
    /// The annotations of whole subtrees that make the one of the other, if they have been written already.
    annotations: Option<Annotations<'static>>,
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

    fn exactly(self, new: &Value) -> Rewritten {
        let Self { converter, purpose, views, .. } = self;
        let Some(View { hop: first, .. }) = views.neighbours.first() else { return Rewritten::default() };
        let (before, mut after) = (&views.own, converter.content(new));
        first.fill_defaults(first.from, &mut after);
        let undeleted = undeleted(Some(&first.from.identities), [before, &after], &Evidence::none());
        let mut walk = Walk { rebase: self, outcomes: Vec::new(), rewritten: Rewritten::default() };
        walk.onward(&views.neighbours, Edit { before, after: &after, undeleted: &undeleted }, &Evidence::none());

        let Walk { mut outcomes, mut rewritten, .. } = walk;
        let mut annotations = |fine| {
            let mut in_versions = outcomes.iter_mut().map(|Outcome { hop, kept, plain, annotations }| {
                let written = annotations.take_if(|_| fine == Granularity::Subtrees);
                written.unwrap_or_else(|| hop.annotations_for(kept, plain, purpose, fine))
            });
            let mut all = in_versions.next().unwrap_or_default();
            all.extend(in_versions.flatten());
            all
        };
        let own = new["metadata"]["annotations"].as_object().into_iter().flatten();
        let own = own.filter(|(key, _)| !converter.is_saved_key(key));
        let fits = |fine: &Annotations| total_bytes(own) + views.carried.bytes() + fine.bytes() <= ANNOTATION_LIMIT;
        let fine = purpose.needs_field_annotations().then(|| annotations(Granularity::Fields)).filter(fits);
        let mut saved = views.carried.clone();
        saved.extend(fine.unwrap_or_else(|| annotations(Granularity::Subtrees)));
        rewritten.saved = saved.into_map();
        rewritten.losses.retain(|loss| converter.is_served(&loss.version) && Step::Audit.is_on());
        rewritten
    }
}

impl Rewritten {
    fn harms_nothing(&self) -> bool {
        self.losses.is_empty() && !self.replaces_an_exact_value
    }
}

impl<'a> Walk<'a> {
    /// `evidence` is what is known of the items that `edit` has changed.
    fn onward(&mut self, views: &'a [View<'a>], edit: Edit, evidence: &Evidence) {
        for view @ View { hop, full, seen, further, .. } in views {
            // What the edit has left as it was in one version, it leaves so in those beyond.
            if edit.before == edit.after {
                self.onward(further, Edit { before: full, after: full, undeleted: full }, evidence);
                let plain = Sent::mapped(hop, edit.after, seen).there();
                self.outcomes.push(Outcome { hop, kept: full.clone(), plain, annotations: None });
                continue;
            }
            let after = hop.there_with_every_item(edit.after);
            let undeleted = (edit.undeleted != edit.after).then(|| hop.there_with_every_item(edit.undeleted));
            let plain = Edit { before: seen, after: &after, undeleted: undeleted.as_ref().unwrap_or(&after) };
            let (outcome, fates) = self.carry_edit(view, [edit, plain], evidence);
            let [was, is] = [full, &outcome.kept].map(|object| hop.defaulted(hop.to, object));
            self.rewritten.changes_another_spec |= !super::same_content(&was, &is);
            self.onward(further, Edit { before: full, after: &outcome.kept, ..plain }, &Evidence::of(|| fates));
            self.outcomes.push(outcome);
        }
    }

    /// The edited object in the view's version, and what became of the items there. `plain` is the plain mapping of the
    /// edit, with every item.
    fn carry_edit(&mut self, view: &'a View, [edit, plain]: [Edit; 2], evidence: &Evidence) -> (Outcome<'a>, Fates) {
        let View { hop, full, lasting_annotations, further, .. } = view;
        let mut evidence = Evidence::of(|| match Step::FollowItemsAcrossVersions.is_on() {
            true => fates::across(hop, [edit.before, edit.after], evidence),
            false => Fates::new(),
        });
        evidence.is_passed_on = !further.is_empty();
        let sent = Sent::mapped(hop, edit.after, plain.after);
        let (wanted, now) = (sent.rebased([full, plain.before, plain.after], &evidence), sent.there());
        let save = |object: &Value| hop.annotations_for(object, &now, self.rebase.purpose, Granularity::Subtrees);
        let read = |annotations: &Annotations| hop.read_with(&sent, annotations, self.rebase.managers);
        // What counts is the object that conversion will make of the annotations.
        let (kept, annotations) = match lasting_annotations {
            Some(lasting) => (read(lasting).target, None),
            None => {
                let annotations = save(&wanted);
                match read(&annotations) {
                    restored if restored.is_unedited && restored.target == wanted => (wanted, Some(annotations)),
                    _ => (read(&save(&sent.approximation(&wanted).into_object())).target, None),
                }
            }
        };
        let mut audit = audit(hop, plain, [full, &kept], &evidence);
        self.rewritten.losses.append(&mut audit.losses);
        self.rewritten.replaces_an_exact_value |= audit.replaces_an_exact_value;
        (Outcome { hop, kept, plain: now, annotations }, evidence.merged.take())
    }
}
