//! What only we decide. Agreement with the API server is tested against the real one, in `tests/cluster`.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::{Error, Expression};
use crate::RuleOutcome;
use crate::testing::version;

fn evaluate(source: &str) -> Result<Option<Value>, Error> {
    let input = json!({"n": 9_007_199_254_740_993_i64, "list": [3, 1, 2], "none": null, "namespace": "a", "a__b": 1});
    Expression::compile(source)?.evaluate(&[("self", &input)])
}

#[test]
fn results_come_out_as_json() {
    for (source, expected) in [
        ("self.n + 1", json!(9_007_199_254_740_994_i64)),
        ("{'a': self.?missing, 'b': self.?namespace, 'c': self.none}", json!({"b": "a", "c": null})),
        (
            "[duration('1m'), timestamp(1), b'a', 1.5, self.a__b]",
            json!(["60s", "1970-01-01T00:00:01Z", "YQ==", 1.5, 1]),
        ),
        ("cel.bind(x, self.list.sort(), x + x.reverse().slice(1, 3))", json!([1, 2, 3, 2, 1])),
        ("[[1], [2, [1]]].flatten(2).distinct() + lists.range(2)", json!([1, 2, 0, 1])),
        ("self.list.sortBy(x, -x)", json!([3, 2, 1])),
    ] {
        assert_eq!(evaluate(source), Ok(Some(expected)), "{source}");
    }
    assert_eq!(evaluate("self.?missing"), Ok(None));
}

#[test]
fn mistakes_are_named() {
    for (source, expected) in [
        ("'a'.startswith('a')", "unknown function .startswith(); did you mean .startsWith()?"),
        ("size(1, 2)", "size() does not take that number of arguments"),
        ("'a'.matches('(')", "invalid pattern: unclosed group"),
        ("1 + 'a'", "no such overload: +(int, string)"),
        ("self.missing", "no such key: missing"),
        ("other", "unknown variable other"),
    ] {
        assert_eq!(evaluate(source).unwrap_err().to_string(), expected);
    }
    let expression = Expression::compile("b.all(x, x == a && type(x) == int) && optional.of(1).hasValue()").unwrap();
    assert_eq!(expression.variables().collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn time_memory_and_depth_are_bounded() {
    let doubled = |seed: &str, step: &str| format!("[{seed}]{}", format!(".map(x, {step})").repeat(45));
    for source in [
        "lists.range(9223372036854775807)".into(),
        "lists.range(2000).all(a, lists.range(2000).all(b, true)) || true".into(),
        doubled("'a'", "x + x"),
        doubled("'aa'", "x.replace('a', x)"),
        doubled("1", "[x, x]"),
        doubled("1", "[[[x]]]"),
        format!("'%s'.format([{}])", doubled("1", "[x, x]")),
    ] {
        assert!(matches!(evaluate(&source), Err(Error::TooCostly(_))), "{source}");
    }
    for (open, close) in [("(", ")"), ("[", "]"), ("1 + ", ""), ("", ".a"), ("", "[0]"), ("true ? 1 : ", "")] {
        let source = format!("{}self{}", open.repeat(3_000), close.repeat(3_000));
        assert!(matches!(evaluate(&source), Err(Error::Invalid(_))), "{open} {close}");
    }
    let deepest = format!("{}true{}", "[1].all(x, ".repeat(240), ")".repeat(240));
    assert_eq!(evaluate(&deepest), Ok(Some(json!(true))));
}

#[test]
fn no_function_panics_on_odd_arguments() {
    let values = "0 -1 9223372036854775807 -9223372036854775808 18446744073709551615u 0.0/0.0 1e308 '' 'é한' '%' '%.9f%x' \
                  '1e99' '0e-99' '-.Ei' '::/0' '99:99' 'a://[' b'\\xff' null true [] [1,'a'] [0.0/0.0,1.0] {} \
                  optional.none() duration('-2562047h') timestamp('9999-12-31T23:59:59-00:00') quantity('9e28') \
                  quantity('0e99') cidr('::/0') ip('1.2.3.4') url('/%ff') semver('1.0.0') format.uri()";
    let values: Vec<Expression> = values.split(' ').map(|source| Expression::compile(source).unwrap()).collect();
    let mut random = StdRng::seed_from_u64(1);
    let mut answered = 0;
    for signature in super::library::declarations() {
        let (name, count) = (signature.name, signature.parameters.len());
        for _ in 0..1_000 {
            let meter = &mut super::Meter::default();
            let mut pick = || values.choose(&mut random).unwrap().run(Vec::new(), meter).unwrap();
            let arguments: Vec<_> = (0..count).map(|_| pick()).collect();
            answered += usize::from(super::library::find(name, count).unwrap().call(&arguments, meter).is_ok());
        }
    }
    assert!(answered > 10_000, "{answered}");
}

fn judge(rules: &[&str], items: usize) -> RuleOutcome {
    let rules = Value::from_iter(rules.iter().map(|rule| json!({"rule": rule})));
    let version = version(json!({"type": "array", "items": {"type": "integer"}, "x-kubernetes-validations": rules}));
    version.validate_rules(&json!({"spec": vec![0; items]}), None)
}

#[test]
fn what_cannot_be_evaluated_is_reported_and_is_no_fault() {
    let rules = ["self.futureFunction()", "quantity('1e40').isInteger() || 1 / 0 == 1"];
    let outcome = judge(&rules, 1);
    assert_eq!(outcome.faults, []);
    assert_eq!(outcome.unchecked.iter().map(|unchecked| &unchecked.rule).collect::<Vec<_>>(), rules);
}

#[test]
fn a_rule_or_an_object_over_its_budget_is_refused_and_ends_the_rules() {
    for (rules, items, expected) in [
        (&["self.all(a, a in self)", "false"][..], 1_000, "actual cost limit exceeded"),
        (&["sets.contains(self, self.slice(0, 1)) && self.all(a, a in self)"; 12], 990, "running out of cost budget"),
    ] {
        let outcome = judge(rules, items);
        assert!(matches!(&outcome.faults[..], [only] if only.detail.contains(expected)), "{outcome:?}");
    }
}

#[test]
fn an_expression_reads_what_it_selects_and_all_of_anything_else() {
    for (source, expected) in [
        ("self.a.b + size(self.c)", &["a.b", "c"][..]),
        ("has(self.a.b) && self.?c.d.hasValue()", &["a.b", "c"]),
        ("self.a[self.b].c", &["a", "b"]),
        ("self.a.all(self, self.b) && other.c", &["a"]),
        ("self.a.size() > 0 && self.b.c__dash__d", &["a", "b"]),
        ("cel.bind(it, self, it.a)", &[""]),
        ("type(self.a) == google.protobuf.Duration", &["a"]),
    ] {
        let reads = Vec::from_iter(Expression::compile(source).unwrap().reads("self"));
        assert_eq!(reads, Vec::from_iter(expected.iter().map(|&path| crate::FieldPath::from(path))), "{source}");
    }
}
