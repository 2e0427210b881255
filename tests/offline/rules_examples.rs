//! The rules in `examples/`, against the answers of the projects that they come from.

use std::path::{Path, PathBuf};
use std::process::Command;

use crdhook::manifest::File;
use crdhook::verify::Verifier;
use crdhook::{Webhook, rules};
use crdhook_schema::generate::{Shape, random_object};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::support::{corpus, program, projects, repository, run, yaml};

const SETS: [(&str, &str); 3] =
    [("cronjob", "kubebuilder-cronjob"), ("cert-manager", "cert-manager"), ("shipwright", "shipwright-build")];

struct Example {
    webhooks: Vec<Webhook>,
    folder: PathBuf,
}

impl Example {
    fn load(name: &str) -> Self {
        let folder = projects().join(SETS.iter().find(|(example, _)| *example == name).unwrap().1);
        let webhooks =
            rules::load(&[rules_file(name)], &[folder.join("crds")]).unwrap_or_else(|error| panic!("{error}"));
        Self { webhooks, folder }
    }

    /// The object in that version with no saved annotations, once they are shown to bring it back whole.
    fn convert(&self, object: &Value, version: &str) -> Value {
        let webhook = self.webhooks.iter().find(|webhook| webhook.crd().defines(object)).unwrap();
        let mut converted = webhook.convert(object.clone(), version).unwrap();
        assert_eq!(webhook.convert(converted.clone(), object["apiVersion"].as_str().unwrap()).unwrap(), *object);
        if let Some(Value::Object(mut annotations)) =
            converted["metadata"].as_object_mut().unwrap().remove("annotations")
        {
            annotations.retain(|key, _| !webhook.is_saved_key(key));
            if !annotations.is_empty() {
                converted["metadata"]["annotations"] = annotations.into();
            }
        }
        converted
    }

    /// Each row is two specs. `=` says that each is the other's image, `>` or `<` that only one is.
    fn maps(&self, kind: &str, [older, newer]: [&str; 2], rows: &[(&str, char, &str)]) {
        let group = &self.webhooks[0].crd().group;
        let object = |version, spec| json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "metadata": {"name": "a"}, "spec": yaml(spec)});
        for &(older_spec, relation, newer_spec) in rows {
            if relation != '<' {
                assert_eq!(self.convert(&object(older, older_spec), newer), object(newer, newer_spec));
            }
            if relation != '>' {
                assert_eq!(self.convert(&object(newer, newer_spec), older), object(older, older_spec));
            }
        }
    }
}

fn rules_file(example: &str) -> PathBuf {
    repository(&format!("examples/{example}/rules.yaml"))
}

