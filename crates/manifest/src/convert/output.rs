//! Converted files as one text.

use std::time::Duration;

use serde_json::{Value, json};
use similar::TextDiff;

use super::Converted;
use crate::{Diagnostic, File, printable, to_yaml};

/// After this long, a file's diff is finished coarsely. It is still right.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

/// The files one after another. JSON becomes YAML if that is asked for, or to stand among YAML files.
pub fn stream(files: &[Converted], as_yaml: bool) -> Result<String, Diagnostic> {
    let as_yaml = as_yaml || !files.iter().all(|one| one.file.is_json());
    let mut out = String::new();
    for one in files {
        let text = if as_yaml && one.file.is_json() {
            let documents: Vec<_> = reread(one)?.documents().iter().map(|document| to_yaml(document.value())).collect();
            documents.join("---\n")
        } else {
            one.new.text.clone()
        };
        if !out.is_empty() && !text.is_empty() {
            out += if out.ends_with('\n') { "" } else { "\n" };
            out += if as_yaml && !text.starts_with("---") { "---\n" } else { "" };
        }
        out += &text;
    }
    Ok(out)
}

/// One object as it is, or any other number in a `List`, as kubectl prints them.
pub fn json(files: &[Converted]) -> Result<String, Diagnostic> {
    let files: Vec<File> = files.iter().map(reread).collect::<Result<_, _>>()?;
    let documents = files.iter().flat_map(File::documents).map(|document| document.value());
    let documents: Vec<&Value> = documents.filter(|value| !value.is_null()).collect();
    if let [only] = documents[..] {
        return Ok(format!("{only:#}\n"));
    }
    let items: Vec<&Value> = files.iter().flat_map(File::objects).map(|object| object.value()).collect();
    Ok(format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": items})))
}

/// A unified diff, which `patch -p0` takes.
pub fn diff(files: &[&Converted], colour: bool) -> String {
    let mut out = String::new();
    for Converted { file, new } in files {
        let name = printable(file.name());
        let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(file.text(), new.text.as_str());
        out += &lines.unified_diff().header(&name, &name).to_string();
    }
    if !colour {
        return out;
    }
    let paint = |line: &str| match line.bytes().next() {
        Some(b'-') => format!("\x1b[31m{line}\x1b[0m\n"),
        Some(b'+') => format!("\x1b[32m{line}\x1b[0m\n"),
        Some(b'@') => format!("\x1b[36m{line}\x1b[0m\n"),
        _ => format!("{line}\n"),
    };
    out.lines().map(paint).collect()
}

fn reread(one: &Converted) -> Result<File, Diagnostic> {
    File::parse(one.file.name(), &one.new.text)
}
