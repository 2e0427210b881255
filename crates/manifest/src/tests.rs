use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Diagnostic, File, load, load_crds, to_yaml};

const CLEAN: &str = "kind: Hello\nspec:\n  message: |\n    안녕\n    there\n  replicas: 2\n";

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let file = File::parse("f.yaml", bytes).unwrap_or_else(|error| panic!("{error}"));
    file.objects().map(|object| object.value().clone()).collect()
}

fn refusal(bytes: impl AsRef<[u8]>) -> Diagnostic {
    File::parse("f.yaml", bytes).map(|file| file.documents().len()).unwrap_err()
}

#[test]
fn every_way_of_saving_gives_the_same_object() {
    let expected = [json!({"kind": "Hello", "spec": {"message": "안녕\nthere\n", "replicas": 2}})];
    let windows = format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n"));
    let pretty = serde_json::to_string_pretty(&expected[0]).unwrap();
    let variants: [Vec<u8>; 12] = [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r").into(),
        windows.clone().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("---\n# Source: chart/empty.yaml\n---\n# Source: chart/hello.yaml\n{CLEAN}---\n").into(),
        format!("---\n\u{FEFF}{CLEAN}...\n").into(),
        pretty.replace("  ", "\t").into(),
        format!("# a comment\n{pretty}").into(),
        to_yaml(&json!({"apiVersion": "v1", "kind": "List", "items": expected})).into(),
        json!({"kind": "List", "items": [{"kind": "List", "items": expected}, {"kind": "List"}]}).to_string().into(),
    ];
    for bytes in variants {
        assert_eq!(objects(&bytes), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn json_values_may_follow_one_another() {
    let text = r#"{"a": "\ud83d\ude00\/", "b": 1.0}{"a": [9007199254740993, -9223372036854775808, 1e-7]}"#;
    assert_eq!(objects(text), [json!({"a": "😀/", "b": 1}), json!({"a": [9007199254740993_i64, i64::MIN, 1e-7]})]);
}

#[test]
fn items_of_a_typed_list_take_its_type() {
    let text = "apiVersion: examples.com/v1\nkind: HelloList\nitems:\n- spec: {}\n";
    assert_eq!(objects(text), [json!({"apiVersion": "examples.com/v1", "kind": "Hello", "spec": {}})]);
}

#[test]
fn refusals_name_the_cause_and_the_line() {
    let deep = format!("a: {}{}", "[".repeat(200), "]".repeat(200));
    let deep_json = format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000));
    let nest = |level: usize| format!("a{}: &a{0} {}*a{level}{}\n", level + 1, "[".repeat(50), "]".repeat(50));
    let deep_aliases = format!("a0: &a0 1\n{}", (0..3).map(nest).collect::<String>());
    let layer = |level: usize| format!("a{}: &a{0} [{}]\n", level + 1, format!("*a{level},").repeat(9));
    let bomb = format!("a0: &a0 lol\n{}", (0..20).map(layer).collect::<String>());
    let wide_bomb = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000));
    let cases: [(&[u8], Option<usize>, &str); 27] = [
        (b"spec:\n\treplicas: 1\n", Some(2), "indented with a tab"),
        (b"spec:\n  a: 1\n\tb: 1\n", Some(3), "indented with a tab"),
        (b"a: 1\nb: 2\na: 3\n", Some(3), "duplicate key \"a\""),
        (b"yes: 1\n\"true\": 2\n", Some(2), "duplicate key \"true\""),
        (b"{\"a\": 1,\n\"a\": 2}", Some(2), "duplicate key \"a\""),
        (b"a: 1\nb: {{ .Values.b }}\n", Some(2), "never rendered"),
        (b"a: 1\nb: {{ .Values.b }}-web\n", Some(2), "never rendered"),
        (b"{{- if .Values.on }}\na: 1\n{{- end }}\n", Some(1), "never rendered"),
        (b"a:\n  b: 1\n  {{- include \"c\" . | nindent 2 }}\nd: 1\n", Some(3), "never rendered"),
        (b"a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> other\n", Some(2), "merge conflict"),
        (b"a: 1\nb: caf\xE9\n", Some(2), "not valid UTF-8"),
        (b"\xFF\xFEa\0\n\0\0\xD8", Some(2), "not valid UTF-16"),
        (b"a\0:\0 \x001\0", Some(1), "control character U+0000"),
        (b"a: 1\nb: \x1b[31m\n", Some(2), "control character U+001B"),
        (b"```yaml\na: 1\n```\n", Some(1), "Markdown code fence"),
        (b"a:\xC2\xA01\nb: 2\n", Some(1), "no-break space"),
        (b"// why\n{\"a\": 1}", Some(1), "starts no comment"),
        (b"a: .inf\n", Some(1), "no infinity"),
        (b"a: 1\n~: 2\n", Some(2), "cannot be null"),
        (b"a: &a\n  b: *a\n", Some(2), "inside the value that it names"),
        (b"a:\n  <<: 1\n", Some(2), "needs a mapping"),
        (b"{\n\"a\": 1\n\"b\": 2}", Some(3), "invalid JSON: expected `,` or `}`"),
        (deep.as_bytes(), Some(1), "limit of 128 levels"),
        (deep_json.as_bytes(), Some(1), "limit of 128 levels"),
        (deep_aliases.as_bytes(), Some(4), "limit of 128 levels"),
        (bomb.as_bytes(), Some(6), "aliases expand to more than"),
        (wide_bomb.as_bytes(), Some(2), "aliases expand to more than"),
    ];
    for (bytes, line, cause) in cases {
        let error = refusal(bytes);
        assert!(error.line() == line && error.message().contains(cause), "expected {cause} at {line:?}, got {error}");
    }
    assert_eq!(refusal(vec![b' '; (64 << 20) + 1]).message(), "the file is larger than the limit of 64 MiB");
}

