//! Reading a scenario from a file's document, and writing one.

use crdhook_schema::{FieldPath, nearest};
use serde_json::{Map, Value, json};

use super::{Client, Step, Verb};

/// What `crdhook test` replays: conversions with the results that they should give, and steps on one object.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scenario {
    /// For the report.
    pub name: Option<String>,
    /// The CRD's name, where there are several.
    pub crd: Option<String>,
    /// The version that the model stores, in place of the CRD's.
    pub stored: Option<String>,
    /// Whether every write is also judged by the laws, as `verify` does.
    pub laws: bool,
    /// One object's content in several versions.
    pub pairs: Vec<Pair>,
    /// The requests, and what each should give.
    pub steps: Vec<(Step, Expected)>,
}

/// Contents that must convert to each other.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pair {
    /// The only version to convert from, where the way back gives something else.
    pub from: Option<String>,
    /// By version.
    pub objects: Map<String, Value>,
}

/// What a step should give. With nothing here, it only has to succeed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Expected {
    /// Top-level fields of the resulting object.
    pub object: Option<Value>,
    /// A part of the message with which the request is refused.
    pub error: Option<String>,
    /// A part of a warning.
    pub warning: Option<String>,
}

/// A document is not a scenario.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ScenarioError {
    /// Where in the document.
    pub path: FieldPath,
    /// What is wrong there.
    pub message: String,
}

type Result<T> = std::result::Result<T, ScenarioError>;

impl Scenario {
    /// Reads one document of a scenario file.
    pub fn parse(document: &Value) -> Result<Self> {
        let root = Section::new(document, FieldPath::root(), &["name", "crd", "stored", "laws", "pairs", "steps"])?;
        let scenario = Self {
            name: root.text("name")?,
            crd: root.text("crd")?,
            stored: root.text("stored")?,
            laws: root.flag("laws")?,
            pairs: root.list("pairs", pair)?,
            steps: root.list("steps", step)?,
        };
        match scenario.pairs.len() + scenario.steps.len() {
            0 => Err(fault(root.path, "a scenario needs `pairs` or `steps`")),
            _ => Ok(scenario),
        }
    }

    /// The document of a scenario that makes these writes, and holds them to the laws.
    pub fn document(name: &str, crd: &str, stored: &str, steps: &[Step]) -> Value {
        json!({"name": name, "crd": crd, "stored": stored, "laws": true, "steps": steps})
    }
}

fn pair(value: &Value, path: FieldPath) -> Result<Pair> {
    let mut objects = value.as_object().cloned().unwrap_or_default();
    let from = objects.remove("from").map(|from| from.as_str().unwrap_or_default().to_owned());
    if objects.len() < 2 || !objects.values().all(Value::is_object) {
        return Err(fault(path, "a pair needs an object under each of two versions, as in `v1: {spec: …}`"));
    }
    match from.as_ref().filter(|from| !objects.contains_key(*from)) {
        Some(_) => Err(fault(path.field("from"), "`from` must be one of the pair's versions")),
        None => Ok(Pair { from, objects }),
    }
}

