//! `diff` and `check` as a team's CI runs them: on git revisions, kustomizations and charts, with a baseline.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Output, pinned, program, repository, run, yaml};

/// A git repository, and beside it the only programs that its commands find.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.0.path().join("bin")).unwrap();
        let git = run(Command::new("sh").args(["-c", "command -v git"]), "").success();
        for (name, path) in [("git", git.trim().into()), ("kubectl", pinned("kubectl")), ("helm", pinned("helm3"))] {
            symlink(path, project.0.path().join("bin").join(name)).unwrap();
        }
        files.iter().for_each(|(name, text)| project.write(name, text));
        project.release("v1");
        project
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join("repo").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join("repo").join(name)).unwrap()
    }

    fn release(&self, tag: &str) {
        let script =
            "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git tag $0";
        run(Command::new("sh").args(["-c", script, tag]).current_dir(self.0.path().join("repo")), "").success();
    }

    fn crdhook(&self, arguments: &str) -> Output {
        let mut command = Command::new(program("crdhook"));
        command.current_dir(self.0.path().join("repo")).env("PATH", self.0.path().join("bin"));
        run(command.env("GITHUB_STEP_SUMMARY", "../summary.md").args(arguments.split(' ')), "")
    }

    #[track_caller]
    fn says(&self, arguments: &str, code: i32, part: &str) -> String {
        let output = self.crdhook(arguments);
        let said = format!("{}{}", output.stdout, output.stderr);
        assert!(
            output.code == code && said.contains(part) && !said.contains("/crdhook-"),
            "{arguments}: status {}: {said}",
            output.code
        );
        said
    }
}

/// The last version is stored.
fn crd(versions: &[(&str, Value)]) -> String {
    let version = |(name, fields): &(&str, Value)| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        json!({"name": name, "served": true, "storage": *name == versions[versions.len() - 1].0, "schema": {"openAPIV3Schema": schema}})
    };
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": Value::from_iter(versions.iter().map(version))});
    crdhook::manifest::to_yaml(
        &json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "things.example.com"}, "spec": spec}),
    )
}

fn sized(most: u32) -> Value {
    json!({"size": {"type": "integer", "maximum": most}})
}

fn thing(spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\nspec: {{{spec}}}\n")
}

const CRD_KUSTOMIZATION: &str = "resources: [bases/things.yaml]\npatches: [path: patches/webhook_in_things.yaml]\nconfigurations: [kustomizeconfig.yaml]\n";
const KUSTOMIZE_CONFIG: &str = "namespace: [{kind: CustomResourceDefinition, path: spec/conversion/webhook/clientConfig/service/namespace, create: false}]\n";
const WEBHOOK_PATCH: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec:
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: system, name: webhook-service, path: /convert}}}
";

fn kubebuilder_project() -> Project {
    Project::new(&[
        ("config/crd/bases/things.yaml", &crd(&[("v1", sized(9))])),
        ("config/crd/kustomization.yaml", CRD_KUSTOMIZATION),
        ("config/crd/kustomizeconfig.yaml", KUSTOMIZE_CONFIG),
        ("config/crd/patches/webhook_in_things.yaml", WEBHOOK_PATCH),
        ("config/samples/thing.yaml", &thing("size: 7")),
        ("config/samples/kustomization.yaml", "resources: [thing.yaml]\n"),
    ])
}

#[test]
fn the_job_in_the_manual_passes_a_sound_release_and_fails_a_break() {
    let page = fs::read_to_string(repository("docs/kubebuilder.md")).unwrap();
    let job =
        page.split("```").find_map(|block| block.strip_prefix("yaml\n").filter(|it| it.starts_with("on:"))).unwrap();
    assert!(job.lines().count() <= 10);
    let (project, workflow) =
        (kubebuilder_project(), yaml(&job.replace("on: ", "'on': ").replace("origin/main", "v1")));
    let steps = workflow["jobs"]["crds"]["steps"].as_array().unwrap();
    let steps = Vec::from_iter(steps.iter().filter_map(|step| step["with"]["args"].as_str()));

    let renamed = ("v2", json!({"capacity": {"type": "integer"}}));
    project.write("config/crd/bases/things.yaml", &crd(&[("v1", sized(9)), renamed.clone()]));
    project.says(steps[0], 0, "0 breaking");
    project.says(steps[1], 0, "2 valid");
    project.says("diff --no-render v1 config/crd", 1, "it is lost");

    project.write("config/crd/bases/things.yaml", &crd(&[("v1", sized(5)), renamed]));
    project.says(steps[0], 1, "::error file=config/crd/bases/things.yaml,line=");
    project.write("config/samples/thing.yaml", &thing("size: 8"));
    project.says(steps[1], 1, "::error file=config/samples/thing.yaml,line=4");
    let summary = project.read("../summary.md");
    assert!(summary.contains("### crdhook diff: failed") && summary.contains("maximum was 9 and is 5"), "{summary}");
}

