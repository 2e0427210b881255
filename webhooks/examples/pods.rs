//! A whole webhook program for Pods: `cargo run --example pods -- serve --url https://127.0.0.1:9443`.

use crdhook::cli::Program;
use crdhook::{Context, Fault, FieldPath, Report, Webhook};
use k8s_openapi::api::core::v1::Pod;

const REGISTRY: &str = "registry.example.com/";

fn set_defaults(pod: &mut Pod, context: &Context<Pod>) {
    // Little of a pod's spec can be changed once it exists.
    let Some(spec) = pod.spec.as_mut().filter(|_| context.old.is_none()) else { return };
    for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
        container.security_context.get_or_insert_default().allow_privilege_escalation.get_or_insert(false);
    }
}

fn validate(pod: &Pod, _: &Context<Pod>, report: &mut Report) {
    let Some(spec) = &pod.spec else { return };
    let lists: [(&str, Vec<&Option<String>>); 3] = [
        ("spec.containers", spec.containers.iter().map(|it| &it.image).collect()),
        ("spec.initContainers", spec.init_containers.iter().flatten().map(|it| &it.image).collect()),
        ("spec.ephemeralContainers", spec.ephemeral_containers.iter().flatten().map(|it| &it.image).collect()),
    ];
    for (list, images) in lists {
        for (index, image) in images.into_iter().enumerate() {
            if !image.as_ref().is_some_and(|image| image.starts_with(REGISTRY)) {
                let path = FieldPath::from(list).index(index).field("image");
                report.deny(Fault::forbidden(path, format!("must come from {REGISTRY}")));
            }
        }
    }
}

fn main() -> std::process::ExitCode {
    let webhook = Webhook::for_resource::<Pod>("pods.example.com").defaulter(set_defaults).validator(validate).build();
    Program::new("pod-webhook", "1.0.0", "Defaults and validates Pods").run_with(webhook)
}
