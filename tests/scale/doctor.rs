//! `make bench-doctor`: `doctor` on a cluster with many CRDs, objects and Helm releases.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::support::{ControlPlane, Definition, Process, pinned, program, run};

const CRDS: usize = 300;
const RELEASES: usize = 200;

#[tokio::test]
async fn doctor_at_scale() {
    let (plane, counts) = (ControlPlane::start(), std::env::var("OBJECTS").unwrap_or_else(|_| "2000,20000".into()));
    install_crds(&plane).await;
    install_releases(&plane).await;
    println!("\n| Objects | Seconds | CPU s | Peak MiB |\n|---|---|---|---|");
    let (mut made, mut last) = (0, None);
    for count in counts.split(',').map(|count| count.parse().expect("OBJECTS is a rising list of numbers")) {
        let things =
            Vec::from_iter((0..CRDS).map(|at| plane.resource(&api_version(at), "things").namespace("default")));
        // Half of them are of one kind, as in a real cluster, so that pages matter.
        let create = async |at: usize| {
            let crd = if at.is_multiple_of(2) { 0 } else { at / 2 % CRDS };
            things[crd].create(&thing(crd, &format!("thing-{at}"))).await.unwrap();
        };
        stream::iter(made..count).for_each_concurrent(8, create).await;
        let (seconds, cpu, peak) = measure(&plane).await;
        println!("| {count} | {seconds:.1} | {cpu:.1} | {peak:.0} |");
        assert!(count > 20_000 || (seconds < 60.0 && peak < 100.0));
        if let Some((seconds_before, peak_before)) = last.filter(|_| count == 10 * made) {
            assert!(seconds <= 12.0 * seconds_before && peak <= 2.0 * peak_before);
        }
        (made, last) = (count, Some((seconds, peak)));
    }
}

fn api_version(crd: usize) -> String {
    format!("group-{crd}.example.com/v1")
}

/// Of about a kilobyte, with its `managedFields`.
fn thing(crd: usize, name: &str) -> Value {
    let spec = Value::from_iter((0..20).map(|at| (format!("field{at}"), "some text of a usual length")));
    json!({"apiVersion": api_version(crd), "kind": "Thing", "metadata": {"name": name}, "spec": spec})
}

/// Each has a deprecated v1, which everything names, and a stored v2. Both have 100 described fields.
async fn install_crds(plane: &ControlPlane) {
    let field = json!({"=": {"type": "string", "description": "What this field is for. ".repeat(8)}});
    let version = json!({"spec": Value::from_iter((0..100).map(|at| (format!("field{at}"), field.clone())))});
    for at in 0..CRDS {
        let mut crd =
            Definition::new(&format!("group-{at}.example.com"), json!({"v1": version, "v2": version}), json!([])).crd;
        crd["spec"]["versions"][0]["deprecated"] = true.into();
        plane.install_crd(&crd).await;
    }
}

/// Helm makes one record, of 50 objects. The others are copies of it under other names.
async fn install_releases(plane: &ControlPlane) {
    let chart = tempfile::tempdir().unwrap();
    let manifest = String::from_iter((0..50).map(|at| format!("---\n{:#}\n", thing(at, "released"))));
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n").unwrap();
    std::fs::write(chart.path().join("templates/all.yaml"), manifest).unwrap();
    run(plane.command(pinned("helm4")).args(["install", "--namespace=default", "app"]).arg(chart.path()), "").success();
    let secrets = plane.resource("v1", "secrets").namespace("default");
    let mut record = secrets.get("sh.helm.release.v1.app.v1").await.unwrap();
    for at in 1..RELEASES {
        let labels = json!({"owner": "helm", "name": format!("app-{at}"), "status": "deployed", "version": "1"});
        record["metadata"] = json!({"name": format!("sh.helm.release.v1.app-{at}.v1"), "labels": labels});
        secrets.create(&record).await.unwrap();
    }
}

/// Seconds, CPU seconds and peak MiB.
async fn measure(plane: &ControlPlane) -> (f64, f64, f64) {
    let (start, mut doctor) = (Instant::now(), Process::spawn(plane.command(program("crdhook")).arg("doctor")));
    let (mut cpu, mut peak) = (0.0, 0.0);
    // A process that has ended no longer shows its memory.
    while let Some(now) = doctor.memory_if_running("VmHWM") {
        (cpu, peak) = (doctor.cpu_time().as_secs_f64(), now);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let seconds = start.elapsed().as_secs_f64();
    assert!(doctor.exited().await.success());
    let log = doctor.log();
    assert_eq!(log.matches("the manager test has fields").count(), CRDS);
    assert!(log.contains("default/app-199") && !log.contains("not checked"));
    (seconds, cpu, peak)
}
