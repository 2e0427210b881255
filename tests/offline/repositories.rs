//! `check` and `convert` on folders as people keep them, with the real kustomize as the judge of patches.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Output, documents, pinned, program, run};

const CRD: &str = r"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: disks.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Disk, plural: disks}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      size: {type: string}, zone: {type: string}, legacy: {type: string}, tier: {type: string, enum: [fast, slow]},
      hosts: {type: array, items: {type: string}},
      cache: {type: object, properties: {mode: {type: string, default: old}, ttl: {type: integer, default: 5}}}}}}}}
  - name: v2
    served: true
    storage: false
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      capacity: {type: string}, zone: {type: string}, class: {type: string, enum: [Fast, Slow]},
      clients: {type: array, items: {type: string}},
      cache: {type: object, properties: {mode: {type: string, default: new}, ttl: {type: integer, default: 5}}}}}}}}
";

const RULES: &str = r"
crd: crd.yaml
conversions:
- from: v1
  to: v2
  rules:
  - move: {from: spec.size, to: spec.capacity}
  - move: {from: spec.hosts, to: spec.clients}
  - move: {from: spec.tier, to: spec.class, values: {fast: Fast, slow: Slow}}
";

const DISK: &str =
    "apiVersion: example.com/v1\nkind: Disk\nmetadata: {name: a}\nspec:\n  size: 10Gi\n  tier: slow\n  hosts: [x]\n";
const TARGET: &str = "target: {group: example.com, version: v1, kind: Disk}";
const RESIZE: &str = "patch: |\n    - {op: replace, path: /spec/size, value: 500Gi} # more room";
const MERGE: &str = "apiVersion: example.com/v1\nkind: Disk\nmetadata: {name: a}\nspec:\n  size: 500Gi\n";

/// A folder with `crd.yaml`, `rules.yaml`, and in `repo/base` a kustomization of one Disk.
struct Repository(TempDir);

impl Repository {
    fn with(files: &[(&str, &str)]) -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        let base = [("repo/base/disk.yaml", DISK), ("repo/base/kustomization.yaml", "resources: [disk.yaml]\n")];
        for (name, text) in [("crd.yaml", CRD), ("rules.yaml", RULES)].iter().chain(&base).chain(files) {
            let path = repository.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        repository
    }

    /// With the overlay `repo/prod`, and `patch.yaml` in it.
    fn with_overlay(lines: &str, patch: &str) -> Self {
        let overlay = format!("resources: [../base]\n{lines}\n");
        Self::with(&[("repo/prod/kustomization.yaml", &overlay), ("repo/prod/patch.yaml", patch)])
    }

    fn crdhook(&self, arguments: &str, stdin: &str) -> Output {
        run(Command::new(program("crdhook")).current_dir(&self.0).args(arguments.split(' ')), stdin)
    }

    fn convert(&self, arguments: &str) -> Output {
        self.crdhook(&format!("convert --rules rules.yaml --to v2 {arguments}"), "")
    }

