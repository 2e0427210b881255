//! A whole webhook program for a CRD in two versions: `cargo run --example backup -- --help`.

use crdhook::{Context, Crd, Fault, Report, Webhook, cli::Program};
use kube::{CustomResource, CustomResourceExt, core::crd::merge_crds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Backup", root = "OldBackup", namespaced)]
struct OldSpec {
    /// `bucket` or `bucket/prefix`.
    target: String,
    /// Such as `24h`.
    keep: Option<String>,
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v2", kind = "Backup", namespaced)]
#[serde(rename_all = "camelCase")]
struct BackupSpec {
    bucket: String,
    prefix: Option<String>,
    keep_hours: Option<u32>,
    compress: Option<bool>,
}

// The mappings drop what does not fit: `compress`, and a `keep` that is no number of hours. crdhook keeps both.
fn upgrade(OldBackup { metadata, spec }: OldBackup) -> Backup {
    let mut parts = spec.target.splitn(2, '/').map(String::from);
    let (bucket, prefix) = (parts.next().unwrap_or_default(), parts.next());
    let keep_hours = spec.keep.and_then(|keep| keep.strip_suffix('h')?.parse().ok());
    Backup { metadata, spec: BackupSpec { bucket, prefix, keep_hours, compress: None } }
}

fn downgrade(Backup { metadata, spec }: Backup) -> OldBackup {
    let target = spec.prefix.map_or(spec.bucket.clone(), |prefix| format!("{}/{prefix}", spec.bucket));
    OldBackup { metadata, spec: OldSpec { target, keep: spec.keep_hours.map(|hours| format!("{hours}h")) } }
}

fn validate(backup: &Backup, context: &Context<Backup>, report: &mut Report) {
    if context.old.as_ref().is_some_and(|old| old.spec.bucket != backup.spec.bucket) {
        report.deny(Fault::forbidden("spec.bucket", "cannot be changed"));
    }
    if backup.spec.keep_hours == Some(0) {
        report.warn("spec.keepHours is 0, so nothing will be kept");
    }
}

fn webhook() -> Result<Webhook, Box<dyn std::error::Error>> {
    let crd = Crd::new(merge_crds(vec![OldBackup::crd(), Backup::crd()], "v2")?)?;
    Ok(Webhook::builder(crd)
        .conversion(upgrade, downgrade)
        .defaulter(|backup: &mut Backup, _: &Context<Backup>| _ = backup.spec.compress.get_or_insert(true))
        .validator(validate)
        .build()?)
}

fn main() -> std::process::ExitCode {
    Program::new("backup-webhook", "1.0.0", "Webhooks for Backups").run_with(webhook())
}
