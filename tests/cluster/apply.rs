//! Server-side apply prunes the same whichever versions other managers have used.

use futures::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Resource, hello, hello_plane};

/// For each pair of specs: applies the first, lets another manager touch the object through `other_version`, and
/// applies the second. Describes each pair that ends otherwise than it does for an object that nobody touched.
pub async fn wrong_pairs(resource: &Resource, kind: &str, other_version: &str, pairs: Vec<[Value; 2]>) -> Vec<String> {
    let other = &resource.version(other_version).manager("other");
    let run = async |(index, [first, second]): (usize, [Value; 2])| {
        let manifest = |name: &str, spec: &Value| json!({"apiVersion": resource.api_version(), "kind": kind, "metadata": {"name": name}, "spec": spec});
        let outcome = async |name: &str| {
            resource
                .apply(&manifest(name, &second))
                .await
                .map(|mut object| object["spec"].take())
                .map_err(|reply| reply.code)
        };
        let (touched, untouched) = (format!("touched-{index}"), format!("untouched-{index}"));
        resource.apply(&manifest(&touched, &first)).await.unwrap();
        let label = json!({"apiVersion": other.api_version(), "kind": kind, "metadata": {"name": touched, "labels": {"a": "b"}}});
        if index % 2 == 0 { other.patch(&touched, &label).await } else { other.apply(&label).await }.unwrap();
        let result = outcome(&touched).await;
        if result.as_ref() == Ok(&second) {
            return None;
        }
        resource.apply(&manifest(&untouched, &first)).await.unwrap();
        let expected = outcome(&untouched).await;
        (result != expected).then(|| format!("{first}\nthen {second}\ngave {result:?}\nand not {expected:?}\n"))
    };
    stream::iter(pairs.into_iter().enumerate()).map(run).buffered(4).filter_map(async |wrong| wrong).collect().await
}

/// An object with some of these fields; `None` if with none.
fn some_of(rng: &mut StdRng, fields: Vec<(&str, Option<Value>)>) -> Option<Value> {
    let chosen: Value =
        fields.into_iter().filter_map(|(name, value)| Some((name, value.filter(|_| rng.random_bool(0.6))?))).collect();
    (chosen != json!({})).then_some(chosen)
}

fn random_spec(rng: &mut StdRng, with_shared_fields: bool) -> Value {
    let shared = |value: Value| with_shared_fields.then_some(value);
    let mut languages = ["en", "ko", "de", "pt-BR"];
    languages.shuffle(rng);
    let count = rng.random_range(1..=languages.len());
    let translation = |language: &&str| match rng.random_range(0..5) {
        0 => json!({"language": language}),
        text => json!({"language": language, "text": format!("text {text}")}),
    };
    let translations: Value = languages[..count].iter().map(translation).collect();
    let number = rng.random_range(0..=100);
    let greeting =
        some_of(rng, vec![("text", shared(format!("hi {number}").into())), ("translations", Some(translations))]);
    let labels = some_of(rng, vec![("app", Some("a".into())), ("example.com/tier", Some(format!("t{number}").into()))]);
    let amounts = |rng: &mut StdRng| some_of(rng, vec![("cpu", Some(1.into())), ("memory", Some("1Gi".into()))]);
    let resources = vec![("requests", amounts(rng)), ("limits", amounts(rng))];
    let template = vec![
        ("labels", labels),
        ("resources", some_of(rng, resources)),
        ("nodeSelector", some_of(rng, vec![("disk", Some("ssd".into())), ("zone", Some("a".into()))])),
        ("tolerations", Some(json!([{"key": format!("k{number}")}]))),
    ];
    let template = some_of(rng, template);
    let service = some_of(rng, vec![("type", Some("ClusterIP".into())), ("port", Some((number + 1).into()))]);
    let fields =
        vec![("greeting", greeting), ("replicas", shared(number.into())), ("template", template), ("service", service)];
    let mut spec = some_of(rng, fields).unwrap_or(json!({}));
    if spec["template"]["labels"]["app"] == "a" && rng.random() {
        spec["selector"] = json!({"app": "a"});
    }
    spec
}

async fn hellos() -> Resource {
    let plane = hello_plane().await;
    plane.resource("examples.com/v1", "hellos").namespace(&plane.namespace("apply").await)
}

#[tokio::test]
async fn none_of_200_random_pairs_ends_wrong() {
    let rng = &mut StdRng::seed_from_u64(3);
    let pairs = (0..200).map(|index| [index % 3 != 0, index % 4 != 0].map(|shared| random_spec(rng, shared))).collect();
    let wrong = wrong_pairs(&hellos().await, "Hello", "v1alpha1", pairs).await;
    assert!(wrong.is_empty(), "{} pairs ended wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[tokio::test]
async fn a_field_that_an_old_client_owns_is_not_pruned_with_its_siblings() {
    let hellos = hellos().await;
    let old = hellos.version("v1alpha1").manager("old");
    let greeting = json!({"text": "hi", "translations": [{"language": "ko", "text": "안녕"}]});
    hellos.apply(&hello("shared", json!({"greeting": greeting, "service": {"port": 81}}))).await.unwrap();
    let manifest =
        |spec| json!({"apiVersion": old.api_version(), "kind": "Hello", "metadata": {"name": "shared"}, "spec": spec});

    let conflict = old.apply(&manifest(json!({"message": "other"}))).await.unwrap_err();
    assert_eq!(conflict.code, 409, "{conflict:?}");
    old.apply(&manifest(json!({"message": "hi"}))).await.unwrap();
    let applied = hellos.apply(&hello("shared", json!({"service": {"port": 81}}))).await.unwrap();
    assert_eq!(applied["spec"], json!({"greeting": {"text": "hi"}, "replicas": 1, "service": {"port": 81}}));

    old.apply(&manifest(json!({}))).await.unwrap();
    let spec = hellos.get("shared").await.unwrap()["spec"].take();
    assert_eq!(spec, json!({"greeting": {"text": "Hello, world!"}, "replicas": 1, "service": {"port": 81}}));
}

#[tokio::test]
async fn applying_an_export_does_not_claim_its_saved_annotations() {
    let hellos = hellos().await;
    let old = hellos.version("v1alpha1").manager("old");
    hellos.apply(&hello("exported", json!({"service": {"port": 81}}))).await.unwrap();
    let mut export = old.get("exported").await.unwrap();
    export["metadata"] = json!({"name": "exported", "annotations": export["metadata"]["annotations"]});
    old.apply(&export).await.unwrap();

    let changed = hellos.apply(&hello("exported", json!({"service": {"port": 82}}))).await.unwrap();
    assert_eq!(changed["spec"]["service"], json!({"port": 82}));
    assert_eq!(hellos.apply(&hello("exported", json!({}))).await.unwrap()["spec"].get("service"), None);
}
