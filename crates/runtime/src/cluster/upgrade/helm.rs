//! Helm's release records. They hold rendered Secrets, so no error or message here quotes anything in one.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdhook_manifest::{File, to_yaml};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::mentions::Resource;
use crate::cluster::api::{items, text};

/// A record has at most a megabyte, but gzip can make a gigabyte of that.
const MOST_BYTES: u64 = 32 << 20;

/// The two kinds that Helm's drivers keep records in.
pub(in crate::cluster) fn drivers() -> [Resource; 2] {
    [Resource::new("v1", "secrets", "Secret"), Resource::new("v1", "configmaps", "ConfigMap")]
}

/// `namespace/name` of the release that the record with this metadata belongs to.
pub(in crate::cluster) fn release_of(metadata: &Value) -> String {
    format!("{}/{}", text(&metadata["namespace"]), text(&metadata["labels"]["name"]))
}

/// One revision of a release. All but its manifests stays unparsed, and is written back as it came.
pub(in crate::cluster) struct Record {
    is_secret: bool,
    fields: BTreeMap<String, Box<RawValue>>,
    hooks: Value,
    /// The YAML documents of the release's manifest, and then of each hook's.
    manifests: Vec<Vec<String>>,
}

/// A document that holds objects of a group that matters.
pub(in crate::cluster) struct Document {
    place: [usize; 2],
    value: Value,
}

impl Record {
    /// `None` unless the object holds base64 of JSON that may be gzipped. A Secret's data is base64 once more.
    pub fn decode(driver: &Resource, object: &Value) -> Option<Self> {
        let (is_secret, data) = (driver.kind == "Secret", object["data"]["release"].as_str()?);
        let mut bytes = STANDARD.decode(if is_secret { STANDARD.decode(data).ok()? } else { data.into() }).ok()?;
        if bytes.starts_with(&[0x1f, 0x8b]) {
            let compressed = std::mem::take(&mut bytes);
            GzDecoder::new(&compressed[..]).take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
        }
        let fields: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(&bytes).ok()?;
        let parsed = |name| fields.get(name).map_or(Ok(Value::Null), |raw| crdhook_schema::json::parse(raw.get())).ok();
        let (manifest, hooks) = (parsed("manifest")?, parsed("hooks")?);
        let manifests = [&manifest].into_iter().chain(items(&hooks).map(|hook| &hook["manifest"]));
        let manifests = manifests.map(|manifest| split(text(manifest))).collect();
        Some(Self { is_secret, fields, hooks, manifests })
    }

    /// The value for the object's `data.release`.
    pub fn encode(mut self) -> std::io::Result<String> {
        let mut texts = self.manifests.iter().map(|documents| documents.concat());
        self.fields.insert("manifest".into(), to_raw_value(&texts.next())?);
        if let Value::Array(hooks) = &mut self.hooks {
            hooks.iter_mut().zip(texts).for_each(|(hook, text)| hook["manifest"] = text.into());
            self.fields.insert("hooks".into(), to_raw_value(hooks)?);
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(&serde_json::to_vec(&self.fields)?)?;
        let encoded = STANDARD.encode(gzip.finish()?);
        Ok(if self.is_secret { STANDARD.encode(encoded) } else { encoded })
    }

    /// The documents that may hold objects of these groups; `None` if one of them cannot be read.
    pub fn documents<'g>(&self, groups: impl Iterator<Item = &'g String> + Clone) -> Option<Vec<Document>> {
        let mut found = Vec::new();
        for (manifest, documents) in self.manifests.iter().enumerate() {
            for (index, document) in documents.iter().enumerate() {
                let mut lines = document.lines().filter(|line| line.contains("apiVersion"));
                if lines.any(|line| groups.clone().any(|group| line.contains(group))) {
                    let file = File::parse("manifest", document).ok()?;
                    let value = file.documents().first().map(|document| document.value().clone());
                    found.extend(value.map(|value| Document { place: [manifest, index], value }));
                }
            }
        }
        Some(found)
    }

    /// Puts a changed document back, under its `# Source:` comment.
    pub fn replace(&mut self, Document { place: [manifest, index], value }: Document) {
        let document = &mut self.manifests[manifest][index];
        let head = document.split_inclusive('\n').take_while(|line| line.trim_end() == "---" || line.starts_with('#'));
        *document = String::from_iter(head) + &to_yaml(&value);
    }
}

impl Document {
    /// The one object, or the items of a `List`.
    pub fn objects(&mut self) -> &mut [Value] {
        match text(&self.value["kind"]).ends_with("List") && self.value["items"].is_array() {
            true => self.value["items"].as_array_mut().map_or(&mut [], Vec::as_mut_slice),
            false => std::slice::from_mut(&mut self.value),
        }
    }
}

/// Each document with the `---` that starts it, so that they join up to the same text.
fn split(manifest: &str) -> Vec<String> {
    let mut documents = vec![String::new()];
    for line in manifest.split_inclusive('\n') {
        documents.extend(line.starts_with("---").then(String::new));
        documents.last_mut().into_iter().for_each(|document| *document += line);
    }
    documents
}