fn objects(path: &Path) -> Vec<Value> {
    File::read(path).unwrap().objects().map(|object| object.value().clone()).collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn cronjob_gives_upstreams_answers() {
    let example = Example::load("cronjob");
    let [v1, v2] =
        ["v1", "v2"].map(|name| objects(&example.folder.join(format!("samples/batch_{name}_cronjob.yaml"))).remove(0));
    assert_eq!(example.webhooks[0].convert(v1.clone(), "v2").unwrap(), v2);
    assert_eq!(example.webhooks[0].convert(v2, "v1").unwrap(), v1);
    example.maps(
        "CronJob",
        ["v1", "v2"],
        &[
            ("schedule: a b c d e", '=', "schedule: {minute: a, hour: b, dayOfMonth: c, month: d, dayOfWeek: e}"),
            ("schedule: '* * * * *'", '=', "schedule: {}"),
            ("schedule: '* * * * *'", '<', "schedule: {hour: '*'}"),
            ("schedule: '@hourly'", '>', "{}"),
            ("schedule: '1  2 3 4 5'", '>', "{}"),
        ],
    );
}

#[test]
#[ignore = "needs the corpus"]
fn cert_manager_gives_upstreams_answers() {
    let example = Example::load("cert-manager");
    let without_marks_of_go = |mut object: Value| {
        object["metadata"].as_object_mut().unwrap().remove("creationTimestamp");
        object.as_object_mut().unwrap().retain(|name, value| name != "status" || *value != json!({}));
        yaml(&object.to_string().replace("h0m0s", "h"))
    };
    let outputs = files(&corpus().join("cert-manager/output"));
    assert_eq!(outputs.len(), 13);
    for output in outputs {
        let (name, version) = output.file_stem().unwrap().to_str().unwrap().rsplit_once('_').unwrap();
        let inputs = ["", "_v1alpha2"].map(|end| example.folder.join(format!("input/{name}{end}.yaml")));
        let inputs = objects(inputs.iter().find(|path| path.exists()).unwrap());
        let ours: Vec<Value> =
            inputs.iter().map(|input| without_marks_of_go(example.convert(input, version))).collect();
        assert_eq!(ours, objects(&output).into_iter().map(without_marks_of_go).collect::<Vec<_>>(), "{output:?}");
    }
}

#[test]
fn cert_manager_maps_what_its_samples_leave_out() {
    let example = Example::load("cert-manager");
    example.maps(
        "Certificate",
        ["v1alpha2", "v1"],
        &[
            ("{organization: [o], subject: {countries: [c]}}", '=', "subject: {organizations: [o], countries: [c]}"),
            (
                "{keyAlgorithm: rsa, keyEncoding: pkcs1, keySize: 2048}",
                '=',
                "privateKey: {algorithm: RSA, encoding: PKCS1, size: 2048}",
            ),
            (
                "{keyAlgorithm: ecdsa, keyEncoding: pkcs8, privateKey: {rotationPolicy: Always}}",
                '=',
                "privateKey: {algorithm: ECDSA, encoding: PKCS8, rotationPolicy: Always}",
            ),
            ("keyAlgorithm: Ed25519", '=', "privateKey: {algorithm: Ed25519}"),
            ("{uriSANs: [u], emailSANs: [e]}", '=', "{uris: [u], emailAddresses: [e]}"),
        ],
    );
    example.maps("Issuer", ["v1alpha2", "v1"], &[(
        "acme: {solvers: [{dns01: {acmedns: {host: h}}}, {http01: {}}, {dns01: {azuredns: {}, clouddns: {project: p}}}]}",
        '=',
        "acme: {solvers: [{dns01: {acmeDNS: {host: h}}}, {http01: {}}, {dns01: {azureDNS: {}, cloudDNS: {project: p}}}]}",
    )]);
}

#[test]
#[ignore = "needs the corpus"]
fn shipwright_gives_upstreams_answers() {
    let example = Example::load("shipwright");
    let pairs = files(&corpus().join("shipwright-build/v1alpha1"));
    assert_eq!(pairs.len(), 10);
    for path in pairs {
        let older = objects(&path).remove(0);
        let mut newer = objects(&example.folder.join("v1beta1").join(path.file_name().unwrap())).remove(0);
        // Upstream keeps the pairs by hand, and left this out.
        if path.ends_with("build_kaniko_cr.yaml") {
            newer["spec"]["paramValues"] = json!([{"name": "dockerfile", "value": "Dockerfile"}]);
        }
        assert_eq!(example.webhooks[0].convert(older.clone(), "v1beta1").unwrap(), newer);
        assert_eq!(example.webhooks[0].convert(newer, "v1alpha1").unwrap(), older);
    }
}

#[test]
fn shipwright_maps_what_its_samples_leave_out() {
    let example = Example::load("shipwright");
    example.maps("Build", ["v1alpha1", "v1beta1"], &[
        ("source: {url: u, revision: r, credentials: {name: c}}", '=', "source: {type: Git, git: {url: u, revision: r, cloneSecret: c}}"),
        (
            "source: {bundleContainer: {image: i, prune: Never}, credentials: {name: c}, contextDir: d}",
            '=',
            "source: {type: OCI, ociArtifact: {image: i, prune: Never, pullSecret: c}, contextDir: d}",
        ),
        ("{source: {}, sources: [{type: LocalCopy, name: l, timeout: 1m}]}", '=', "source: {type: Local, local: {name: l, timeout: 1m}}"),
        (
            "{source: {url: u, bundleContainer: {image: i}}, sources: [{name: h, type: HTTP}, {name: l, type: LocalCopy}]}",
            '>',
            "source: {type: Local, local: {name: l}}",
        ),
        ("source: {url: u, bundleContainer: {image: i}}", '>', "source: {type: OCI, ociArtifact: {image: i}}"),
        (
            "{source: {}, dockerfile: f, builder: {image: b}, paramValues: [{name: p}]}",
            '=',
            "paramValues: [{name: p}, {name: dockerfile, value: f}, {name: builder-image, value: b}]",
        ),
        ("{source: {}, dockerfile: '', strategy: {name: s, apiVersion: v}}", '>', "strategy: {name: s}"),
        (
            "{source: {}, output: {image: i, credentials: {name: c}}, trigger: {secretRef: {name: t}}}",
            '=',
            "{output: {image: i, pushSecret: c}, trigger: {triggerSecret: t}}",
        ),
        ("source: {}", '<', "{nodeSelector: {a: b}, tolerations: [{key: k}], schedulerName: s, runtimeClassName: r}"),
    ]);
    let metadata = json!({"name": "a", "annotations": {"build.shipwright.io/build-run-deletion": "True"}});
    let older =
        json!({"apiVersion": "shipwright.io/v1alpha1", "kind": "Build", "metadata": metadata, "spec": {"source": {}}});
    let newer = example.convert(&older, "v1beta1");
    assert_eq!(newer["metadata"], json!({"name": "a"}));
    assert_eq!(newer["spec"], json!({"retention": {"atBuildDeletion": false}}));
}

/// `make verify-examples` runs 10,000 cases of each.
#[test]
fn the_examples_keep_the_laws() {
    for (example, set) in SETS {
        let mut verify = Command::new(program("crdhook"));
        verify.args(["verify", "--seed", "1", "--cases", "120", "--rules"]).arg(rules_file(example));
        run(verify.arg("--crd").arg(projects().join(set).join("crds")), "").success();
    }
}

#[test]
fn hellos_rules_agree_with_its_typed_mapping() {
    let typed = hello_operator::webhook::hello(hello_api::Policy::default());
    let text = std::fs::read(rules_file("hello")).unwrap();
    let from_rules = rules::parse("rules.yaml", text, std::slice::from_ref(typed.crd())).unwrap().remove(0);
    let mut rng = StdRng::seed_from_u64(1);
    let mut with_saved_fields = 0;
    for case in 0..2000 {
        let (from, to) = if case % 2 == 0 { ("v1", "v1alpha1") } else { ("v1alpha1", "v1") };
        let shape = if case % 3 == 0 { Shape::Partial } else { Shape::Whole };
        let object = random_object(typed.crd().version(from).unwrap(), &mut rng, shape);
        let mut converted = typed.convert(object.clone(), to).unwrap();
        assert_eq!(from_rules.convert(object, to).unwrap(), converted);
        with_saved_fields += usize::from(!typed.saved_fields(&converted).is_empty());

        // On the way back, another object's spec stands in for an edit.
        converted["spec"] = random_object(typed.crd().version(to).unwrap(), &mut rng, shape)["spec"].take();
        assert_eq!(from_rules.convert(converted.clone(), from).unwrap(), typed.convert(converted, from).unwrap());
    }
    assert!(with_saved_fields > 500, "only {with_saved_fields} cases saved anything");
}

fn old_build(spec: &str) -> Value {
    json!({"apiVersion": "shipwright.io/v1alpha1", "kind": "Build", "metadata": {"name": "a"}, "spec": yaml(spec)})
}

#[test]
fn a_field_that_is_shown_only_beside_an_object_is_not_pruned_with_it() {
    let example = Example::load("shipwright");
    let build = old_build("{source: {bundleContainer: {image: i}, contextDir: d}}");
    // Each copy has other fields dropped.
    Verifier::new(&example.webhooks[0]).cases(0).objects(vec![build; 60]).run().assert_passed();
}

#[test]
fn an_edit_that_would_bring_a_hidden_field_on_show_does_not_cost_the_others() {
    let example = Example::load("shipwright");
    let webhook = &example.webhooks[0];
    let build = old_build("{source: {bundleContainer: {image: i}, url: u, revision: r}}");
    let mut shown = webhook.convert(build, "v1beta1").unwrap();
    shown["spec"]["source"]["type"] = "Other".into();
    assert_eq!(webhook.convert(shown, "v1alpha1").unwrap()["spec"], yaml("{source: {revision: r}}"));
}