#[test]
fn diagnostics_point_at_the_field_or_its_nearest_ancestor() {
    let text = "# top\nkind: List\nitems:\n- kind: A\n- kind: B\n  spec:\n    이름: {a: 1, b: [x, y]}\n    list:\n    -\n    - 2\n";
    let file = File::parse("f.yaml", text).unwrap();
    let second = file.objects().nth(1).unwrap();
    let cases = [
        ("", 5, 3),
        ("spec.absent.x", 6, 3),
        ("spec.이름.b[1]", 7, 23),
        ("spec.list[0]", 9, 5),
        ("spec.list[1]", 10, 5),
    ];
    for (path, line, column) in cases {
        let diagnostic = second.diagnostic(&path.into(), "wrong");
        assert_eq!((diagnostic.line(), diagnostic.column()), (Some(line), Some(column)), "{path}");
    }
}

#[test]
fn reports_show_a_bounded_and_harmless_snippet() {
    let file = File::parse("f.yaml", CLEAN).unwrap();
    let diagnostic = file.documents()[0].diagnostic(&"spec.replicas".into(), "bad\n\x1b[2J").with_help("mend it");
    let expected =
        "bad\\n\\u{1b}[2J\n --> f.yaml:6:3\n  |\n6 |   replicas: 2\n  |   ^^^^^^^^^^^\n  |\n  = help: mend it";
    assert_eq!(diagnostic.to_string(), expected);
    assert_eq!(diagnostic.clone().warning().render(false), format!("warning: {expected}"));
    assert!(diagnostic.render(true).contains('\x1b'));
    assert_eq!(Diagnostic::new("f.yaml", "is absent").render(false), "error: f.yaml: is absent");

    let long = json!({"a": "한".repeat(5000), "b": 1, "c": "글".repeat(5000)}).to_string();
    let diagnostic = File::parse("f.json", long).unwrap().documents()[0].diagnostic(&"b".into(), "wrong");
    let report = diagnostic.to_string();
    assert!(report.contains("f.json:1:5009") && report.contains("\"b\":1") && report.len() < 400, "{report}");
}

#[test]
fn folders_give_each_manifest_once_and_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for name in ["b.yaml", "a/z.YML", "a/c.json", "a/README.md", ".git/x.yaml", "empty/.hidden.yaml"] {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), "{}").unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(root, root.join("a/circle")).unwrap();
    let names = |paths: &[PathBuf]| -> Vec<String> {
        let name = |file: Result<File, _>| file.map_or_else(|error: Diagnostic| error.to_string(), |f| f.name().into());
        load(paths).into_iter().map(|file| name(file).replace(&format!("{}/", root.display()), "")).collect()
    };
    assert_eq!(names(&[root.into(), root.join("b.yaml")]), ["a/c.json", "a/z.YML", "b.yaml"]);
    assert_eq!(names(&[root.join("empty")]), ["empty: this folder holds no .yaml, .yml or .json file"]);
    assert!(names(&[root.join("absent")])[0].starts_with("absent: cannot be read: "));
}

#[test]
fn crds_are_picked_from_among_other_documents() {
    let crd = |scope: &str, storage: bool| {
        let version = json!({"name": "v1", "storage": storage, "schema": {"openAPIV3Schema": {"type": "object"}}});
        to_yaml(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "spec": {"group": "a.io", "names": {"kind": "B", "plural": "bs"}, "scope": scope, "versions": [version]},
        }))
    };
    let folder = tempfile::tempdir().unwrap();
    let read = |texts: &[String]| {
        let path = folder.path().join("crds.yaml");
        fs::write(&path, texts.join("---\n")).unwrap();
        load_crds(&[path])
    };
    assert_eq!(read(&[CLEAN.into(), crd("Cluster", true), crd("Cluster", true)]).unwrap().len(), 1);
    assert_eq!(read(&[CLEAN.into()]).unwrap_err().message(), "holds no CustomResourceDefinition");
    assert_eq!(read(&[crd("Cluster", false)]).unwrap_err().snippet(), Some("  versions:"));
    assert!(read(&[crd("Cluster", true), crd("Namespaced", true)]).unwrap_err().message().contains("differently"));
}
