//! Refusing a CRD that no cluster would take, before it reaches one.

use crdhook_schema::definition::{Assessor, Problem};
use crdhook_schema::{Crd, FieldPath, Kubernetes};

use super::BuildError;

/// How many problems the error names.
const NAMED: usize = 5;

pub(super) fn check(crd: &Crd) -> Result<(), BuildError> {
    if crd.is_foreign() {
        return Ok(());
    }
    // The webhook fills these in when it installs the CRD.
    let filled_in = ["spec.conversion", "metadata.name"].map(FieldPath::from);
    let is_authors = |problem: &&Problem| !filled_in.iter().any(|path| path.covers(&problem.path));
    let (mut assessor, mut problems) = (Assessor::default(), None);
    // The cluster's release is not known here, and may be newer than any that is supported.
    for minor in (Kubernetes::OLDEST.0..=Kubernetes::NEWEST.0 + 1).rev() {
        let assessment = assessor.assess(&crd.manifest, None, Kubernetes(minor));
        let found = Vec::from_iter(assessment.refusals().filter(is_authors).take(NAMED).map(Problem::to_string));
        if found.is_empty() {
            return Ok(());
        }
        problems.get_or_insert(found);
    }
    Err(BuildError::NotInstallable { crd: crd.name.clone(), problems: problems.unwrap_or_default() })
}
