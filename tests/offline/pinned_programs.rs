//! `hack/program`'s download route, against a loopback mirror that is laid out as the projects' releases are.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{Output, repository, run};

/// Makes up whatever release file is asked for. Each program is a script that prints the address it came from.
struct Mirror {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
    cache: TempDir,
}

impl Mirror {
    async fn start(damage: fn(&str, Vec<u8>) -> Option<Vec<u8>>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, files) = (requests.clone(), Arc::new(tempfile::tempdir().unwrap()));
        let answer = async move |uri: Uri| {
            log.lock().unwrap().push(uri.path().to_owned());
            damage(uri.path(), release_file(files.path(), uri.path())).ok_or(StatusCode::NOT_FOUND)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { url, requests, cache: tempfile::tempdir().unwrap() }
    }

    fn fetch(&self, names: &[&str], assets: Option<&Path>) -> Output {
        let mut command = Command::new(repository("hack/program"));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("PROGRAMS_CACHE", self.cache.path());
        command.env("PROGRAMS_SOURCE", "download").env("PROGRAMS_MIRROR", &self.url);
        run(command.envs(assets.map(|assets| ("KUBEBUILDER_ASSETS", assets))).args(names), "")
    }
}

fn platform() -> String {
    format!("linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}

fn release_file(folder: &Path, path: &str) -> Vec<u8> {
    let digest = |path: &str| -> String {
        Sha256::digest(release_file(folder, path)).iter().map(|byte| format!("{byte:02x}")).collect()
    };
    let (parent, name) = path.rsplit_once('/').unwrap();
    let script = format!("#!/bin/sh\necho {path}\n");
    if let Some(program) = path.strip_suffix(".sha256") {
        return digest(program).into();
    }
    if let Some(archive) = name.strip_suffix(".sha256sum") {
        return format!("{}  {archive}\n", digest(&format!("{parent}/{archive}"))).into();
    }
    if name == "SHA256SUMS" {
        let archive = format!("etcd-{}-{}.tar.gz", parent.rsplit('/').next().unwrap(), platform());
        return format!("{:064}  other.zip\n{}  {archive}\n", 0, digest(&format!("{parent}/{archive}"))).into();
    }
    let Some(stem) = name.strip_suffix(".tar.gz") else { return script.into() };
    // Made once, since no two runs of tar give the same bytes.
    if !folder.join(name).exists() {
        let (inner, programs) = if stem.starts_with("etcd") {
            (stem.into(), &["etcd", "etcdctl"][..])
        } else {
            (platform(), &["helm"][..])
        };
        fs::create_dir_all(folder.join(&inner)).unwrap();
        programs.iter().for_each(|program| fs::write(folder.join(&inner).join(program), &script).unwrap());
        run(Command::new("tar").current_dir(folder).args(["-czf", name, &inner]), "").success();
    }
    fs::read(folder.join(name)).unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn programs_are_downloaded_once() {
    let mirror = Mirror::start(|_, file| Some(file)).await;
    let expected = [
        ("etcd", "/github.com/etcd-io/etcd/releases/download/v3."),
        ("kube-apiserver", "/dl.k8s.io/release/v1."),
        ("kube-controller-manager", "/kube-controller-manager"),
        ("kubectl", "/kubectl"),
        ("helm3", "/get.helm.sh/helm-v3."),
        ("helm4", "/get.helm.sh/helm-v4."),
    ];
    let names = expected.map(|(name, _)| name);
    let paths = mirror.fetch(&names, None).success();
    assert_eq!(paths.lines().count(), names.len());
    for (path, (_, origin)) in paths.lines().zip(expected) {
        assert!(run(&mut Command::new(path), "").success().contains(origin), "{path}");
    }

    mirror.requests.lock().unwrap().clear();
    assert_eq!(mirror.fetch(&names, None).success(), paths);
    assert_eq!(*mirror.requests.lock().unwrap(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_damaged_or_missing_download_fails_and_leaves_nothing() {
    let truncated =
        Mirror::start(|path, file| Some(if path.to_lowercase().contains("sha256") { file } else { file[1..].into() }))
            .await;
    let unlisted = Mirror::start(|path, file| (!path.to_lowercase().contains("sha256")).then_some(file)).await;
    for (mirror, cause) in [(truncated, "has the checksum"), (unlisted, "could not download")] {
        for name in ["etcd", "kubectl", "helm4"] {
            let output = mirror.fetch(&[name], None);
            assert!(output.code == 1 && output.stdout.is_empty() && output.stderr.contains(cause), "{output:?}");
        }
        assert_eq!(run(Command::new("find").arg(mirror.cache.path()).args(["-type", "f"]), "").success(), "");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn kubebuilder_assets_come_first_and_must_be_whole() {
    let mirror = Mirror::start(|_, file| Some(file)).await;
    let assets = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", assets.path().join("etcd")).unwrap();
    assert_eq!(mirror.fetch(&["etcd"], Some(assets.path())).success(), format!("{}/etcd\n", assets.path().display()));
    let missing = mirror.fetch(&["kube-apiserver"], Some(assets.path()));
    assert!(missing.code == 1 && missing.stderr.contains("has no kube-apiserver"), "{missing:?}");
    assert_eq!(*mirror.requests.lock().unwrap(), [""; 0]);
    // envtest's bundles have no Helm.
    mirror.fetch(&["helm4"], Some(assets.path())).success();
}
