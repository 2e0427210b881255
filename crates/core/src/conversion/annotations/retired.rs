//! Data that was saved for a version which the CRD no longer has.

/// Whether `version` lies between two others in the order of release: `v1alpha1`, `v1beta1`, `v1`, `v2alpha1`.
///
/// Only then can its data be theirs. That of a later version is a newer release's, which still needs it.
pub(crate) fn lies_between(version: &str, ends: [&str; 2]) -> bool {
    let (Some(version), [Some(a), Some(b)]) = (release_order(version), ends.map(release_order)) else { return false };
    a.min(b) < version && version < a.max(b)
}

/// Orders versions as they are released. `None` for a name that is not of Kubernetes' pattern.
pub fn release_order(version: &str) -> Option<(u32, usize, u32)> {
    let version = version.strip_prefix('v')?;
    for (maturity, word) in ["alpha", "beta"].into_iter().enumerate() {
        if let Some((major, minor)) = version.split_once(word) {
            return Some((major.parse().ok()?, maturity, minor.parse().ok()?));
        }
    }
    Some((version.parse().ok()?, 2, 0))
}