    fn build(&self) -> String {
        run(Command::new(pinned("kubectl")).current_dir(&self.0).args(["kustomize", "repo/prod"]), "").success()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

#[track_caller]
fn expect(output: Output, code: i32, part: &str) {
    assert!(
        output.code == code && format!("{}{}", output.stdout, output.stderr).contains(part),
        "no {part:?}: {output:#?}"
    );
}

#[test]
fn an_overlay_builds_the_same_object_after_converting() {
    let operations = "- {op: replace, path: /spec/tier, value: fast}\n- {op: add, path: /spec/hosts/-, value: z}\n\
                      - {op: add, path: /spec/zone, value: b}\n- {op: remove, path: /spec/size}\n";
    for (lines, patch) in [
        (format!("patches:\n- {TARGET}\n  {RESIZE}"), ""),
        (format!("patches:\n- target: {{kind: Disk}}\n  {RESIZE}"), ""),
        (format!("patches:\n- {TARGET}\n  path: patch.yaml"), operations),
        (
            format!("patches:\n- {TARGET}\n  path: patch.yaml"),
            r#"[{"op": "replace", "path": "/spec/hosts", "value": ["y", "z"]}]"#,
        ),
        (
            "patchesJson6902:\n- target: {group: example.com, version: v1, kind: Disk, name: a}\n  path: patch.yaml"
                .into(),
            operations,
        ),
        ("namePrefix: prod-\npatches:\n- path: patch.yaml".into(), MERGE),
        ("patchesStrategicMerge: [patch.yaml]".into(), MERGE),
        (format!("patches:\n- patch: |\n    {}", MERGE.replace('\n', "\n    ")), ""),
        ("components: [../large]".into(), ""),
    ] {
        let repository = Repository::with_overlay(&lines, patch);
        fs::create_dir(repository.0.path().join("repo/large")).unwrap();
        let component = format!(
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n- {TARGET}\n  {RESIZE}\n"
        );
        if lines.contains("large") {
            fs::write(repository.0.path().join("repo/large/kustomization.yaml"), component).unwrap();
        }
        let wanted =
            repository.crdhook("convert --rules rules.yaml --to v2 --no-notes -", &repository.build()).success();
        repository.convert("--in-place repo").success();
        assert_eq!(documents(&repository.build()), documents(&wanted), "{lines}");
        assert_ne!(
            documents(&wanted)[0]["spec"],
            documents(&repository.read("repo/base/disk.yaml"))[0]["spec"],
            "{lines}"
        );
        assert_eq!(
            repository.read("repo/prod/kustomization.yaml").contains("# more room"),
            lines.contains("# more room")
        );
    }
}

#[test]
fn a_patch_that_cannot_follow_is_named_and_nothing_changes() {
    let flux = format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec:\n patches:\n - {TARGET}\n   {RESIZE}\n"
    );
    let transformer =
        format!("apiVersion: builtin\nkind: PatchTransformer\nmetadata: {{name: a}}\n{TARGET}\n{RESIZE}\n");
    let replacement = "replacements:\n- source: {kind: Disk, fieldPath: metadata.name}\n  targets:\n  \
                       - {select: {kind: Disk}, fieldPaths: [spec.hosts.0]}";
    let legacy = "patch: '[{\"op\": \"add\", \"path\": \"/spec/legacy\", \"value\": \"a\"}]'";
    for (lines, patch, folder, said) in [
        (format!("patches:\n- {TARGET}\n  {RESIZE}"), "", "repo/base", "not among the files"),
        (format!("patches:\n- {TARGET}\n  {legacy}"), "", "repo", "/spec/legacy has no counterpart"),
        (format!("patches:\n- target: {{version: v1}}\n  {RESIZE}"), "", "repo", "does not name one kind"),
        (format!("bases: [https://example.com/remote]\npatches:\n- {TARGET}\n  {RESIZE}"), "", "repo", "remote base"),
        (replacement.into(), "", "repo", "spec.hosts.0, which Disk lacks in v2"),
        ("transformers: [patch.yaml]".into(), &transformer, "repo", "prod/patch.yaml:1"),
        (String::new(), &flux, "repo", "prod/patch.yaml:5"),
    ] {
        let repository = Repository::with_overlay(&lines, patch);
        let output = repository.convert(&format!("--in-place {folder}"));
        assert!(output.stderr.contains("repo/prod/"), "{output:?}");
        expect(output, 1, said);
        assert_eq!(repository.read("repo/base/disk.yaml"), DISK);
    }
}

#[test]
fn a_patch_is_left_alone_where_its_object_is_or_once_it_is_rewritten_by_hand() {
    let repository = Repository::with_overlay("patches:\n- path: patch.yaml", MERGE);
    expect(repository.convert("--in-place repo/prod"), 0, "only together with the object");
    assert_eq!(repository.read("repo/prod/patch.yaml"), MERGE);

    let by_hand = format!("patches:\n- {TARGET}\n  {RESIZE}").replace("v1", "v2").replace("size", "capacity");
    let repository = Repository::with_overlay(&by_hand, "");
    repository.convert("--in-place repo/base").success();
    assert!(repository.build().contains("capacity: 500Gi"));
}

#[test]
fn an_absent_field_keeps_its_own_version_s_default() {
    let repository = Repository::with(&[("cached.yaml", &format!("{DISK}  cache: {{}}\n"))]);
    let converted = |name: &str| {
        let output = repository.convert(&format!("-o json {name}"));
        (serde_json::from_str::<Value>(&output.stdout).unwrap(), output.stderr)
    };
    let (cached, said) = converted("cached.yaml");
    assert_eq!(cached["spec"]["cache"], json!({"mode": "old"}), "only the default that differs is written out");
    assert!(said.contains("spec.cache.mode"), "{said}");
    assert_eq!(converted("repo/base/disk.yaml").0["spec"].get("cache"), None);
}

#[test]
fn check_counts_what_is_no_whole_object_and_still_sees_broken_ones() {
    let encrypted =
        format!("{}sops: {{mac: 'ENC[AES256_GCM,data:a]'}}\n", DISK.replace("slow", "'ENC[AES256_GCM,data:b]'"));
    let repository = Repository::with(&[
        ("repo/crd.yaml", CRD),
        ("repo/prod/kustomization.yaml", "resources: [../base]\npatches: [{path: patch.yaml}, {path: ops.json}]"),
        ("repo/prod/patch.yaml", &format!("{MERGE}$patch: replace\n")),
        ("repo/prod/ops.json", r#"[{"op": "remove", "path": "/spec/size"}]"#),
        ("repo/secret.yaml", &encrypted),
        ("repo/chart/Chart.yaml", "apiVersion: v2\nname: chart\n"),
        ("repo/chart/values.yaml", "kind: Deployment\n"),
        ("repo/chart/templates/disk.yaml", &DISK.replace("10Gi", "{{ .Values.size }}")),
        ("repo/tsconfig.json", "// a comment\n{}"),
        ("repo/kind.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n"),
        ("repo/broken/misspelt.yaml", &DISK.replace("apiVersion", "apiVersoin")),
        ("repo/broken/tab.yaml", &DISK.replace("  size", "\tsize")),
    ]);
    let summary = "2 valid, 0 invalid, 10 skipped (Helm template: 1 file; a program's configuration: Cluster; \
                   encrypted with SOPS: Disk; kustomization: 2 files; \
                   kustomize patch: 2 files; no manifest: 3 files)";
    expect(repository.crdhook("check repo --exclude broken/ --fail-on warning", ""), 0, summary);
    expect(repository.crdhook("check repo", ""), 1, "2 valid, 2 invalid");
    expect(repository.crdhook("check repo --exclude broken/t*.yaml", ""), 1, "2 valid, 1 invalid");
    expect(repository.crdhook("check repo/chart/values.yaml", ""), 1, "every Kubernetes object has one");
    expect(repository.crdhook("check repo/prod/patch.yaml", ""), 0, "nothing was checked");
    expect(repository.crdhook("check repo/base --ignore-missing-crds --fail-on warning", ""), 1, "nothing was checked");
    expect(repository.crdhook("check repo --exclude *.*", ""), 1, "holds no objects");

    expect(repository.convert("--diff repo --exclude broken --exclude prod"), 1, "encrypted with SOPS");
    expect(
        repository.convert("--diff repo --exclude broken --exclude prod --exclude secret.yaml"),
        0,
        "edited by hand",
    );
}

#[test]
fn kinds_that_do_not_exist_are_told_from_those_that_lack_a_crd() {
    let repository = Repository::with(&[]);
    for (api_version, kind, code, said) in [
        ("apps/v1", "Deploymnet", 1, "did you mean `Deployment`?"),
        ("extensions/v1beta1", "Ingress", 1, "did you mean `networking.k8s.io/v1`?"),
        ("batch/v1beta1", "CronJob", 1, "did you mean `batch/v1`?"),
        ("v1", "Deployment", 1, "did you mean `apps/v1`?"),
        ("policy/v1beta1", "PodSecurityPolicy", 1, "removed in 1.25"),
        ("apps/v1", "FromTheFuture", 0, "warning: kind: Kubernetes has no kind"),
        ("example.com/v1", "Dsik", 0, "did you mean `Disk`?"),
        ("exmaple.com/v1", "Disk", 0, "did you mean `example.com/v1`?"),
        ("networking.k8.io/v1", "Ingress", 0, "did you mean `networking.k8s.io/v1`?"),
        ("example.com/v1", "DiskClass", 0, "0 invalid, 1 skipped (no CRD: DiskClass)"),
        ("serving.knative.dev/v1", "Service", 0, "0 invalid, 1 skipped (no CRD: Service)"),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind}).to_string();
        expect(
            repository.crdhook("check --crd crd.yaml --ignore-missing-crds repo/base/disk.yaml -", &object),
            code,
            said,
        );
    }
}

