//! The servers under measurement, each a process of its own on one core.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::subjects::Subject;
use crate::support::{Process, eventually, free_port, program, repository};

/// One self-signed certificate for every server, so that their handshakes and records cost the same.
pub struct Certificate {
    pub folder: TempDir,
    pub connector: tokio_rustls::TlsConnector,
}

pub struct Server {
    pub name: &'static str,
    pub process: Process,
    pub port: u16,
}

impl Certificate {
    pub fn new() -> Self {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let folder = TempDir::new().unwrap();
        let (certificate, key) = (issued.cert.pem(), issued.signing_key.serialize_pem());
        for (name, pem) in [("tls.crt", &certificate), ("ca.crt", &certificate), ("tls.key", &key)] {
            std::fs::write(folder.path().join(name), pem).unwrap();
        }
        let mut roots = rustls::RootCertStore::empty();
        roots.add(issued.cert.der().clone()).unwrap();
        let client = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let client =
            client.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        Self { folder, connector: Arc::new(client).into() }
    }
}

impl Server {
    /// `hello-webhook`, `crdhook` with Hello's mapping as rules, `typed`, `typed with pod`, or a baseline's name.
    pub async fn start(name: &'static str, certificate: &Certificate, pinned: bool) -> Self {
        let (port, folder) = (free_port(), certificate.folder.path());
        let is_ours = matches!(name, "hello-webhook" | "crdhook");
        let mut command = Command::new(if pinned { "taskset" } else { "env" });
        command.args(pinned.then_some(["--cpu-list", "0"]).into_iter().flatten());
        command.arg(if is_ours { program(name) } else { std::env::current_exe().unwrap() });
        if is_ours || name.starts_with("typed") {
            serve(command.env("SERVER", name), port, certificate);
        } else {
            command.args(["baseline", name, &port.to_string()]).arg(folder);
        }
        if name == "crdhook" {
            std::fs::write(folder.join("crd.json"), hello_api::crd().to_string()).unwrap();
            command
                .arg("--rules")
                .arg(repository("examples/hello/rules.yaml"))
                .arg("--crd")
                .arg(folder.join("crd.json"));
        }
        Self::listening(name, command, port).await
    }

    /// `crdhook` with these CRDs, pinned.
    pub async fn with_rules(subjects: &[Subject], certificate: &Certificate) -> Self {
        let (name, mut files) = (free_port(), Vec::new());
        for (index, Subject { crd, rules }) in subjects.iter().enumerate() {
            for (flag, content) in [("crd", crd), ("rules", rules)] {
                let file = certificate.folder.path().join(format!("{flag}-{name}-{index}.json"));
                std::fs::write(&file, content.to_string()).unwrap();
                files.push((flag, file));
            }
        }
        Self::with_files(&files, certificate).await
    }

    /// `crdhook` with these files, each after its flag, pinned.
    pub async fn with_files(files: &[(&str, PathBuf)], certificate: &Certificate) -> Self {
        let port = free_port();
        let mut command = Command::new("taskset");
        serve(command.args(["--cpu-list", "0"]).arg(program("crdhook")), port, certificate);
        files.iter().for_each(|(flag, file)| _ = command.arg(format!("--{flag}")).arg(file));
        // Status is saved only behind the guard.
        command.arg("--guarded");
        Self::listening("crdhook", command, port).await
    }

    async fn listening(name: &'static str, mut command: Command, port: u16) -> Self {
        let process = Process::spawn(&mut command);
        eventually("the server to listen", async || std::net::TcpStream::connect(("127.0.0.1", port))).await;
        Self { name, process, port }
    }

    /// The CPU time that the process spends while `work` runs, in microseconds, user and system together.
    pub async fn cpu_during<T>(&self, work: impl Future<Output = T>) -> (f64, T) {
        let before = self.thread_nanoseconds();
        let result = work.await;
        let spent = self.thread_nanoseconds().into_iter().map(|(thread, now)| now - before.get(&thread).unwrap_or(&0));
        (spent.sum::<u64>() as f64 / 1000.0, result)
    }

    /// The process's own total counts only in hundredths of a second.
    fn thread_nanoseconds(&self) -> HashMap<PathBuf, u64> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap().flatten();
        let read = |thread: std::fs::DirEntry| {
            let stat = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.path(), stat.split(' ').next()?.parse().ok()?))
        };
        threads.filter_map(read).collect()
    }
}

fn serve(command: &mut Command, port: u16, certificate: &Certificate) {
    command.args(["serve", "--webhook-port", &port.to_string()]);
    command.args(["--health-probe-bind-address", "0", "--metrics-bind-address", &free_port().to_string()]);
    command.arg("--webhook-cert-path").arg(certificate.folder.path());
}

/// Keeps this thread off the pinned servers' core until it is dropped.
pub struct OtherCore;

impl OtherCore {
    pub fn enter() -> Self {
        run_on("1");
        Self
    }
}

impl Drop for OtherCore {
    fn drop(&mut self) {
        run_on("0-1023");
    }
}

fn run_on(cores: &str) {
    let output = Command::new("taskset").args(["--pid", "--cpu-list", cores, &std::process::id().to_string()]).output();
    assert!(output.is_ok_and(|output| output.status.success()), "the benchmark needs taskset and two cores");
}
