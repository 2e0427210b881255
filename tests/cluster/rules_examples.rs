//! Other projects' CRDs behind the API server, converted by the rules in `examples/`. One process serves them all.

use crdhook::schema::Schema;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::apply::wrong_pairs;
use crate::support::{ControlPlane, Resource, Serving, program, projects, repository, yaml};

/// An object with things that the other version cannot say, and an edit made through that version.
struct Edit {
    group: &'static str,
    kind: &'static str,
    home: &'static str,
    spec: &'static str,
    through: &'static str,
    /// A JSON pointer and its new value, in `through` and as `home` must then show it.
    change: [(&'static str, Value); 2],
}

async fn plane() -> &'static ControlPlane {
    static SERVING: OnceCell<Serving> = OnceCell::const_new();
    let (projects, plane) = (projects(), ControlPlane::shared());
    let sets =
        [("cronjob", "kubebuilder-cronjob"), ("cert-manager", "cert-manager"), ("shipwright", "shipwright-build")];
    let args = sets.map(|(example, set)| {
        let rules = repository(&format!("examples/{example}/rules.yaml"));
        [format!("--rules={}", rules.display()), format!("--crd={}", projects.join(set).join("crds").display())]
    });
    let args: Vec<&str> = args.iter().flatten().map(String::as_str).collect();
    SERVING.get_or_init(|| Serving::start(plane, program("crdhook"), &args)).await;
    plane
}

impl Edit {
    /// Makes the edit in each way that clients write, and expects nothing else to change.
    async fn check(self) {
        let plane = plane().await;
        let namespace = plane.namespace("edits").await;
        let plural = format!("{}s", self.kind.to_lowercase());
        let resource = |version| plane.resource(&format!("{}/{version}", self.group), &plural).namespace(&namespace);
        let (home, through) = (resource(self.home), resource(self.through));
        let [(pointer, value), (home_pointer, home_value)] = &self.change;
        for way in ["patch", "edit", "replace-bare", "apply", "client-apply"] {
            let mut expected = home.create(&self.object(&home, way, yaml(self.spec))).await.unwrap();
            let mut edited = through.get(way).await.unwrap();
            *edited.pointer_mut(pointer).unwrap() = value.clone();
            let mut bare = self.object(&through, way, edited["spec"].clone());
            match way {
                "patch" => {
                    _ = through
                        .json_patch(way, &json!([{"op": "replace", "path": pointer, "value": value}]))
                        .await
                        .unwrap()
                }
                "edit" => _ = through.replace(&edited).await.unwrap(),
                "replace-bare" => {
                    bare["metadata"]["resourceVersion"] = edited["metadata"]["resourceVersion"].clone();
                    through.replace(&bare).await.unwrap();
                }
                "apply" => _ = through.manager("other").force().apply(&bare).await.unwrap(),
                _ => {
                    _ = plane
                        .kubectl(&["apply", "--validate=false", "-n", &namespace, "-f", "-"], &bare.to_string())
                        .success()
                }
            }
            *expected.pointer_mut(home_pointer).unwrap() = home_value.clone();
            assert_eq!(through.get(way).await.unwrap()["spec"], edited["spec"], "{way}");
            assert_eq!(home.get(way).await.unwrap()["spec"], expected["spec"], "{way}");
        }
    }

