//! A release's files, and the three ways to install from them, against a loopback mirror.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use axum::http::{StatusCode, Uri};
use tempfile::TempDir;

use crate::support::{Output, documents, pinned, program, repository, run, yaml};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What `hack/dist` writes. To spare the compressing, each program is a script that runs the built one.
static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
    let (programs, dist) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist"));
    for name in ["crdhook", "hello-webhook", "hello-controller", "hello-echo"] {
        let path = programs.path().join(name);
        fs::write(&path, format!("#!/bin/sh\nexec '{}' \"$@\"\n", program(name).display())).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::remove_dir_all(&dist).ok();
    let mut script = Command::new(repository("hack/dist"));
    script.env("DIST", &dist).env("PROGRAMS_DIR", programs.path()).env("IMG", "registry.example.com:5000/hello:7");
    run(script.args(["programs", "charts", "sums"]), "").success();
    dist
});

/// Serves the release as the repository `/owner/good` would, and as `/owner/damaged` with a byte added to each archive.
async fn mirror() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, dist) = (format!("http://{}", listener.local_addr().unwrap()), &*DIST);
    let answer = async move |uri: Uri| {
        let (owner, name) =
            uri.path().split_once(&format!("/releases/download/v{VERSION}/")).ok_or(StatusCode::NOT_FOUND)?;
        let mut bytes = fs::read(dist.join(name)).map_err(|_| StatusCode::NOT_FOUND)?;
        bytes.extend((owner == "/owner/damaged" && name.ends_with(".tar.gz")).then_some(0));
        Ok::<_, StatusCode>(bytes)
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

/// Runs a script in a new user's home, with no cargo at hand.
fn as_user(home: &TempDir, script: &str, variables: &[(&str, &str)]) -> Output {
    let mut bash = Command::new("bash");
    bash.env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", home.path())
        .env("DIST", &*DIST)
        .env("CHECKOUT", repository(""));
    run(bash.envs(variables.iter().copied()).current_dir(home).args(["-eo", "pipefail", "-c", script]), "")
}

/// A home that holds the tutorial's CRD, and an object with a misspelt field.
fn home_with_a_fault() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let script = r#"cp "$CHECKOUT/examples/tutorial/crd.yaml" .
                    sed s/diskSize/discSize/ "$CHECKOUT/examples/tutorial/orders.yaml" >orders.yaml"#;
    as_user(&home, script, &[]).success();
    home
}