fn step(value: &Value, path: FieldPath) -> Result<(Step, Expected)> {
    let clients = Client::NAMES.map(|(name, client)| (name, client.verb(), Some(client)));
    let actions = Vec::from_iter(Verb::NAMES.map(|(name, verb)| (name, verb, None)).into_iter().chain(clients));
    let verbs = Vec::from_iter(actions.iter().map(|(name, ..)| *name));
    let options =
        ["version", "manager", "subresource", "force", "keepAnnotations", "user", "expect", "error", "warning"];
    let section = Section::new(value, path, &[&verbs[..], &options].concat())?;
    let given: Vec<_> = actions.iter().filter(|(name, ..)| value.get(name).is_some()).collect();
    let [&(name, verb, client)] = given[..] else {
        return Err(fault(section.path, format!("a step needs exactly one of {}", verbs.join(", "))));
    };
    let edits = Client::EDITS_OF_MANAGERS;
    let body = match (verb, client) {
        (_, Some(Client::EditManagers)) => {
            let known = |edit: &Value| edit.as_str().filter(|edit| edits.contains(edit)).map(Value::from);
            section.get(name, &format!("one of {}", edits.join(", ")), known)?.into()
        }
        (_, Some(Client::Restore)) => section.get(name, "a JSON patch, such as []", Value::as_array)?.cloned().into(),
        (Verb::Patch, None) if value[name].is_array() => value[name].clone(),
        (Verb::Get | Verb::Delete, _) => Value::Null,
        (Verb::Scale, _) => section.get(name, "a number of replicas", Value::as_u64)?.into(),
        _ => section.object(name)?.unwrap_or_default(),
    };
    let of_body = body["apiVersion"].as_str().and_then(|text| text.rsplit('/').next()).map(String::from);
    let version =
        section.text("version")?.or(of_body).ok_or_else(|| fault(section.path.clone(), "a step needs a `version`"))?;
    let mut step = Step { client, ..Step::new(verb, version, body) };
    step.manager = section.text("manager")?.unwrap_or(step.manager);
    step.status = section.get("subresource", "`status`", |name| (name == "status").then_some(()))?.is_some();
    (step.force, step.keep_annotations) = (section.flag("force")?, section.flag("keepAnnotations")?);
    step.user = section.object("user")?;
    let expected = Expected {
        object: section.object("expect")?,
        error: section.text("error")?,
        warning: section.text("warning")?,
    };
    match expected.object.is_some() && expected.error.is_some() {
        true => Err(fault(section.path.field("error"), "a step gives an object or an error, not both")),
        false => Ok((step, expected)),
    }
}

/// A map in the document whose keys are all known.
struct Section<'a> {
    value: &'a Value,
    path: FieldPath,
}

impl<'a> Section<'a> {
    fn new(value: &'a Value, path: FieldPath, keys: &[&str]) -> Result<Self> {
        let fields = value.as_object().ok_or_else(|| fault(path.clone(), "expected a map"))?;
        let Some(unknown) = fields.keys().find(|key| !keys.contains(&key.as_str())) else {
            return Ok(Self { value, path });
        };
        let advice = nearest(unknown, keys.iter().copied())
            .map_or(format!("there are {}", keys.join(", ")), |key| format!("did you mean `{key}`?"));
        Err(fault(path.field(unknown), format!("unknown key `{unknown}`; {advice}")))
    }

    fn get<T>(&self, key: &str, expected: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>> {
        let wrong = || fault(self.path.field(key), format!("`{key}` must be {expected}"));
        self.value.get(key).map(|value| read(value).ok_or_else(wrong)).transpose()
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        self.get(key, "text", |value| value.as_str().map(String::from))
    }

    fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.get(key, "true or false", Value::as_bool)?.unwrap_or(false))
    }

    fn object(&self, key: &str) -> Result<Option<Value>> {
        let is_object = |value: &&Value| value.is_object() && value.get("metadata").is_none_or(has_maps_only);
        self.get(key, "an object, with maps for any metadata, labels and annotations", |value| {
            Some(value).filter(is_object).cloned()
        })
    }

    fn list<T>(&self, key: &str, read: fn(&Value, FieldPath) -> Result<T>) -> Result<Vec<T>> {
        let items = self.get(key, "a list", Value::as_array)?.into_iter().flatten();
        items.enumerate().map(|(index, item)| read(item, self.path.field(key).index(index))).collect()
    }
}

fn has_maps_only(metadata: &Value) -> bool {
    metadata.is_object()
        && ["labels", "annotations"].iter().all(|name| metadata[name].is_object() || metadata[name].is_null())
}

fn fault(path: FieldPath, message: impl Into<String>) -> ScenarioError {
    ScenarioError { path, message: message.into() }
}
