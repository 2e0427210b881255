//! Files mean to us what they mean to the real kubectl.

use std::process::Command;

use crdhook::manifest::{File, to_yaml};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{pinned, run};

const HEAD: &str = "apiVersion: a.io/v1\nkind: A\nmetadata: {name: a}\n";

const SCALARS: &str = "y Y yes Yes YES yEs n N no NO on On oN off OFF true True TRUE tRue false ~ null Null NULL nUll \
    0 -0 +1 007 0644 089 0o17 0O17 0x1F 0X1f -0x1F 0x 0xG 0b101 -0b101 0b-1 0b2 1_000 1__0 _1 1_ -_1 0_7 \
    1.0 1. .5 +.5 -.5 -0.0 1e3 1E3 1e+3 1e-3 1.5e300 1e999 1e e3 .e3 .5_5 ._5 .5e1_0 1_0.5 1.10 1.2.3 1,000 . + +inf -nan \
    9007199254740993 9223372036854775807 -9223372036854775808 9223372036854775808 -9223372036854775809 \
    18446744073709551616 0xFFFFFFFFFFFFFFFF 9007199254740993.0 1.2345678901234567e18 1e18 1e19 1e21 0x1p-2 \
    2001-01-01 2001-01-01T10:00:00Z 12:30 12:30:45 500m 1Gi = << -a a#b a:b 안녕 １２";

/// The document's `spec`, as kubectl would send it.
fn by_kubectl(text: &[u8]) -> Result<Value, String> {
    let mut kubectl = Command::new(pinned("kubectl"));
    kubectl.env("KUBECONFIG", "/dev/null").args(["label", "--local", "-f", "-", "-o", "json", "a=b"]);
    let output = run(&mut kubectl, text);
    serde_json::from_str::<Value>(&output.stdout).map(|mut object| object["spec"].take()).map_err(|_| output.stderr)
}

fn by_us(text: &[u8]) -> Result<Value, String> {
    let file = File::parse("f.yaml", text).map_err(|error| error.to_string())?;
    Ok(file.objects().next().unwrap().value()["spec"].clone())
}

/// Compares the readings of `spec`, a list with one item for each case.
#[track_caller]
fn assert_read_alike(cases: &[String]) {
    let text = format!("{HEAD}spec:\n{}", cases.iter().map(|case| format!("- {case}\n")).collect::<String>());
    let (ours, theirs) = (by_us(text.as_bytes()).unwrap(), by_kubectl(text.as_bytes()).unwrap());
    assert_eq!(theirs.as_array().unwrap().len(), cases.len());
    for (index, case) in cases.iter().enumerate() {
        // Go prints a large float with neither point nor exponent, but does not read it as an integer.
        let large = theirs[index].as_f64().filter(|_| !theirs[index].is_i64()).map(Value::from);
        assert_eq!(&ours[index], large.as_ref().unwrap_or(&theirs[index]), "{case}");
    }
}

fn random_words(seed: u64, parts: &[&str], count: usize) -> Vec<String> {
    let random = &mut StdRng::seed_from_u64(seed);
    (0..count).map(|_| (0..random.random_range(1..6)).map(|_| *parts.choose(random).unwrap()).collect()).collect()
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let mut cases: Vec<String> = SCALARS.split(' ').map(Into::into).collect();
    let parts = ["0", "0", "1", "7", "9", "f", "_", ".", "e", "E", "x", "o", "b", "-", "+", "922337203685477580"];
    cases.extend(random_words(1, &parts, 5000).into_iter().filter(|word| word != "-"));
    assert_read_alike(&cases);
}

