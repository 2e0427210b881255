//! The judge of a write. It knows only what a client can see: the object in every served version before and after,
//! its `managedFields`, and how a new object reads. So it can judge anybody's webhook.

mod difference;
mod excuses;
pub(crate) mod go;
mod hidden;
mod identity;
mod items;
mod let_off;
mod ownership;
mod places;
mod refusals;
mod twin;

use std::collections::BTreeMap;

use crdhook_schema::path::root;
use crdhook_schema::write::metadata::LAST_APPLIED;
use crdhook_schema::write::with_status_of;
use crdhook_schema::{Crd, FieldPath, Version};
use serde::Serialize;
use serde_json::{Map, Value, json};

pub(crate) use self::difference::{Difference, differences, object_differences};
pub use self::let_off::LetOff;
pub(crate) use self::let_off::LetOffs;
use self::places::{Findings, Found, Place};
pub(crate) use self::refusals::{AMBIGUOUS, WOULD_LOSE, WRONGLY_PRUNED};
use crate::scenario::{Backend, Client, Rejection, Request, Step, Verb};

/// A way in which a write went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Wrong {
    /// The client's own version does not read as it would in a CRD with only that version.
    NotAsWritten,
    /// An apply left a field that it had dropped, or took one that it had not.
    Pruning,
    /// Another version lacks a field that the write did not touch.
    Lost,
    /// Another version has a field that nobody wrote.
    Invented,
    /// A field of another version has the wrong value, or belongs to another list item.
    Misplaced,
    /// A manager no longer owns a field that is as it was.
    Disowned,
    /// The generation rose with no change to any version's spec, or stood still through one.
    Generation,
    /// A write was refused that edits nothing or only status, or that had nothing to lose.
    Refused,
    /// A request failed with an error of the server's or the webhook's.
    Failed,
    /// Another webhook converts an object otherwise than our own mappings do.
    Disagrees,
}

/// Something that a write got wrong.
#[derive(Clone, Debug)]
pub(crate) struct Mistake {
    pub wrong: Wrong,
    /// The version in which it shows.
    pub version: String,
    /// The root, if it is about no one field.
    pub path: FieldPath,
    pub problem: String,
    /// Whether conversion alone could not have done better.
    pub needs_guard: bool,
}

/// What became of one step.
pub(crate) struct Judged {
    pub result: Result<crate::scenario::Reply, Rejection>,
    pub mistakes: Vec<Mistake>,
    /// Whether some version could not be judged, because the backend would not say how a new object reads.
    pub is_partial: bool,
}

/// The object in each served version, by the version's name.
pub(crate) type Views = BTreeMap<String, Value>;

/// Follows one object through a scenario.
pub(crate) struct Judge<'a> {
    pub crd: &'a Crd,
    pub backend: &'a mut dyn Backend,
    pub name: String,
    pub is_own_annotation: &'a dyn Fn(&str) -> bool,
    /// Empty while the object does not exist.
    pub views: Views,
    /// What `views` has been since the object was made.
    pub history: Vec<Views>,
    /// The sets of fields that the author tells some list's items by.
    pub keys: Vec<Vec<String>>,
    /// Why results of the last write were accepted that were not the expected ones.
    pub let_off: LetOffs,
}

impl<'a> Judge<'a> {
    pub fn new(
        crd: &'a Crd,
        backend: &'a mut dyn Backend,
        name: &str,
        is_own_annotation: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let (views, history, keys, let_off) = Default::default();
        Self { crd, backend, name: name.into(), is_own_annotation, views, history, keys, let_off }
    }

    /// Makes a request, and judges what it did.
    pub fn play(&mut self, step: &Step) -> Judged {
        let Some(version) = self.crd.version(&step.version) else {
            let result = Err(Rejection::new(404, format!("{} has no version {}", self.crd.name, step.version)));
            return Judged { result, mistakes: Vec::new(), is_partial: false };
        };
        self.let_off.clear();
        let result = step.send(self.backend, version, &self.name, self.is_own_annotation);
        let mut judged = Judged { result, mistakes: Vec::new(), is_partial: false };
        match &judged.result {
            Err(rejection) => {
                judged.mistakes.extend(refusals::judge(self, step, version, rejection));
                if step.client == Some(Client::Restore) {
                    self.clear();
                }
            }
            Ok(_) if step.verb == Verb::Get => {}
            Ok(_) if step.verb == Verb::Delete => self.views.clear(),
            Ok(reply) => match self.read_all(step, &reply.object) {
                Err(failure) => judged.mistakes.push(Mistake::of_object(Wrong::Failed, version, failure.message)),
                Ok(after) => {
                    let mut before = std::mem::replace(&mut self.views, after);
                    // Nobody may set status by creating an object.
                    if step.client == Some(Client::Restore) && version.status_subresource {
                        before.values_mut().for_each(|view| *view = with_status_of(view.take(), None));
                    }
                    self.judge_write(step, version, &before, &mut judged);
                    self.history.push(before);
                    self.excuse_conversion_alone(step, version, &mut judged.mistakes);
                }
            },
        }
        judged
    }

    /// Deletes the object, so that the name can be used again.
    pub fn clear(&mut self) {
        // The stored version needs no conversion, and so works even where that fails.
        let stored = self.crd.version(self.backend.stored_version()).filter(|version| version.served);
        if let Some(version) = stored.or_else(|| self.served().next()) {
            let _ = self.backend.send(&Request::new(Verb::Delete, &version.name, &self.name));
        }
        self.views.clear();
        self.history.clear();
    }

