use std::path::{Path, PathBuf};
use std::sync::Arc;

use crdhook_schema::FieldPath;
use serde_json::Value;

use super::node::{Form, Parsed, Problem, YamlNode};
use super::source::Source;
use super::yaml::Repeats;
use super::{Diagnostic, json, yaml};

/// A YAML or JSON file with any number of documents.
#[derive(Clone, Debug)]
pub struct File {
    pub(super) source: Arc<Source>,
    path: Option<PathBuf>,
    documents: Vec<Document>,
}

/// One document of a [`File`], or one item of a `List`.
#[derive(Clone, Debug)]
pub struct Document {
    source: Arc<Source>,
    /// The offset at which its text begins.
    pub(super) start: usize,
    pub(super) node: YamlNode,
    value: Value,
    /// Its items, if it is a `List`.
    pub(super) items: Option<Vec<Document>>,
}

impl File {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        let path = path.as_ref();
        Self::new(Source::read(path)?, (path != Path::new("-")).then(|| path.to_owned()))
    }

    /// Reads a file's content. The name is for diagnostics.
    pub fn parse(name: impl Into<String>, bytes: impl AsRef<[u8]>) -> Result<Self, Diagnostic> {
        Self::new(Source::decode(name.into(), bytes.as_ref())?, None)
    }

    pub(super) fn new(source: Source, path: Option<PathBuf>) -> Result<Self, Diagnostic> {
        let source = Arc::new(source);
        let parsed = parse_either(&source.text, Repeats::Refuse).map_err(|Problem { range, message, help }| {
            help.into_iter().fold(Diagnostic::at(&source, range, message), Diagnostic::with_help)
        })?;
        let documents = parsed.into_iter().map(|parsed| Document::new(&source, parsed)).collect();
        Ok(Self { source, path, documents })
    }

    /// The name that diagnostics show.
    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// Where it was read from, unless that was standard input or memory.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The text, without a byte order mark.
    pub fn text(&self) -> &str {
        &self.source.text
    }

    /// The content as it was read.
    pub fn bytes(&self) -> Vec<u8> {
        self.source.encode(self.text())
    }

    /// Whether it is JSON and not only YAML.
    pub fn is_json(&self) -> bool {
        self.text().trim_start().starts_with('{') && json::check_syntax(self.text()).is_ok()
    }

    /// The documents as written. An empty one is null.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// What kubectl would send: the documents that are not empty, with each `List` replaced by its items.
    pub fn objects(&self) -> impl Iterator<Item = &Document> {
        let mut objects = Vec::new();
        collect_objects(&self.documents, &mut objects);
        objects.into_iter()
    }
}

impl Document {
    fn new(source: &Arc<Source>, Parsed { start, node, value }: Parsed) -> Self {
        let items = list_items(&value).map(|items| {
            let written = node.entry("items").map_or(&node, |entry| &entry.node);
            let item = |(index, item): (usize, &Value)| {
                // Items that come from an alias have no text of their own.
                let node = match written.form {
                    Form::Sequence { .. } => written.entries[index.min(written.entries.len() - 1)].node.clone(),
                    _ => YamlNode::new(written.range.clone(), Form::Alias(0), Vec::new()),
                };
                Self::new(source, Parsed { start: node.range.start, node, value: with_type_of(&value, item.clone()) })
            };
            items.iter().enumerate().map(item).collect()
        });
        Self { source: Arc::clone(source), start, node, value, items }
    }

    /// What the document says.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// An error that points at a field or, where that is missing, at its nearest ancestor.
    pub fn diagnostic(&self, path: &FieldPath, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.source, self.node.locate(path), message)
    }
}

/// Like kubectl, takes a text that starts with a brace for JSON, and for YAML if it is not.
pub(super) fn parse_either(text: &str, repeats: Repeats) -> Result<Vec<Parsed>, Problem> {
    let Some(inside) = text.trim_start().strip_prefix('{') else { return yaml::parse(text, repeats) };
    match json::check_syntax(text) {
        Ok(()) => json::parse(text),
        Err(as_json) => match yaml::parse(text, repeats) {
            Err(as_yaml) if as_yaml.help.is_none() && inside.trim_start().starts_with('"') => Err(as_json),
            outcome => outcome,
        },
    }
}

fn collect_objects<'a>(documents: &'a [Document], objects: &mut Vec<&'a Document>) {
    for document in documents {
        match &document.items {
            Some(items) => collect_objects(items, objects),
            None if document.value.is_null() => {}
            None => objects.push(document),
        }
    }
}

/// The items of a `List`, or of a `HelloList` and the like.
fn list_items(value: &Value) -> Option<&[Value]> {
    let kind = value.get("kind")?.as_str().filter(|kind| kind.ends_with("List"))?;
    match value.get("items") {
        Some(Value::Array(items)) => Some(items),
        Some(Value::Null) => Some(&[]),
        None if kind == "List" => Some(&[]),
        _ => None,
    }
}

/// An item that names no type has its list's.
fn with_type_of(list: &Value, mut item: Value) -> Value {
    let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).unwrap_or_default();
    if item.is_object() && !kind.is_empty() && item.get("kind").is_none() && item.get("apiVersion").is_none() {
        item["kind"] = kind.into();
        item["apiVersion"] = list["apiVersion"].clone();
    }
    item
}
