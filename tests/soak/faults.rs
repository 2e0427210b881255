//! The installation under test, the faults that are done to it, and its memory meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::balancer::{self, Backend};
use crate::support::{ControlPlane, Controller, Process, eventually, free_port, hello, http_get, program};

const CA_SECRET: &str = "hello-ca";
const BETWEEN_FAULTS: Duration = Duration::from_secs(8);
/// The controller is spared after this part of the run, so that its memory can be followed.
const CONTROLLER_SPARED: f64 = 0.4;

pub struct Installation {
    pub plane: ControlPlane,
    /// The first is never killed, so that its memory can be followed.
    replicas: Vec<Replica>,
    controller: Controller,
    done: BTreeMap<Fault, u32>,
    ca_bundles: BTreeSet<String>,
    leaf_expiries: BTreeSet<String>,
    /// The part of the run that has passed, and the MiB of the first replica and of the controller.
    memory: Vec<(f64, [f64; 2])>,
}

struct Replica {
    command: Command,
    process: Process,
    probe_port: u16,
    metrics_port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillReplica,
    RotateAuthority,
    KillController,
    StopReplica,
    RestartApiServer,
}

const ROUND: [Fault; 7] = [
    Fault::KillController,
    Fault::RotateAuthority,
    Fault::KillReplica,
    Fault::StopReplica,
    Fault::RestartApiServer,
    Fault::KillController,
    Fault::KillReplica,
];

impl Installation {
    pub async fn start() -> Self {
        let plane = ControlPlane::start();
        let backends: Vec<Backend> = (0..3).map(|_| Backend { port: free_port(), probe_port: free_port() }).collect();
        let url = format!("https://127.0.0.1:{}", balancer::start(backends.clone()).await);
        let ours = program("hello-webhook");
        let programs = [ours.clone(), ours.clone(), std::env::var_os("OTHER_WEBHOOK").map_or(ours, PathBuf::from)];
        let start = |(program, backend)| Replica::start(&plane, program, &url, backend);
        let mut replicas: Vec<Replica> = programs.into_iter().zip(backends).map(start).collect();
        for replica in &mut replicas {
            replica.process.ready(replica.probe_port).await;
        }
        let mut controller = Controller::start(&plane, &["--leader-elect", "--leader-elect-lease-duration=5s"]).await;
        controller.ready().await;
        let hellos = plane.resource("examples.com/v1", "hellos").namespace("default").dry_run();
        eventually("admission", async || hellos.create(&hello("probe", json!({}))).await).await;
        let (done, ca_bundles, leaf_expiries, memory) = Default::default();
        Self { plane, replicas, controller, done, ca_bundles, leaf_expiries, memory }
    }

    pub async fn break_things(&mut self, duration: Duration) {
        let start = Instant::now();
        let part = || start.elapsed().as_secs_f64() / duration.as_secs_f64();
        for (turn, fault) in ROUND.into_iter().cycle().enumerate() {
            let due = Instant::now() + BETWEEN_FAULTS;
            while Instant::now() < due {
                if part() >= 1.0 {
                    return;
                }
                self.observe(part()).await;
                sleep(Duration::from_secs(1)).await;
            }
            if fault != Fault::KillController || part() < CONTROLLER_SPARED {
                println!("{:4} s  {fault:?}", start.elapsed().as_secs());
                self.inflict(fault, 1 + turn % 2).await;
                *self.done.entry(fault).or_default() += 1;
            }
        }
    }

    /// Prints what was done, and fails if memory grew or if the run was too short to do everything.
    pub fn judge(&self) {
        println!("Faults: {:?}", self.done);
        println!("Seen: {} caBundles, {} leaves of one replica", self.ca_bundles.len(), self.leaf_expiries.len());
        let too_short = "a fault never happened; give the run at least two minutes";
        assert!(ROUND.iter().all(|fault| self.done.contains_key(fault)), "{too_short}");
        assert!(self.ca_bundles.len() > 1 && self.leaf_expiries.len() > 1, "the certificates never changed");
        for (index, name) in ["hello-webhook", "hello-controller"].into_iter().enumerate() {
            let [middle, end] = [0.5..0.65, 0.85..1.0].map(|window| {
                let samples = self.memory.iter().filter(|(part, _)| window.contains(part));
                let mut sizes: Vec<f64> = samples.map(|(_, sizes)| sizes[index]).collect();
                sizes.sort_by(f64::total_cmp);
                *sizes.get(sizes.len() / 2).expect(too_short)
            });
            println!("{name}: {middle:.1} MiB past the middle, {end:.1} MiB at the end");
            assert!(end <= middle * 1.05 + 1.0, "the memory of {name} is not flat");
        }
    }

    async fn inflict(&mut self, fault: Fault, replica: usize) {
        let replica = &mut self.replicas[replica];
        match fault {
            Fault::KillReplica => replica.restart().await,
            Fault::StopReplica => {
                replica.process.signal("TERM");
                assert!(replica.process.exited().await.success());
                replica.restart().await;
            }
            Fault::KillController => {
                assert_eq!(self.controller.process.exit_status(), None, "the controller exited by itself");
                self.controller.restart();
            }
            Fault::RestartApiServer => tokio::task::block_in_place(|| self.plane.restart_api_server()),
            Fault::RotateAuthority => {
                let secrets = self.plane.resource("v1", "secrets").namespace("default");
                let order = json!({"metadata": {"annotations": {"crdhook.dev/rotate": "now"}}});
                secrets.patch(CA_SECRET, &order).await.unwrap();
            }
        }
    }

    async fn observe(&mut self, part: f64) {
        for replica in &mut self.replicas {
            assert_eq!(replica.process.exit_status(), None, "a replica exited by itself");
        }
        let first = &self.replicas[0];
        self.memory.push((part, [first.process.memory("VmRSS"), self.controller.process.memory("VmRSS")]));
        let (_, metrics) = http_get(first.metrics_port, "/metrics").unwrap();
        let leaf = r#"crdhook_certificate_expiry_timestamp_seconds{certificate="serving"}"#;
        self.leaf_expiries.extend(metrics.lines().find_map(|line| line.strip_prefix(leaf)).map(String::from));
        if let Ok(crd) = self.plane.crds().get("hellos.examples.com").await {
            self.ca_bundles.insert(crd["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].to_string());
        }
    }
}

impl Replica {
    fn start(plane: &ControlPlane, program: PathBuf, url: &str, Backend { port, probe_port }: Backend) -> Self {
        let metrics_port = free_port();
        let mut command = plane.command(program);
        command.args(["serve", "--url", url, "--ca-secret", &format!("default/{CA_SECRET}")]);
        command.args(["--certificate-lifetime=60s", "--ca-rotation-pause=3s"]);
        command.args([
            format!("--webhook-port={port}"),
            format!("--health-probe-bind-address={probe_port}"),
            format!("--metrics-bind-address={metrics_port}"),
        ]);
        Self { process: Process::spawn(&mut command), command, probe_port, metrics_port }
    }

    async fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command);
        self.process.ready(self.probe_port).await;
    }
}
