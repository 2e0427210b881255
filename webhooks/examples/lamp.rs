//! The Rust in `docs/library.md`. Written by `make generate`.
#![allow(dead_code)]

use crdhook::{Context, Crd, Fault, Report, Webhook};
use kube::{CustomResource, CustomResourceExt, core::crd::merge_crds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Lamp", root = "OldLamp", namespaced)]
struct OldLampSpec {
    lit: bool,
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v2", kind = "Lamp", namespaced)]
struct LampSpec {
    brightness: u8,
    colour: Option<String>,
}

// These two drop the colour and the exact brightness. crdhook saves both, and brings them back.
fn upgrade(OldLamp { metadata, spec }: OldLamp) -> Lamp {
    Lamp { metadata, spec: LampSpec { brightness: if spec.lit { 100 } else { 0 }, colour: None } }
}

fn downgrade(Lamp { metadata, spec }: Lamp) -> OldLamp {
    OldLamp { metadata, spec: OldLampSpec { lit: spec.brightness > 0 } }
}

fn set_defaults(lamp: &mut Lamp, _: &Context<Lamp>) {
    lamp.spec.colour.get_or_insert("white".into());
}

fn validate(lamp: &Lamp, context: &Context<Lamp>, report: &mut Report) {
    if context.old.as_ref().is_some_and(|old| old.spec.colour != lamp.spec.colour) {
        report.deny(Fault::forbidden("spec.colour", "cannot be changed"));
    }
}

fn webhook() -> Result<Webhook, Box<dyn std::error::Error>> {
    let crd = Crd::new(merge_crds(vec![OldLamp::crd(), Lamp::crd()], "v2")?)?;
    Ok(Webhook::builder(crd).conversion(upgrade, downgrade).defaulter(set_defaults).validator(validate).build()?)
}

fn main() -> std::process::ExitCode {
    crdhook::cli::Program::new("lamp-webhook", "1.0.0", "Webhooks for Lamps").run_with(webhook())
}

async fn serve_webhooks(client: kube::Client) -> Result<(), Box<dyn std::error::Error>> {
    use crdhook::cluster::{Endpoint, Registration, Serve};

    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    let registration = Registration::new(Endpoint::parse_service("lamp-system/lamp-webhook")?);
    Ok(Serve::new(webhook()?).register(client, registration).run(async { _ = terminate.recv().await }).await?)
}

#[test]
fn no_version_loses_a_field() {
    crdhook::verify::Verifier::new(&webhook().unwrap()).cases(200).run().assert_passed();
}

#[test]
fn the_colour_stays() {
    let lamp = |colour: &str| Lamp::new("desk", LampSpec { brightness: 1, colour: Some(colour.into()) });
    let mut report = Report::default();
    validate(&lamp("red"), &Context::update(lamp("blue")).with_user("ann", &["admins"]), &mut report);
    assert_eq!(report.faults, [Fault::forbidden("spec.colour", "cannot be changed")]);
}
