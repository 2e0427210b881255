//! Which of Kubernetes' own kinds exist. Their schemas are not known here.

use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::{nearest, shown};

/// What some release from 1.30 to 1.37 serves, if only behind a feature gate: an API version, then its kinds.
const SERVED: &str = "\
v1 Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod \
    PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount
admissionregistration.k8s.io/v1 MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
admissionregistration.k8s.io/v1alpha1 MutatingAdmissionPolicy MutatingAdmissionPolicyBinding ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding
admissionregistration.k8s.io/v1beta1 MutatingAdmissionPolicy MutatingAdmissionPolicyBinding ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding
apiextensions.k8s.io/v1 CustomResourceDefinition
apiregistration.k8s.io/v1 APIService
apps/v1 ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet
authentication.k8s.io/v1 SelfSubjectReview TokenRequest TokenReview
authorization.k8s.io/v1 LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview
autoscaling/v1 HorizontalPodAutoscaler Scale
autoscaling/v2 HorizontalPodAutoscaler
batch/v1 CronJob Job
certificates.k8s.io/v1 CertificateSigningRequest ClusterTrustBundle PodCertificateRequest
certificates.k8s.io/v1alpha1 ClusterTrustBundle PodCertificateRequest
certificates.k8s.io/v1beta1 ClusterTrustBundle PodCertificateRequest
coordination.k8s.io/v1 Lease
coordination.k8s.io/v1alpha1 LeaseCandidate
coordination.k8s.io/v1alpha2 LeaseCandidate
coordination.k8s.io/v1beta1 LeaseCandidate
discovery.k8s.io/v1 EndpointSlice
events.k8s.io/v1 Event
flowcontrol.apiserver.k8s.io/v1 FlowSchema PriorityLevelConfiguration
flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema PriorityLevelConfiguration
internal.apiserver.k8s.io/v1alpha1 StorageVersion
lifecycle.k8s.io/v1alpha1 Eviction EvictionRequest
networking.k8s.io/v1 IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR
networking.k8s.io/v1alpha1 IPAddress ServiceCIDR
networking.k8s.io/v1beta1 IPAddress ServiceCIDR
node.k8s.io/v1 RuntimeClass
policy/v1 Eviction PodDisruptionBudget
rbac.authorization.k8s.io/v1 ClusterRole ClusterRoleBinding Role RoleBinding
resource.k8s.io/v1 DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice
resource.k8s.io/v1alpha2 PodSchedulingContext ResourceClaim ResourceClaimParameters ResourceClaimTemplate ResourceClass \
    ResourceClassParameters ResourceSlice
resource.k8s.io/v1alpha3 DeviceClass DeviceTaintRule PodSchedulingContext ResourceClaim ResourceClaimTemplate \
    ResourcePoolStatusRequest ResourceSlice
resource.k8s.io/v1beta1 DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice
resource.k8s.io/v1beta2 DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice
scheduling.k8s.io/v1 PriorityClass
scheduling.k8s.io/v1alpha1 Workload
scheduling.k8s.io/v1alpha2 PodGroup Workload
scheduling.k8s.io/v1alpha3 CompositePodGroup PodGroup Workload
scheduling.k8s.io/v1beta1 PodGroup Workload
storage.k8s.io/v1 CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass
storage.k8s.io/v1alpha1 VolumeAttributesClass
storage.k8s.io/v1beta1 VolumeAttributesClass
storagemigration.k8s.io/v1 StorageVersionMigration
storagemigration.k8s.io/v1alpha1 StorageVersionMigration
storagemigration.k8s.io/v1beta1 StorageVersionMigration";

/// Every API version and kind of [`SERVED`].
fn served() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = SERVED.lines().filter_map(|line| line.split_once(' '));
    lines.flat_map(|(api_version, kinds)| kinds.split(' ').map(move |kind| (api_version, kind)))
}

/// Whether Kubernetes itself serves this kind in this version.
pub fn is_built_in(api_version: &str, kind: &str) -> bool {
    served().any(|known| known == (api_version, kind))
}

/// Whether only Kubernetes can serve this API version. A CRD's group needs a dot.
pub(super) fn is_reserved(api_version: &str) -> bool {
    let group = group(api_version);
    !group.contains('.') || served().any(|(known, _)| self::group(known) == group)
}

/// Whether this is a program's configuration file, which has an apiVersion and a kind but goes to no cluster.
pub(super) fn is_configuration(api_version: &str, kind: &str) -> bool {
    let group = group(api_version);
    matches!((api_version, kind), ("v1", "Config") | ("builtin", _))
        || matches!(group, "audit.k8s.io" | "apiserver.k8s.io" | "kind.x-k8s.io" | "kubeadm.k8s.io" | "skaffold")
        || group.ends_with(".config.k8s.io")
}

/// Says that a kind in a [reserved](is_reserved) API version does not exist, and what may have been meant.
pub(super) fn no_such_kind(api_version: &str, kind: &str) -> Finding {
    let message = format!("Kubernetes has no kind {} in {}", shown(&kind.into()), shown(&api_version.into()));
    let finding = |verdict, field, help: String| Finding::new(verdict, "NoSuchKind", field, message).with_advice(help);
    let siblings = served().filter(|(known, _)| *known == api_version).map(|(_, kind)| kind);
    let homes = served().filter(|(_, known)| *known == kind).map(|(api_version, _)| api_version);
    match (homes.min_by_key(|home| group(home) != group(api_version)), nearest(kind, siblings)) {
        (Some(home), _) => finding(Verdict::Fault, "apiVersion", format!("did you mean `{home}`?")),
        _ if kind == "PodSecurityPolicy" => finding(Verdict::Fault, "kind", "it was removed in 1.25".into()),
        (_, Some(near)) => finding(Verdict::Fault, "kind", format!("did you mean `{near}`?")),
        // It may be newer than this list.
        _ => finding(Verdict::Warning, "kind", "the kinds of Kubernetes 1.30 to 1.37 are known".into()),
    }
}

/// The built-in API version that one of another group is a slip for, such as `networking.k8.io/v1`.
pub(super) fn misspelt(api_version: &str, kind: &str) -> Option<&'static str> {
    let mut homes = served().filter(|(_, known)| *known == kind).map(|(home, _)| home);
    homes.find(|home| is_slip(api_version, home))
}

/// Whether one name differs from another by no more than a slip of the fingers.
pub(super) fn is_slip(given: &str, known: &str) -> bool {
    let allowed = if known.len() > 8 { 2 } else { 1 };
    given.len().abs_diff(known.len()) <= allowed
        && strsim::osa_distance(&given.to_lowercase(), &known.to_lowercase()) <= allowed
}

pub(super) fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