#[test]
fn every_file_is_summed_and_the_manifests_name_the_image() {
    let listed =
        as_user(&tempfile::tempdir().unwrap(), r#"cd "$DIST"; sha256sum --check --strict SHA256SUMS"#, &[]).success();
    assert_eq!((listed.lines().count(), fs::read_dir(&*DIST).unwrap().count()), (8, 9), "{listed}");
    let krew = &yaml(&fs::read_to_string(DIST.join("crdhook.yaml")).unwrap())["spec"]["platforms"][0];
    let [sum, archive] = ["sha256", "uri"].map(|key| krew[key].as_str().unwrap());
    assert!(listed.contains(archive) && fs::read_to_string(DIST.join("SHA256SUMS")).unwrap().contains(sum));
    let packed = run(Command::new("tar").arg("-tf").arg(DIST.join(archive)), "").success();
    assert!(packed.lines().any(|path| krew["files"][0]["from"] == path), "{packed}");
    let objects = documents(&fs::read_to_string(DIST.join("install.yaml")).unwrap());
    let images = objects.iter().filter_map(|object| object.pointer("/spec/template/spec/containers/0/image"));
    assert_eq!(Vec::from_iter(images), ["registry.example.com:5000/hello:7"; 2]);
    assert_eq!(objects[0]["kind"], "Namespace");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_install_script_installs_only_what_matches_its_sum() {
    let (mirror, home) = (mirror().await, tempfile::tempdir().unwrap());
    let install = |name: &str| {
        let script =
            format!(r#"sh -s -- --from {mirror}/owner/{name}/releases/download/v{VERSION} <"$DIST/install.sh""#);
        as_user(&home, &script, &[])
    };
    let refused = install("damaged");
    assert!(refused.code == 1 && refused.stderr.contains("but SHA256SUMS lists"), "{refused:?}");
    assert!(!home.path().join(".local").exists());
    install("good").success();
    assert_eq!(as_user(&home, ".local/bin/crdhook --version", &[]).success(), format!("crdhook {VERSION}\n"));
    let plugin = format!("PATH=$HOME/.local/bin:$PATH '{}' crdhook --version", pinned("kubectl").display());
    assert_eq!(as_user(&home, &plugin, &[]).success(), format!("crdhook {VERSION}\n"));

    let from_folder = as_user(&home, r#""$DIST/install.sh" --to 'my tools' hello-operator; ls 'my tools'"#, &[]);
    assert_eq!(from_folder.success(), "hello-controller\nhello-echo\nhello-webhook\n");
    let elsewhere = r#"printf '#!/bin/sh\n[ "$1" = -s ] && echo Darwin || echo ppc' >uname; chmod +x uname; PATH=.:$PATH "$DIST/install.sh""#;
    assert!(as_user(&home, elsewhere, &[]).stderr.contains("no crdhook for ppc-apple-darwin"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_action_fetches_its_own_release_and_annotates_faults() {
    let (mirror, home) = (mirror().await, home_with_a_fault());
    let action = yaml(&fs::read_to_string(repository("action.yml")).unwrap());
    let step = &action["runs"]["steps"][0];
    let run_step = |args: &str| {
        let contexts = [
            ("inputs.args", args),
            ("inputs.release-url", ""),
            ("github.server_url", &mirror),
            ("github.action_repository", "owner/good"),
        ];
        let expand = |text: &str| {
            contexts
                .iter()
                .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{{ {name} }}}}"), value))
        };
        let variables = Vec::from_iter(
            step["env"].as_object().unwrap().iter().map(|(name, value)| (name, expand(value.as_str().unwrap()))),
        );
        let variables = Vec::from_iter(variables.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        as_user(
            &home,
            &format!(
                "export GITHUB_ACTION_PATH=$CHECKOUT GITHUB_STEP_SUMMARY=summary.md\n{}",
                step["run"].as_str().unwrap()
            ),
            &variables,
        )
    };
    let by_default = run_step(action["inputs"]["args"]["default"].as_str().unwrap());
    assert!(by_default.code == 1 && by_default.stdout.starts_with("::error file=orders.yaml,line="), "{by_default:?}");
    let again = run_step("check .\n--validate warn --exclude *.json\n");
    assert!(again.code == 0 && again.stdout.contains("2 valid") && again.stderr.is_empty(), "{again:?}");
    assert_eq!(run_step("check -o markdown .").code, 1);
    let summary = fs::read_to_string(home.path().join("summary.md")).unwrap();
    assert_eq!(summary.matches("### crdhook check: failed").count(), 2, "{summary}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pre_commit_hook_fetches_from_the_repository_that_it_was_cloned_from() {
    let (mirror, home) = (mirror().await, home_with_a_fault());
    let hook = &yaml(&fs::read_to_string(repository(".pre-commit-hooks.yaml")).unwrap())[0];
    let script = format!(
        r#"git init --quiet .clone
           git -C .clone remote add origin {mirror}/owner/good.git
           cp -R "$CHECKOUT"/{{hack,install.sh,Cargo.toml}} .clone
           GIT_DIR=elsewhere .clone/{} {}"#,
        hook["entry"].as_str().unwrap(),
        hook["args"][0].as_str().unwrap()
    );
    let output = as_user(&home, &script, &[]);
    assert!(output.code == 1 && output.stdout.contains("did you mean `diskSize`?"), "{output:?}");
}