#[test]
fn only_the_crds_that_are_needed_are_read() {
    let unusable = CRD.replace("Disk", "Tape").replace("disks", "tapes").replace("storage: true", "storage: false");
    let repository = Repository::with(&[("crds.yaml", &format!("{CRD}---{unusable}"))]);
    expect(repository.crdhook("check --crd crds.yaml -", DISK), 0, "1 valid");
    let line = CRD.lines().count() + 9;
    expect(
        repository.crdhook("check --crd crds.yaml -", &DISK.replace("Disk", "Tape")),
        1,
        &format!("crds.yaml:{line}:3"),
    );
    expect(repository.crdhook("check --crd rules.yaml -", DISK), 1, "holds no CustomResourceDefinition");
}

#[test]
fn check_shows_its_progress_on_a_terminal_only() {
    let repository = Repository::with(&[]);
    let mut script = Command::new("script");
    script.current_dir(&repository.0).env("TERM", "xterm").env("CRDHOOK", program("crdhook"));
    let command = r#"stty cols 100 rows 30; "$CRDHOOK" check repo crd.yaml"#;
    let shown = run(script.args(["--quiet", "--return", "--command", command, "/dev/null"]), "").success();
    assert!(shown.contains("/3 files") && shown.contains("/2 objects"), "{shown:?}");
    assert_eq!(repository.crdhook("check repo crd.yaml", "").stderr, "");
}