#[test]
fn keys_tags_merges_and_folding_are_read_as_kubectl_reads_them() {
    let keys = "on n Yes 1 0x10 010 1.10 1e3 1e6 1234567.0 0.0001 0.00001 1e21 -0.0 .inf -.inf .nan 2001-01-01 '1' =";
    let mut cases: Vec<String> = keys.split(' ').map(|key| format!("{key}: a")).collect();
    cases.extend(
        [
            "[!!str 1, !!int '2', !!float 3, !!bool 'yes', !!null '', ! 4, !own 5, !!binary aGk=, !!timestamp 2001-01-01]",
            "[!!set {a, b}, !!omap [a: 1], !own {a: 1}, [a: 1, b], {a: , b}, [http://a.b:80/c], {a:1}]",
            "[&one {a: 1, b: 1}, &two {b: 2, c: 2}, &text t]",
            "{<<: *one, a: 3}",
            "{a: 3, <<: *one}",
            "{<<: [*one, *two]}",
            "{<<: *one, <<: *two}",
            "{<<: {a: 1}, '<<': 2}",
            "*text : 1",
            "? a\n  : 1",
            "a:\tb\t# c",
            "\"\\x41\\u00e9\\U0001F600\\e\\0\\N\\_\\L\\P\\ \\\"\\\n   a\n\n   b\"",
            "'it''s\n  folded\n\n  here'",
            "plain\n  and folded",
            "|\n  a\n   b\n\n",
            "|+\n  a\n\n",
            "|2-\n    a\n  b",
            ">\n  a\n  b\n\n  c\n    d\n  e",
            ">-\n\n  a\n  \tb",
            "a: [1,\n  2]",
            "|",
        ]
        .map(Into::into),
    );
    assert_read_alike(&cases);
}

