//! A change that no argument shows to be safe, and the search for an object that it breaks.

use crdhook_schema::compare::losses;
use crdhook_schema::generate::Generator;
use crdhook_schema::{FaultKind, FieldPath, Version};
use serde_json::Value;

use super::edits::Vocabulary;
use super::search::{Search, may_give};
use super::write::{Written, is_inside_atomic, is_valid, is_within};
use super::{Change, Severity, Update, cel};
use crate::places::with;

pub(super) struct Doubt {
    pub symptom: Symptom,
    pub attempts: Vec<Attempt>,
}

/// How an object shows that it is this change that hits it, and not another.
pub(super) enum Symptom {
    /// The schema refuses the field.
    Refused,
    /// This CEL rule does.
    RefusedBy(Value),
    /// The field, or something in it, is pruned or gets another value.
    Lost,
    /// A new default makes the object invalid.
    DefaultRefused,
    /// The object is read with a value that nobody wrote.
    Defaulted,
}

/// What to try in the field.
pub(super) enum Attempt {
    Value(Value),
    Absent,
    /// Any valid value.
    Present,
    /// A list of this many items.
    Items(usize),
    /// A list of two items that are the same, but for this field.
    Twins(Option<String>),
    /// Two managers that each apply an item of their own.
    TwoManagers,
    /// Edits of what is at a path, after these words.
    Explore(FieldPath, Vocabulary),
}

enum Proof {
    Example(Value),
    Update(Update),
}

/// One version in two releases.
#[derive(Clone, Copy)]
pub(super) struct Versions<'a> {
    pub old: &'a Version,
    pub new: &'a Version,
    pub generator: &'a Generator<'static>,
}

impl Doubt {
    pub fn new(symptom: Symptom, attempts: impl IntoIterator<Item = Attempt>) -> Self {
        Self { symptom, attempts: attempts.into_iter().collect() }
    }

    pub fn refused(values: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Symptom::Refused, values.into_iter().map(Attempt::Value))
    }

    pub fn lost(attempt: Attempt) -> Self {
        Self::new(Symptom::Lost, [attempt])
    }

    /// The change is a break if an object that is made for it shows that, or if it has hit a stored one.
    pub fn judge(&self, change: Change, path: &FieldPath, versions: Versions) -> Change {
        match self.prove(path, versions) {
            Some(Proof::Example(object)) => change.shown_by(Some(object)),
            Some(Proof::Update(update)) => Change { severity: Severity::Breaking, update: Some(update), ..change },
            None if change.objects.is_empty() => Change { severity: Severity::Unknown, ..change },
            None => Change { severity: Severity::Breaking, ..change },
        }
    }

    fn prove(&self, path: &FieldPath, versions: Versions) -> Option<Proof> {
        let Versions { old, new, generator } = versions;
        let search = Search::new(old, generator);
        let is_hit =
            |object: &Value| self.hits(path, old, &Written::new(old, object, None), &Written::new(new, object, None));
        let list = || old.schema.at(path);
        let with_list = |lists_of: &dyn Fn(&Value) -> Vec<Value>| {
            // Rules may let only some members of a tagged union occur twice.
            let item = list().and_then(|list| list.items.as_deref())?;
            let tags =
                item.required.iter().filter_map(|name| Some((path.index(0).field(name), item.child(name)?.choices()?)));
            let members = tags.flat_map(|(tag, values)| values.iter().map(move |value| (tag.clone(), value.clone())));
            let members = members.filter_map(|(tag, value)| search.object_with(&tag, Some(value)));
            search.object_at(&path.index(0)).into_iter().chain(members).find_map(|object| {
                let lists = lists_of(path.index(0).find(&object)?).into_iter();
                let repaired = |list| Search::brief(old, generator).repaired(with(&object, path, Some(list)), path);
                lists.filter_map(repaired).find(is_hit)
            })
        };
        self.attempts.iter().find_map(|attempt| {
            let example = match attempt {
                Attempt::Value(value) => search.object_with(path, Some(value.clone())),
                Attempt::Absent => search.object_with(path, None),
                Attempt::Present => search.object_at(path),
                Attempt::Items(0) => search.object_with(path, Some(Value::Array(Vec::new()))),
                Attempt::Items(size) => with_list(&|item| {
                    let distinct = list().map(|list| generator.distinct_items(list, item, *size));
                    distinct.into_iter().chain([vec![item.clone(); *size].into()]).collect()
                }),
                Attempt::Twins(None) => with_list(&|item| vec![vec![item.clone(); 2].into()]),
                Attempt::Twins(Some(name)) => with_list(&|item| {
                    let field = list().and_then(|list| list.items.as_deref()?.child(name));
                    let values = field.map(|field| generator.several(field, 2)).unwrap_or_default();
                    let twin = |value| with(item, &FieldPath::root().field(name), Some(value));
                    vec![values.into_iter().map(twin).collect()]
                }),
                Attempt::TwoManagers => {
                    let list = list().filter(|_| !is_inside_atomic(old, path))?;
                    let one = search.object_at(&path.index(0))?;
                    let pair = generator.distinct_items(list, path.index(0).find(&one)?, 2);
                    let both = search.repaired(with(&one, path, Some(pair)), path)?;
                    let [first, second] = &path.find(&both)?.as_array()?[..] else { return None };
                    let [from, to] = [first, second].map(|item| with(&both, path, Some(vec![item.clone()].into())));
                    return is_valid(old, &from).then_some(Proof::Update(Update { from, to, applied: true }));
                }
                Attempt::Explore(at, vocabulary) => {
                    let is_stopped = |from: &Value, to: &Value| self.stops_update(path, versions, from, to);
                    let [from, to] = search.explore(at, vocabulary, |from, to| is_hit(to) || is_stopped(from, to))?;
                    if !is_hit(&to) {
                        return Some(Proof::Update(Update { from, to, applied: false }));
                    }
                    Some(search.shrunk(to, is_hit))
                }
            };
            example.filter(is_hit).map(Proof::Example)
        })
    }

    /// Whether an object, as the old version and the new one take it, shows the symptom.
    pub fn hits(&self, path: &FieldPath, old: &Version, before: &Written, after: &Written) -> bool {
        let is_new = |fault: &&_| !before.found.faults().any(|known| known == *fault);
        let is_defaulted = || losses(&after.object, &before.object).iter().any(|gained| is_within(gained, path));
        match &self.symptom {
            Symptom::Refused => after.found.structural_faults().filter(is_new).any(|fault| {
                let depth = path.len() + usize::from(fault.kind == FaultKind::Duplicate);
                is_within(&fault.path, path) && fault.path.len() == depth
            }),
            Symptom::RefusedBy(rule) => {
                after.found.rule_faults.iter().filter(is_new).any(|it| is_within(&it.path, path) && may_give(rule, it))
            }
            Symptom::Lost => losses(&before.object, &after.object).iter().any(|lost| is_within(lost, path)),
            Symptom::Defaulted => is_defaulted(),
            Symptom::DefaultRefused => {
                after.found.faults().any(|fault| is_new(&fault)) && is_defaulted() && !is_valid(old, &after.object)
            }
        }
    }

    fn stops_update(&self, path: &FieldPath, Versions { old, new, .. }: Versions, from: &Value, to: &Value) -> bool {
        if !matches!(&self.symptom, Symptom::RefusedBy(rule) if cel::is_transition(rule)) {
            return false;
        }
        let [before, after] =
            [old, new].map(|version| Written::new(version, to, Some(&Written::new(version, from, None).object)));
        before.found.is_valid() && self.hits(path, old, &before, &after)
    }
}