#[test]
fn both_sides_may_be_revisions_and_nothing_is_judged_unrendered() {
    let project = kubebuilder_project();
    project.write("config/crd/bases/things.yaml", &crd(&[("v1", sized(5))]));
    project.says("diff v1 -- config/crd", 1, "maximum was 9 and is 5");
    project.release("v2");
    fs::remove_dir_all(project.0.path().join("repo/config")).unwrap();
    project.says("diff v1 v2 -- config/crd", 1, "--> v2:config/crd/bases/things.yaml:");
    project.says("diff v2:config/crd v1:config/crd", 0, "0 breaking, 0 unknown, 1 safe");
    project.says("check v2:config/crd v2:config/samples", 1, "--> v2:config/samples/thing.yaml:4");
    project.says("diff v1 v2 -- charts", 2, "v2 has no \"charts\"");
    fs::remove_file(project.0.path().join("bin/kubectl")).unwrap();
    project.says("diff v1 v2 -- config/crd", 2, "neither kustomize nor kubectl");
}

#[test]
fn a_chart_is_rendered_with_each_revisions_own_values() {
    let template = format!(
        "{{{{ if .Values.crds }}}}\n{}{{{{ end }}}}\n",
        crd(&[("v1", sized(77))]).replace("77", "{{ .Values.most }}")
    );
    let project = Project::new(&[
        ("chart/Chart.yaml", "apiVersion: v2\nname: things\nversion: 1.0.0\n"),
        ("chart/templates/crd.yaml", &template),
        ("chart/templates/thing.yaml", &thing("size: {{ .Values.size }} ")),
        ("ci.yaml", "{crds: true, most: 9, size: 7}"),
    ]);
    project.says("check --values ci.yaml chart", 0, "2 valid");
    project.write("ci.yaml", "{crds: true, most: 5, size: 7}");
    project.says("diff --values ci.yaml v1 chart", 1, "maximum was 9 and is 5");
    project.says("check --values ci.yaml chart", 1, "less than or equal to 5");
    project.says("diff v1 chart", 1, "holds no CustomResourceDefinition");
    fs::remove_file(project.0.path().join("bin/helm")).unwrap();
    project.says("check chart", 2, "cannot run helm");
}

#[test]
fn a_baseline_accepts_that_very_change_and_keeps_its_reason() {
    let project = Project::new(&[("crd.yaml", &crd(&[("v1", sized(9))]))]);
    let diff = "diff v1 crd.yaml --baseline accepted.yaml";
    project.write("crd.yaml", &crd(&[("v1", sized(5))]));
    project.says(diff, 2, "--update-baseline writes one");
    project.says(&format!("{diff} --update-baseline"), 0, "0 breaking, 0 unknown, 0 safe, 1 accepted");
    project.write(
        "accepted.yaml",
        &project.read("accepted.yaml").replace("reason: \"\"", "reason: nobody has more # we asked"),
    );
    let reviewed = "# Agreed in review.\n".to_owned() + &project.read("accepted.yaml");
    let stale = reviewed.split_once("accepted:\n").unwrap().1.replace("maximum", "minimum").replace(" # we asked", "");
    for file in [&reviewed, &(reviewed.clone() + &stale)] {
        project.write("accepted.yaml", file);
        project.says(&format!("{diff} --update-baseline"), 0, "1 accepted");
        assert_eq!(project.read("accepted.yaml"), reviewed);
    }

    project.write("crd.yaml", &crd(&[("v1", sized(4))]));
    project.says(diff, 1, "stale: the baseline accepts a change that is not made: breaking: maximum was 9 and is 5");
    project.write("accepted.yaml", "acepted: []");
    project.says(&format!("{diff} --update-baseline"), 2, "unknown field `acepted`");
}

#[test]
fn equal_changes_are_one_finding_after_the_summary() {
    let references = |most| {
        Value::from_iter(
            (0..40).map(|index| (format!("ref{index}"), json!({"type": "object", "properties": sized(most)}))),
        )
    };
    let project = Project::new(&[("crd.yaml", &crd(&[("v1alpha1", references(9))]))]);
    project.write("crd.yaml", &crd(&[("v1alpha1", references(5))]));
    let report = project.says("diff v1 crd.yaml", 1, "in 40 places");
    assert!(
        report.starts_with("40 breaking, 0 unknown, 0 safe\n") && report.matches("example:").count() == 1,
        "{report}"
    );
    project.says("diff v1 crd.yaml -o markdown", 1, "<summary>Errors: 1</summary>");
    project.says("diff v1 crd.yaml --alpha warn", 0, "warning: things.example.com: v1alpha1 spec.ref0.size");
    project.write("crd.yaml", &crd(&[("v1", references(9))]));
    project.says("diff v1 crd.yaml --alpha warn", 1, "removed while objects are stored in it");
}

#[test]
fn check_pairs_objects_by_their_place_and_picks_no_definition_in_silence() {
    let zone =
        json!({"zone": {"type": "string", "maxLength": 9, "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}});
    let project = Project::new(&[
        ("crds/crd.yaml", &crd(&[("v1", zone)])),
        ("prod/thing.yaml", &thing("zone: prod")),
        ("staging/thing.yaml", &thing("zone: staging")),
    ]);
    project.write("dev/thing.yaml", &thing("zone: dev"));
    for paths in [".", "crds dev prod staging"] {
        project.says(&format!("check --old v1 {paths}"), 0, "4 valid");
    }
    project.write("prod/thing.yaml", &thing("zone: staging"));
    project.says("check --old v1 .", 1, "prod/thing.yaml:4");

    project.write("vendor/crd.yaml", &crd(&[("v1", sized(5))]));
    assert!(project.says("check .", 1, "crds/crd.yaml defines this CRD differently").contains("vendor/crd.yaml"));
    project.says("check --crd crds vendor dev", 0, "checked against another definition");
    project.says("check crds vendor", 0, "2 valid");
}