#[test]
fn encodings_and_line_ends_are_read_as_kubectl_reads_them() {
    let text = format!("{HEAD}spec: |\n  안녕\n  last");
    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let json = r#"{"apiVersion": "a.io/v1", "kind": "A", "metadata": {}, "spec": [1.0, 1e3, -0, 0.5, "\ud83d\ude00"]}"#;
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("---\n{windows}").into_bytes(), text.into(), windows.into(), utf16, json.into()] {
        assert_eq!(by_us(&bytes).unwrap(), by_kubectl(&bytes).unwrap(), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn what_kubectl_refuses_is_refused() {
    let cases = [
        ".inf", "{~: 1}", "{[a]: 1}", "!!int a", "*none", "{<<: 1}", "\n\ta: 1", "a: b", "{{ .A }}", "a\u{7}", "@a",
        "'a",
    ];
    for case in cases {
        let text = format!("{HEAD}spec: {case}\n");
        assert!(by_kubectl(text.as_bytes()).is_err() && by_us(text.as_bytes()).is_err(), "{case}");
    }
}

#[test]
fn kubectl_reads_back_what_we_write() {
    let parts = [
        "a", "1", "0", "y", "no", "~", " ", " ", "\n", "\n", "\t", "\r", ":", "-", "#", "'", "\"", "\\", "{", "]", ",",
        "?", "&", "*", "!", "|", "%", ".", "---", "<<", "é", "😀", "\u{0}", "\u{7F}", "\u{85}", "\u{A0}", "\u{2028}",
        "\u{FEFF}",
    ];
    let mut words = random_words(2, &parts, 4000);
    words.extend(SCALARS.split(' ').map(Into::into).chain([String::new(), "k".repeat(2000)]));
    let mut cases: Vec<Value> = words.iter().map(|word| json!({word: word, "list": [word]})).collect();
    cases.push(json!([i64::MIN, i64::MAX, 0.1, 1e-9, 1.5e300, null, true, {}, [], [[1], [[]]]]));
    let text = format!("{HEAD}{}", to_yaml(&json!({"spec": cases})));
    for reading in [by_kubectl(text.as_bytes()).unwrap(), by_us(text.as_bytes()).unwrap()] {
        cases.iter().enumerate().for_each(|(index, case)| assert_eq!(&reading[index], case));
    }
}

/// The oddities between brackets that docs/files.md says are refused although kubectl reads them.
fn is_listed_as_refused(case: &str) -> bool {
    let follows = |mark: char, before: &[char]| case.match_indices(mark).any(|(at, _)| case[..at].ends_with(before));
    let starts_a_line = case.lines().any(|line| line.trim_start().starts_with(':'));
    let after_quote = case.replace(' ', "").contains("':") || case.replace(' ', "").contains("\":");
    case.starts_with(['[', '{'])
        && (case.contains('?')
            || follows('#', &['[', ']', '{', '}', ',', ':', '"', '\''])
            || starts_a_line
            || (after_quote && !case[1..].starts_with(['"', '\''])))
}

/// Each case is a file, since kubectl goes on to the next file after a fault but not to the next document.
fn disagreements(cases: &[String]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let text =
        |index: usize| format!("apiVersion: a.io/v1\nkind: A\nmetadata: {{name: c{index}}}\nspec: {}\n", cases[index]);
    for index in 0..cases.len() {
        std::fs::write(folder.path().join(format!("{index}.yaml")), text(index)).unwrap();
    }
    let mut kubectl = Command::new(pinned("kubectl"));
    kubectl.env("KUBECONFIG", "/dev/null").args(["label", "--local", "-o", "json", "a=b", "-f"]).arg(folder.path());
    let printed = run(&mut kubectl, "").stdout;
    let mut theirs = vec![None; cases.len()];
    for object in serde_json::Deserializer::from_str(&printed).into_iter::<Value>().map(Result::unwrap) {
        let index: usize = object["metadata"]["name"].as_str().unwrap()[1..].parse().unwrap();
        theirs[index] = Some(object["spec"].clone());
    }
    assert!(theirs.iter().flatten().count() > cases.len() / 10, "kubectl read hardly any");
    let compare = |(index, theirs): (usize, Option<Value>)| match (by_us(text(index).as_bytes()), theirs) {
        (Err(_), None) => None,
        (Ok(ours), Some(theirs)) if ours == theirs => None,
        (Err(refusal), _) if refusal.contains("duplicate key") || is_listed_as_refused(&cases[index]) => None,
        (ours, theirs) => {
            Some(format!("{}  we: {:?}  kubectl: {}", cases[index], ours.ok().map(|v| v.to_string()), json!(theirs)))
        }
    };
    theirs.into_iter().enumerate().filter_map(compare).collect()
}

#[test]
fn flow_collections_are_read_as_kubectl_reads_them() {
    let table = "[fd00::, 10.0.0.0]|[fd00::]|{a: fd00::}|{a:}|{a:,b}|[a :]|[::1]|[fd00::/8]|[http://a/b?c=d]|[a_b:,c_:]|\
                 {\"a\":[1]}|{'a':{b: 1}}|{a:[1]}|[a: ]|[\"a:]\", 'b:,']|a:]|[[a:],b:]|[a:\n  ]|[-]|[-, a]|[?a]";
    let mut cases: Vec<String> = table.split('|').map(Into::into).collect();
    let parts =
        ["a", "b", "1", "_", ":", ":", ": ", ",", ", ", " ", "?", "-", "#", "[c]", "{d}", "'e'", "\"f\"", "\n  "];
    for word in random_words(3, &parts, 1500) {
        cases.extend([format!("[{word}]"), format!("{{{word}}}")]);
    }
    assert_eq!(disagreements(&cases).join("\n"), "");
}

#[test]
fn escapes_are_read_as_kubectl_reads_them() {
    let mut cases = Vec::from_iter((' '..='~').chain(['\t', 'é']).map(|character| format!("\"a\\{character}b\"")));
    let parts = ["\\", "\\", "\\\\", "'", "/", "_", ":]", "n", "x5f", "u00e9", "ud83d", "\\ude00", "U0001F600", "\n  "];
    for word in random_words(4, &parts, 700) {
        cases.extend([format!("\"{word}\""), format!("'{word}'"), format!("|\n  a{word}")]);
    }
    assert_eq!(disagreements(&cases).join("\n"), "");
}
