use serde_json::{Value, json};

use crate::{File, Notes};

mod random;

fn read(text: &str) -> File {
    File::parse("f.yaml", text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn objects(text: &str) -> Vec<Value> {
    read(text).objects().map(|object| object.value().clone()).collect()
}

/// The text changed to hold these objects, with its layout kept.
fn rewrite(text: &str, new: &[Value], notes: Notes) -> String {
    let mut values = new.iter().cloned();
    let rewritten = read(text).rewrite(notes, |_| values.next()).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(rewritten.warnings, [], "{text}\nto {}", json!(new));
    rewritten.text
}

/// Changing the first text to mean the second gives the second, and the way back gives the first.
#[track_caller]
fn assert_both_ways(one: &str, other: &str) {
    let (one, other) = (format!("apiVersion: a/v1\n{one}"), format!("apiVersion: a/v2\n{other}"));
    for line_end in ["\n", "\r\n", "\r"] {
        let (one, other) = (one.replace('\n', line_end), other.replace('\n', line_end));
        assert_eq!(rewrite(&one, &objects(&other), Notes::WhereNeeded), other);
        assert_eq!(rewrite(&other, &objects(&one), Notes::WhereNeeded), one);
    }
}

#[test]
fn a_moved_value_takes_its_comments_and_quotes_along() {
    assert_both_ways(
        "spec:   # what\n    a: 0x10\n\n    # to all\n    message:  'hi'   # short\n    b: yes\n# end",
        "spec:   # what\n    a: 0x10\n\n    greeting:\n        # to all\n        text:  'hi'   # short\n    b: yes\n# end",
    );
    assert_both_ways(
        "message: >- # folded\n  one\n\n  # two\nb: 1\n",
        "greeting:\n  text: >- # folded\n    one\n\n    # two\nb: 1\n",
    );
}

#[test]
fn values_join_a_mapping_at_the_end_nearest_to_them() {
    assert_both_ways(
        "keyAlgorithm: rsa # old\nprivateKey:\n  rotation: Never\nkeySize: 2048\nz: 1\n",
        "privateKey:\n  algorithm: RSA # old\n  rotation: Never\n  size: 2048\nz: 1\n",
    );
}

#[test]
fn fields_move_within_their_own_item() {
    assert_both_ways(
        "all:\n# first\n- acmedns: # a\n    host: x\n  n1: 1\n- n1: 2\n  acmedns:\n    host: x # b\n",
        "all:\n# first\n- acmeDNS: # a\n    host: x\n  n1: 1\n- n1: 2\n  acmeDNS:\n    host: x # b\n",
    );
}

#[test]
fn a_value_may_change_its_shape() {
    assert_both_ways("schedule: '*/1 * * * *' # often\n", "schedule: # often\n  minute: '*/1'\n");
    assert_both_ways("params:\n  - name: a\nfile: D # f\n", "params:\n  - name: a\n  - name: file\n    value: D # f\n");
}

#[test]
fn flow_style_and_json_stay_so() {
    assert_both_ways("spec: { message: 'hi', n1: 1 } # c\n", "spec: { greeting: {text: 'hi'}, n1: 1 } # c\n");
    let one = json!({"apiVersion": "a/v1", "spec": {"message": ["안녕", 1], "z": 1}});
    let other = json!({"apiVersion": "a/v2", "spec": {"greeting": {"text": ["안녕", 1]}, "y": "\n", "z": 1}});
    let styles: [fn(&Value) -> String; 4] = [
        |value| format!("{value}"),
        |value| format!("{value}\n{value}\n"),
        |value| format!("{value:#}\n"),
        |value| format!("{value:#}").replace("  ", "\t"),
    ];
    for style in styles {
        assert_eq!(rewrite(&style(&one), &objects(&style(&other)), Notes::WhereNeeded), style(&other));
        assert_eq!(rewrite(&style(&other), &objects(&style(&one)), Notes::WhereNeeded), style(&one));
    }
}

#[test]
fn notes_keep_what_the_way_back_cannot_know() {
    assert_both_ways(
        "size: 1\nname: a\nkey:\n  x: 1\nuri: u\n",
        "# [was v1] size: 1\nname: a\nkey:\n  size: 1\n  x: 1\nurl: u\n",
    );
    assert_both_ways(
        "# about it\nservice:\n  port: 80 # web\n\n  type: 'A'\nz: 1\n",
        "# about it\n# [was v1] service:\n# [was v1]   port: 80 # web\n# [was v1]\n# [was v1]   type: 'A'\nz: 1\n",
    );
    assert_both_ways("l:\n- a: 0x1\n  b: 2\n", "l:\n- # [was v1] a: 0x1\n  b: 2\n");
}

#[test]
fn a_stale_note_decides_only_the_layout() {
    let text = "apiVersion: a/v2\n# [was v1] size: '1' # bits\n# [was v1] gone: 1\nname: a\nkey:\n  size: '2' # bits\n";
    let new = json!({"apiVersion": "a/v1", "size": "2", "name": "a"});
    assert_eq!(rewrite(text, &[new], Notes::WhereNeeded), "apiVersion: a/v1\nsize: '2' # bits\nname: a\n");
}

#[test]
fn without_notes_the_comments_of_a_dropped_field_stay() {
    let text = "apiVersion: a/v1\n# about it\nservice:\n  port: 80 # web\nz: 1\n";
    let new = json!({"apiVersion": "a/v2", "z": 1});
    assert_eq!(rewrite(text, &[new], Notes::Omit), "apiVersion: a/v2\n# about it\n# web\nz: 1\n");
}

#[test]
fn aliases_stay_while_they_mean_the_right_value() {
    assert_both_ways(
        "a: &l\n  old: 1\nb: *l\nc:\n  <<: *l\n  own: &n 2\nd: *n\n",
        "a: &l\n  new: 1\nb: *l\nc:\n  <<: *l\n  own: &n 2\nd: *n\n",
    );
    assert_both_ways("a: &l\n  old: 1\nb: *l\n", "a: &l\n  new: 1\n# [was v1] b: *l\nb:\n  old: 1\n");
}

#[test]
fn other_documents_and_items_stay_byte_for_byte() {
    let text = |version: &str, spec: &str| {
        format!(
            "%YAML 1.1\n---\nkind:   Other # x\n...\n--- # next\n\u{FEFF}apiVersion: a/{version}\n{spec}\n---\n---\n\
             kind: List\nitems:\n  - {{kind:  Other}}\n  # mine\n  - apiVersion: a/{version}\n    {spec}\nmetadata: {{}}"
        )
    };
    let (one, other) = (text("v1", "old: 1 # c"), text("v2", "new: 1 # c"));
    assert_eq!(rewrite(&one, &objects(&other), Notes::WhereNeeded), other);
}

#[test]
fn a_typed_list_names_the_new_version_for_its_items() {
    let text = |version: &str, key: &str| format!("apiVersion: a/{version}\nkind: BList\nitems:\n- {key}: 1\n");
    assert_eq!(rewrite(&text("v1", "old"), &objects(&text("v2", "new")), Notes::WhereNeeded), text("v2", "new"));
}

#[test]
fn the_encoding_stays() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let file = File::parse("f.yaml", utf16("\u{FEFF}a: 안녕\r\n")).unwrap();
    let rewritten = file.rewrite(Notes::Omit, |_| Some(json!({"b": "안녕", "c": 2.0}))).unwrap();
    assert_eq!(rewritten.bytes(), utf16("\u{FEFF}b: 안녕\r\nc: 2\r\n"));
}

#[test]
fn a_layout_that_defeats_the_editor_is_written_anew_with_a_warning() {
    let rewritten = read("? a # why\n: 1\n").rewrite(Notes::Omit, |_| Some(json!({"a": 2}))).unwrap();
    assert_eq!(rewritten.text, "# why\na: 2\n");
    assert!(rewritten.warnings[0].message().contains("layout"));
}
