use crdhook::{Fault, FieldPath};

use crate::v1::{HelloSpec, ServiceType, Toleration};

/// The taints that keep workloads off control-plane nodes, in kubeadm, RKE and managed clusters.
const CONTROL_PLANE_TAINTS: [&str; 5] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/etcd",
    "CriticalAddonsOnly",
];

/// What a Hello may ask for, so that the right to write Hellos is not the right to run anything anywhere.
///
/// In a pattern `*` stands for any text. The default allows the least.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Patterns for `template.image`.
    pub images: Vec<String>,
    /// Patterns for the keys of `template.annotations`, which sidecar injectors read.
    pub pod_annotations: Vec<String>,
    /// Service types beside ClusterIP, which is always allowed.
    pub service_types: Vec<ServiceType>,
}

impl Policy {
    pub(crate) fn check(&self, spec: &HelloSpec, faults: &mut Vec<Fault>) {
        if let Some(kind) = spec.service.as_ref().and_then(|service| service.kind)
            && kind != ServiceType::ClusterIP
            && !self.service_types.contains(&kind)
        {
            let detail = format!("{kind} is not allowed by the operator's --allowed-service-type");
            faults.push(Fault::forbidden("spec.service.type", detail));
        }
        let Some(template) = &spec.template else { return };
        if template.custom_image().is_some_and(|image| !any_matches(&self.images, image)) {
            faults.push(Fault::forbidden("spec.template.image", not_allowed("--allowed-image", &self.images)));
        }
        for (key, _) in
            template.annotations.iter().flatten().filter(|(key, _)| !any_matches(&self.pod_annotations, key))
        {
            let path = FieldPath::from("spec.template.annotations").key(key);
            faults.push(Fault::forbidden(path, not_allowed("--allowed-pod-annotation", &self.pod_annotations)));
        }
        for (index, toleration) in template.tolerations.iter().flatten().enumerate() {
            faults.extend(check_toleration(index, toleration));
        }
    }
}

fn check_toleration(index: usize, toleration: &Toleration) -> Option<Fault> {
    let path = || FieldPath::from("spec.template.tolerations").index(index).field("key");
    match toleration.key.as_deref().unwrap_or_default() {
        "" => Some(Fault::required(path(), "a toleration without a key would tolerate every taint")),
        key if CONTROL_PLANE_TAINTS.contains(&key) => {
            Some(Fault::forbidden(path(), "a Hello's pods may not run on control-plane nodes"))
        }
        _ => None,
    }
}

fn not_allowed(flag: &str, patterns: &[String]) -> String {
    match patterns {
        [] => format!("the operator has no {flag}, so it allows none"),
        _ => format!("the operator's {flag} allows only {}", patterns.join(", ")),
    }
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, text))
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_pattern_must_cover_the_whole_text() {
        for (pattern, text, expected) in [
            ("nginx", "nginx", true),
            ("nginx", "nginx:1", false),
            ("*", "", true),
            ("", "a", false),
            ("example.com/*", "example.com/team/app:1", true),
            ("example.com/*", "example.com.other.test/app", false),
            ("example.com/*", "other.test/example.com/app", false),
            ("example.com/*", "exampleXcom/app", false),
            ("a*a", "a", false),
            ("a*b*c*d", "a-c-b-d", false),
            ("a*b*c*d", "abcbcd", true),
            ("*/app@sha256:*", "example.com/app@sha256:00", true),
        ] {
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
    }
}
