//! The migration of `make test` at full size. It has a control plane of its own, whose etcd it can read.

use crate::cluster::Cluster;
use crate::support::{ControlPlane, migrate_killed_halfway_under_edits, upgraded_with_old_hellos};

#[tokio::test]
async fn five_thousand_objects_are_migrated_under_edits_and_through_a_kill() {
    // Only so that no other test competes for the processors.
    let _idle = Cluster::take("helm4").await;
    let plane = ControlPlane::start();
    let _webhook = upgraded_with_old_hellos(&plane, 5000).await;
    migrate_killed_halfway_under_edits(&plane, 5000).await;
}
