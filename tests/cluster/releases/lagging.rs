//! `migrate` through a second, real API server whose watch of CRDs is held back.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::OwnedReadHalf;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::{Installation, logs};
use crate::support::{ControlPlane, Process, Resource, client_for, eventually, free_port, pinned, yaml};

#[tokio::test(flavor = "multi_thread")]
async fn stored_versions_are_trimmed_only_once_the_lagging_server_has_caught_up() {
    let it = Installation::new(ControlPlane::shared(), "lagging");
    it.things.define(&["v1: a STORED", "v2: a"], json!({}));
    let _webhook = it.serve(&[]).await;
    it.apply("v1", "one", json!({"a": "1"})).await;
    let (held, folder) = (watch::Sender::new(false), tempfile::tempdir().unwrap());
    let kubeconfig = folder.path().join("kubeconfig");
    let _lagging = second_api_server(it.plane, &kubeconfig, held.subscribe()).await;
    let through_it = Resource::new(client_for(&kubeconfig), "lagging.example.com/v2", "things").namespace("default");
    eventually("the second API server", async || through_it.get("one").await).await;
    let stored_as = || {
        let stored =
            it.plane.etcdctl(&["get", "--print-value-only", "/registry/lagging.example.com/things/default/one"]);
        yaml(&stored)["apiVersion"].take()
    };

    held.send_replace(true);
    it.things.define(&["v1: a", "v2: a STORED"], json!({}));
    let mut migrate =
        Process::spawn(&mut it.crdhook(&["migrate", "--wait=2m", "--kubeconfig", kubeconfig.to_str().unwrap()]));
    logs(&migrate, "waiting, because an API server does not store v2 yet").await;
    through_it.patch("one", &json!({"spec": {"a": "2"}})).await.unwrap();
    assert_eq!(stored_as(), "lagging.example.com/v1", "the server does lag");
    assert_eq!(it.crd().await["status"]["storedVersions"], json!(["v1", "v2"]));

    held.send_replace(false);
    assert!(migrate.exited().await.success());
    assert_eq!(stored_as(), "lagging.example.com/v2");
    assert_eq!(it.crd().await["status"]["storedVersions"], json!(["v2"]));
}

/// Starts one more API server for the control plane's etcd, and writes a kubeconfig for it.
async fn second_api_server(plane: &ControlPlane, kubeconfig: &std::path::Path, held: watch::Receiver<bool>) -> Process {
    let (proxy, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), free_port());
    let folder = plane.kubeconfig().parent().unwrap().display().to_string();
    let flags = format!(
        "--etcd-servers=http://{} --cert-dir={folder} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
         --secure-port={port} --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 \
         --token-auth-file={folder}/tokens.csv --authorization-mode=RBAC \
         --service-account-issuer=https://kubernetes.default.svc --service-account-key-file={folder}/service-account.key \
         --service-account-signing-key-file={folder}/service-account.key",
        proxy.local_addr().unwrap()
    );
    let etcd = plane.etcd_url().replace("http://", "");
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            tokio::spawn(relay(client, TcpStream::connect(&etcd).await.unwrap(), held.clone()));
        }
    });
    let mut config = yaml(&std::fs::read_to_string(plane.kubeconfig()).unwrap());
    config["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{port}").into();
    std::fs::write(kubeconfig, config.to_string()).unwrap();
    Process::spawn(Command::new(pinned("kube-apiserver")).args(flags.split_whitespace()))
}

/// Passes HTTP/2 frames on. While `held`, it keeps back the data of each stream about CRDs that was open before, which
/// is the watch. Reads of a CRD are new streams, and go through.
async fn relay(client: TcpStream, etcd: TcpStream, mut held: watch::Receiver<bool>) -> io::Result<()> {
    const PREFACE: usize = 24;
    const ABOUT_CRDS: &[u8] = b"/registry/apiextensions.k8s.io/customresourcedefinitions/";
    client.set_nodelay(true).and(etcd.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_etcd, mut to_etcd)) = (client.into_split(), etcd.into_split());
    let (last_before, is_held) = (Arc::new(AtomicU32::new(0)), held.clone());
    let requests = async {
        io::copy(&mut (&mut from_client).take(PREFACE as u64), &mut to_etcd).await?;
        loop {
            let (stream, bytes) = frame(&mut from_client).await?;
            if !*is_held.borrow() && bytes.windows(ABOUT_CRDS.len()).any(|window| window == ABOUT_CRDS) {
                last_before.fetch_max(stream, Ordering::Relaxed);
            }
            to_etcd.write_all(&bytes).await?;
        }
    };
    let (frames, mut arrived) = tokio::sync::mpsc::unbounded_channel();
    let reading = async {
        while frames.send(frame(&mut from_etcd).await?).is_ok() {}
        Ok(())
    };
    let replies = async {
        let mut kept = Vec::new();
        loop {
            let next = tokio::select! {
                next = arrived.recv() => next,
                Ok(()) = held.changed() => None,
            };
            let is_held = *held.borrow();
            if !is_held {
                to_client.write_all(&std::mem::take(&mut kept)).await?;
            }
            match next {
                Some((stream, bytes)) if is_held && (1..=last_before.load(Ordering::Relaxed)).contains(&stream) => {
                    kept.extend(bytes);
                }
                Some((_, bytes)) => to_client.write_all(&bytes).await?,
                None => {}
            }
        }
    };
    tokio::select! {
        outcome = requests => outcome,
        outcome = reading => outcome,
        outcome = replies => outcome,
    }
}

/// The next frame's stream, and the whole frame.
async fn frame(from: &mut OwnedReadHalf) -> io::Result<(u32, Vec<u8>)> {
    let mut bytes = vec![0; 9];
    from.read_exact(&mut bytes).await?;
    let length = u32::from_be_bytes([0, bytes[0], bytes[1], bytes[2]]) as usize;
    bytes.resize(9 + length, 0);
    from.read_exact(&mut bytes[9..]).await?;
    Ok((u32::from_be_bytes([bytes[5], bytes[6], bytes[7], bytes[8]]), bytes))
}