#[test]
fn a_placeholder_is_moved_as_it_is_or_refused() {
    let repository = Repository::with(&[]);
    let convert = |spec: &str, flags: &str| {
        let disk = format!("apiVersion: example.com/v1\nkind: Disk\nmetadata: {{name: a}}\nspec:\n  {spec}\n");
        repository.crdhook(&format!("convert --rules rules.yaml --to v2 {flags}-"), &disk)
    };
    expect(convert("size: ${SIZE:-1}Gi", ""), 0, "capacity: ${SIZE:-1}Gi");
    expect(convert("cache:\n    ttl: ${TTL}", ""), 0, "ttl: ${TTL}");
    expect(convert("tier: ${TIER}", ""), 1, "spec.tier cannot go to v2 before ${TIER} is filled in");
    expect(convert("legacy: a-${ZONE}", ""), 1, "spec.legacy cannot go to v2 before ${ZONE} is filled in");
    expect(convert("legacy: a-${ZONE}", "--no-placeholders "), 0, "kept in annotations");
}

#[test]
fn each_reference_to_the_old_version_is_named() {
    let others = "apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec: {scaleTargetRef: {apiVersion: example.com/v1, kind: Disk, name: a}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
spec: {matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [disks]}]}}
---
apiVersion: kyverno.io/v1
kind: Policy
spec: {kinds: [example.com/v1/Disk, other.example.com/v1/Disk, example.com/v1beta1/Disk], of: {apiVersion: example.com/v1, kind: Tape}}
";
    let said = Repository::with(&[("repo/others.yaml", others)]).convert("--in-place repo").stderr;
    let named = Vec::from_iter(
        said.lines()
            .filter_map(|line| line.strip_prefix("warning: ")?.strip_suffix(" still names Disk in example.com/v1")),
    );
    assert_eq!(named, ["spec.scaleTargetRef", "spec.matchConstraints.resourceRules[0]", "spec.kinds[0]"], "{said}");
}
