//! Reading and rewriting files. The input is a file, then optionally a line `===` and what its objects are to become.

use crdhook::FieldPath;
use crdhook::manifest::{Document, File, Notes, to_yaml};
use serde_json::{Value, json};

pub fn check(input: &[u8]) {
    let divide = input.windows(5).position(|window| window == b"\n===\n");
    let (text, wanted) = divide.map_or((input, None), |at| (&input[..=at], Some(&input[at + 5..])));
    let file = match File::parse("fuzz.yaml", text) {
        Ok(file) => file,
        Err(error) => return assert!(!error.render(false).contains(|next: char| next.is_control() && next != '\n')),
    };
    assert_eq!(file.bytes(), text);
    for object in file.objects() {
        assert!(object.diagnostic(&FieldPath::from("spec.a[0]"), "wrong").to_string().contains("fuzz.yaml:"));
        let written = to_yaml(object.value());
        let reread = File::parse("written.yaml", &written).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(reread.documents()[0].value(), object.value(), "{written}");
    }

    let wanted = wanted.and_then(|text| File::parse("wanted.yaml", text).ok());
    let mut wanted = wanted.iter().flat_map(File::objects).map(Document::value);
    let old: Vec<Value> = file.objects().map(|object| object.value().clone()).collect();
    let new: Vec<Value> = old.iter().map(|old| wanted.next().cloned().unwrap_or_else(|| nested(old))).collect();
    // A conversion keeps the kind, and gives no List.
    let convertible = |(old, new): (&Value, &Value)| old.is_object() && new.is_object() && old["kind"] == new["kind"];
    if old.iter().zip(&new).all(convertible) {
        let there = rewrite(&file, &new, Notes::WhereNeeded);
        there.inspect(|there| drop(rewrite(there, &old, Notes::WhereNeeded)));
        rewrite(&file, &new, Notes::Omit);
    }
}

/// The object in another version, with `spec` one level deeper.
fn nested(old: &Value) -> Value {
    let mut new = old.clone();
    if let Some(fields) = new.as_object_mut() {
        fields.insert("apiVersion".into(), "a/next".into());
        fields.insert("spec".into(), json!({"inner": old["spec"]}));
    }
    new
}

fn rewrite(file: &File, objects: &[Value], notes: Notes) -> Option<File> {
    let mut remaining = objects.iter().cloned();
    let rewritten = match file.rewrite(notes, |_| remaining.next()) {
        Ok(rewritten) => rewritten,
        Err(error) if error.message().contains("limit") => return None,
        Err(error) => panic!("{error}"),
    };
    let reread = File::parse("rewritten.yaml", rewritten.bytes()).unwrap();
    let specs = |object: &Value| object["spec"].clone();
    let found: Vec<Value> = reread.objects().map(|object| specs(object.value())).collect();
    assert_eq!(found, objects.iter().map(specs).collect::<Vec<_>>(), "{}", rewritten.text);
    Some(reread)
}