    fn object(&self, resource: &Resource, name: &str, spec: Value) -> Value {
        json!({"apiVersion": resource.api_version(), "kind": self.kind, "metadata": {"name": name}, "spec": spec})
    }
}

#[tokio::test]
async fn a_cronjob_keeps_its_explicit_star() {
    let edit = Edit {
        group: "batch.tutorial.kubebuilder.io",
        kind: "CronJob",
        home: "v2",
        spec: "{schedule: {minute: '5', hour: '*'}, jobTemplate: {}}",
        through: "v1",
        change: [("/spec/schedule", json!("10 * * * *")), ("/spec/schedule/minute", json!("10"))],
    };
    edit.check().await;
}

#[tokio::test]
async fn an_hourly_cronjob_can_be_listed_labelled_and_repaired_in_v2() {
    let plane = plane().await;
    let namespace = plane.namespace("hourly").await;
    let [v1, v2] = ["v1", "v2"]
        .map(|name| plane.resource(&format!("batch.tutorial.kubebuilder.io/{name}"), "cronjobs").namespace(&namespace));
    let spec = json!({"schedule": "@hourly", "jobTemplate": {}});
    v1.create(&json!({"apiVersion": v1.api_version(), "kind": "CronJob", "metadata": {"name": "a"}, "spec": spec}))
        .await
        .unwrap();
    assert_eq!(v2.list().await.unwrap()[0]["spec"].get("schedule"), None);
    v2.patch("a", &json!({"metadata": {"labels": {"seen": "yes"}}})).await.unwrap();
    assert_eq!(v1.get("a").await.unwrap()["spec"]["schedule"], "@hourly");
    v2.patch("a", &json!({"spec": {"schedule": {"minute": "0"}}})).await.unwrap();
    assert_eq!(v1.get("a").await.unwrap()["spec"]["schedule"], "0 * * * *");
}

#[tokio::test]
async fn a_certificate_keeps_its_algorithm_across_three_steps() {
    let edit = Edit {
        group: "cert-manager.io",
        kind: "Certificate",
        home: "v1",
        spec: "{secretName: s, issuerRef: {name: ca}, privateKey: {algorithm: Ed25519, encoding: PKCS1}, subject: {}, uris: [u]}",
        through: "v1alpha2",
        change: [("/spec/keyEncoding", json!("pkcs8")), ("/spec/privateKey/encoding", json!("PKCS8"))],
    };
    edit.check().await;
}

#[tokio::test]
async fn an_issuer_is_edited_inside_its_solvers() {
    let edit = Edit {
        group: "cert-manager.io",
        kind: "Issuer",
        home: "v1",
        spec: "acme: {server: s, privateKeySecretRef: {name: k}, solvers: [{http01: {}}, {dns01: {cloudDNS: {project: a}}}]}",
        through: "v1alpha2",
        change: [
            ("/spec/acme/solvers/1/dns01/clouddns/project", json!("b")),
            ("/spec/acme/solvers/1/dns01/cloudDNS/project", json!("b")),
        ],
    };
    edit.check().await;
}

#[tokio::test]
async fn a_build_keeps_what_only_v1beta1_has() {
    let edit = Edit {
        group: "shipwright.io",
        kind: "Build",
        home: "v1beta1",
        spec: "
            source: {type: Git, git: {url: u, depth: 3, cloneSecret: c}}
            strategy: {name: kaniko}
            paramValues: [{name: dockerfile, value: Dockerfile}, {name: other, value: o}]
            output: {image: i, platforms: [{os: linux, arch: arm64}]}
            nodeSelector: {disk: ssd}
            tolerations: [{key: k, tolerationSeconds: 9007199254740993}]",
        through: "v1alpha1",
        change: [("/spec/source/url", json!("v")), ("/spec/source/git/url", json!("v"))],
    };
    edit.check().await;
}

#[tokio::test]
async fn a_build_keeps_what_only_v1alpha1_has() {
    let edit = Edit {
        group: "shipwright.io",
        kind: "Build",
        home: "v1alpha1",
        spec: "
            source: {url: u}
            sources: [{name: logo, url: l}]
            strategy: {name: s2i, apiVersion: v1alpha1}
            builder: {image: b, insecure: true}
            output: {image: i}
            volumes: [{name: cache, description: speeds things up}]",
        through: "v1beta1",
        change: [("/spec/paramValues/0/value", json!("c")), ("/spec/builder/image", json!("c"))],
    };
    edit.check().await;
}

/// Leaves out some optional fields and list items, at any depth.
fn thinned(value: &Value, schema: &Schema, rng: &mut StdRng) -> Value {
    match value {
        Value::Object(fields) => (fields.iter())
            .filter_map(|(name, field)| {
                let stays = schema.required.contains(name) || rng.random_bool(0.7);
                let rest = thinned(field, schema.child(name).unwrap(), rng);
                // With no webhook at all, the API server refuses an apply that leaves `{}` in place of an object's fields.
                let rest = if rest == json!({}) { field.clone() } else { rest };
                stays.then_some((name, rest))
            })
            .collect(),
        Value::Array(items) => {
            let kept = Vec::from_iter(items.iter().filter(|_| rng.random_bool(0.8)));
            kept.into_iter().map(|item| thinned(item, schema.items.as_ref().unwrap(), rng)).collect()
        }
        scalar => scalar.clone(),
    }
}

/// Applies seeded pairs of parts of these specs in `home`, with a manager of the `other` version in between.
/// `APPLY_PAIRS` asks for more pairs.
async fn apply_prunes(crd: &str, [home, other]: [&str; 2], specs: &str) {
    let plane = plane().await;
    let crd = crdhook::Crd::new(plane.crds().get(crd).await.unwrap()).unwrap();
    let (version, specs) = (crd.version(home).unwrap(), yaml(specs));
    let rng = &mut StdRng::seed_from_u64(5);
    let mut spec = || thinned(specs.as_array().unwrap().choose(rng).unwrap(), &version.schema.properties["spec"], rng);
    let count = std::env::var("APPLY_PAIRS").map_or(8, |count| count.parse().unwrap());
    let pairs = (0..count).map(|_| [spec(), spec()]).collect();
    let resource = plane.resource(&version.api_version, &crd.plural).namespace(&plane.namespace("pairs").await);
    let wrong = wrong_pairs(&resource, &crd.kind, other, pairs).await;
    assert!(wrong.is_empty(), "{} of {count} pairs ended wrong in {home}:\n{}", wrong.len(), wrong.join("\n"));
}

#[tokio::test]
async fn apply_prunes_cronjobs() {
    let crd = "cronjobs.batch.tutorial.kubebuilder.io";
    let v2 = "
        - {schedule: {minute: '5', hour: '*', month: '1'}, suspend: true, jobTemplate: {}}
        - {schedule: {hour: '3', dayOfMonth: 1 2, dayOfWeek: MON}, startingDeadlineSeconds: 60, jobTemplate: {}}";
    apply_prunes(crd, ["v2", "v1"], v2).await;
    let v1 = "
        - {schedule: 5 * * 1 *, suspend: true, jobTemplate: {}}
        - {schedule: '* * * * *', startingDeadlineSeconds: 60, jobTemplate: {}}
        - {schedule: '@hourly', suspend: false, jobTemplate: {}}";
    apply_prunes(crd, ["v1", "v2"], v1).await;
}

#[tokio::test]
async fn apply_prunes_certificates_and_issuers() {
    let v1 = "
        - secretName: s
          issuerRef: {name: ca}
          subject: {organizations: [o], countries: [c]}
          privateKey: {algorithm: ECDSA, encoding: PKCS8, size: 256, rotationPolicy: Always}
          uris: [u]
        - {secretName: s, issuerRef: {name: ca}, privateKey: {algorithm: Ed25519}, emailAddresses: [e], subject: {organizations: [p]}}";
    apply_prunes("certificates.cert-manager.io", ["v1", "v1alpha2"], v1).await;
    let v1alpha2 = "
        - {secretName: s, issuerRef: {name: ca}, organization: [o], subject: {countries: [c]}, keySize: 256, uriSANs: [u]}
        - {secretName: s, issuerRef: {name: ca}, keyAlgorithm: rsa, keyEncoding: pkcs1, privateKey: {rotationPolicy: Never}}";
    apply_prunes("certificates.cert-manager.io", ["v1alpha2", "v1"], v1alpha2).await;
    let issuers = "
        - acme: {server: s, email: e, privateKeySecretRef: {name: k}, solvers: [{http01: {}}, {dns01: {cloudDNS: {project: a}}}]}
        - {ca: {secretName: s}, selfSigned: {}}";
    apply_prunes("issuers.cert-manager.io", ["v1", "v1alpha2"], issuers).await;
}

#[tokio::test]
async fn apply_prunes_builds() {
    let v1beta1 = "
        - source: {type: Git, git: {url: u, revision: r, depth: 3, cloneSecret: c}, contextDir: d}
          strategy: {name: kaniko}
          paramValues: [{name: dockerfile, value: f}, {name: other, value: o}, {name: builder-image, value: b}]
          output: {image: i, pushSecret: p, platforms: [{os: linux, arch: arm64}, {os: linux, arch: amd64}]}
          retention: {atBuildDeletion: true, failedLimit: 2}
        - source: {type: OCI, ociArtifact: {image: i, pullSecret: c}}
          strategy: {name: ko}
          output: {image: i}
          trigger: {triggerSecret: t}
          nodeSelector: {disk: ssd, zone: a}
        - {source: {type: Local, local: {name: l, timeout: 1m}}, strategy: {name: ko}, output: {image: i}, schedulerName: s}";
    apply_prunes("builds.shipwright.io", ["v1beta1", "v1alpha1"], v1beta1).await;
    let v1alpha1 = "
        - source: {url: u, revision: r, credentials: {name: c}, contextDir: d}
          strategy: {name: s2i, apiVersion: v}
          dockerfile: f
          builder: {image: b, insecure: true}
          paramValues: [{name: other, value: o}]
          output: {image: i, credentials: {name: p}}
        - source: {url: u, bundleContainer: {image: i}, credentials: {name: c}}
          sources: [{name: h, url: u}, {name: l, type: LocalCopy}]
          strategy: {name: ko}
          output: {image: i}
          trigger: {secretRef: {name: t}}";
    apply_prunes("builds.shipwright.io", ["v1alpha1", "v1beta1"], v1alpha1).await;
}
