//! The build and process metrics that Prometheus' own client libraries export.

use std::fmt;
use std::fs::{read_dir, read_to_string};
use std::time::UNIX_EPOCH;

use crdhook_runtime::server::Metrics;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};

/// `/proc` counts CPU time in hundredths of a second on every processor.
const TICKS_PER_SECOND: f64 = 100.0;

/// A figure that is read from Linux's `/proc` at each scrape. Elsewhere it is left out.
#[derive(Debug)]
struct Sampled(MetricType, fn() -> Option<f64>);

pub(super) fn register(metrics: &Metrics) {
    let build = Family::<[(&str, &str); 1], Gauge>::default();
    build.get_or_create(&[("version", env!("CARGO_PKG_VERSION"))]).set(1);
    metrics.register("crdhook_build_info", "Always 1, with crdhook's version as a label", build);
    let started = ConstGauge::new(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64());
    metrics.register("process_start_time_seconds", "When the process started, in seconds since 1970", started);
    metrics.register("process_cpu_seconds", "User and system CPU time", Sampled(MetricType::Counter, cpu_seconds));

    let gauge = |name, help, read| metrics.register(name, help, Sampled(MetricType::Gauge, read));
    gauge("process_resident_memory_bytes", "Resident memory", || Some(figure("status", "VmRSS:")? * 1024.0));
    gauge("process_virtual_memory_bytes", "Virtual memory", || Some(figure("status", "VmSize:")? * 1024.0));
    gauge("process_threads", "Threads", || figure("status", "Threads:"));
    gauge("process_open_fds", "Open file descriptors", || Some(read_dir("/proc/self/fd").ok()?.count() as f64));
    gauge("process_max_fds", "The limit on open file descriptors", || figure("limits", "Max open files"));
}

/// The number after a label in a file of `/proc/self`.
fn figure(file: &str, label: &str) -> Option<f64> {
    let text = read_to_string(format!("/proc/self/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

fn cpu_seconds() -> Option<f64> {
    let text = read_to_string("/proc/self/stat").ok()?;
    // The program's name stands in parentheses, and may hold spaces.
    let user_and_system = text.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    Some(user_and_system.flat_map(str::parse::<f64>).sum::<f64>() / TICKS_PER_SECOND)
}

impl EncodeMetric for Sampled {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        match (self.0, self.1()) {
            (_, None) => Ok(()),
            (MetricType::Counter, Some(value)) => encoder.encode_counter::<NoLabelSet, _, f64>(&value, None),
            (_, Some(value)) => encoder.encode_gauge(&value),
        }
    }

    fn metric_type(&self) -> MetricType {
        self.0
    }
}
