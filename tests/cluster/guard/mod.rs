//! The guard admits only what it can prove, whichever client writes. v2 is stored unless a test says otherwise.

mod admission;
mod clients;
mod items;
mod releases;
mod subresources;

use serde_json::{Value, json};

/// The object as it would be exported, under another name.
fn export(object: &Value, name: &str) -> Value {
    let mut export = object.clone();
    export["metadata"] = json!({"name": name, "annotations": object["metadata"]["annotations"]});
    export
}