    pub fn served(&self) -> impl Iterator<Item = &'a Version> + use<'a> {
        self.crd.versions.iter().filter(|version| version.served)
    }

    /// What the laws are about: the object with its defaults, and of its metadata the user's labels and annotations.
    pub fn content(&self, version: &Version, object: &Value) -> Value {
        let mut metadata = Map::from_iter([("name".into(), self.name.as_str().into())]);
        for name in ["labels", "annotations"] {
            let mut map = object["metadata"][name].as_object().cloned().unwrap_or_default();
            map.retain(|key, _| name == "labels" || !(key == LAST_APPLIED || (self.is_own_annotation)(key)));
            metadata.insert(name.into(), map.into());
        }
        let mut content = object.clone();
        content["metadata"] = metadata.into();
        version.prune(&mut content);
        version.schema.apply_defaults(&mut content);
        content
    }

    /// The content of a new object like this one, as read in `version`.
    pub fn fresh(&mut self, content: &Value, version: &Version) -> Option<Value> {
        self.backend.fresh_view(content, version).map(|view| self.content(version, &view))
    }

    fn read_all(&mut self, step: &Step, reply: &Value) -> Result<Views, Rejection> {
        let mut views = Views::new();
        for version in self.served() {
            let view = match version.name == step.version && step.verb != Verb::Scale {
                true => reply.clone(),
                false => self.backend.send(&Request::new(Verb::Get, &version.name, &self.name))?.object,
            };
            views.insert(version.name.clone(), view);
        }
        Ok(views)
    }

    fn judge_write(&mut self, step: &Step, version: &Version, before: &Views, judged: &mut Judged) {
        match twin::judge(self, step, version, before) {
            Some(mistakes) => judged.mistakes.extend(mistakes),
            None => judged.is_partial = true,
        }
        // One version may follow from fields that the client's version hides and a third shows. So each is judged by the
        // client's version, or else by any that has passed.
        let mut sound = vec![version];
        let mut open: Vec<(&Version, Option<Vec<Mistake>>)> =
            self.served().filter(|other| other.name != version.name).map(|other| (other, None)).collect();
        let mut next = 0;
        while let Some(&source) = sound.get(next) {
            next += 1;
            open.retain_mut(|(other, first)| {
                let mistakes = hidden::judge(self, step, source, other, before);
                judged.is_partial |= mistakes.is_none();
                let passes = mistakes.as_ref().is_none_or(Vec::is_empty);
                self.let_off.extend((passes && next > 1).then_some(LetOff::FollowsAThirdVersion));
                sound.extend(passes.then_some(*other));
                *first = first.take().or(mistakes);
                !passes
            });
        }
        let hidden = open.into_iter().flat_map(|(_, mistakes)| mistakes).flatten();
        judged.mistakes.extend(hidden.filter(|mistake| !self.went_with_its_parent(step, version, before, mistake)));
        if !before.is_empty() && step.client != Some(Client::Restore) {
            if step.client != Some(Client::EditManagers) {
                judged.mistakes.extend(ownership::judge(self, step, before));
            }
            // A field that went wrong explains the generation too.
            if judged.mistakes.is_empty() {
                judged.mistakes.extend(self.judge_generation(step, version, before));
            }
        }
    }

    fn judge_generation(&self, step: &Step, version: &Version, before: &Views) -> Option<Mistake> {
        let spec = |version: &Version, views: &Views| {
            let mut content = self.content(version, &views[&version.name]);
            content["metadata"] = json!({});
            if self.backend.may_have_go_types() {
                go::drop_zeros(&version.schema, &mut content);
            }
            if version.status_subresource { with_status_of(content, None) } else { content }
        };
        let changed = self.served().find(|version| spec(version, before) != spec(version, &self.views));
        let [old, new] = [before, &self.views].map(|views| views[&version.name]["metadata"]["generation"].as_u64());
        // For the API server a zero value counts, also one that Go's types add, or drop once it has been written.
        let may_move_zeros = !(step.status || step.edits_only_metadata())
            || self.served().any(|version| before[&version.name]["spec"] != self.views[&version.name]["spec"]);
        let problem = match changed {
            Some(changed) if new <= old => {
                format!("the spec of {} changed, and the generation did not rise", changed.name)
            }
            None if self.backend.may_have_go_types() && may_move_zeros => return None,
            None if new != old => "the generation rose, and no version's spec changed".into(),
            _ => return None,
        };
        Some(Mistake { needs_guard: changed.is_some(), ..Mistake::of_object(Wrong::Generation, version, problem) })
    }
}

impl Mistake {
    fn of_object(wrong: Wrong, version: &Version, problem: String) -> Self {
        Self { wrong, version: version.name.clone(), path: FieldPath::root(), problem, needs_guard: false }
    }

    fn of_field(wrong: Wrong, version: &Version, difference: &Difference) -> Self {
        let problem = format!("in {}, {difference}", version.name);
        let needs_guard = version.status_subresource && root(&difference.path) == "status";
        Self { path: difference.path.clone(), needs_guard, ..Self::of_object(wrong, version, problem) }
    }
}
