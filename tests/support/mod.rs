//! What the test binaries share: real control planes, our programs, and raw JSON requests.

// Each test binary uses a different part.
#![allow(dead_code, unused_imports)]

mod control_plane;
mod files;
mod foreign_webhook;
mod installation;
mod migration;
mod operator;
mod process;
mod resource;
mod reviews;
mod schemas;
mod served;
mod serving;
mod shapes;
mod things;
mod traffic;
mod tutorial;
mod wait;

pub use control_plane::{ControlPlane, client_for};
pub use files::{corpus, pinned, program, projects, repository, yaml};
pub use foreign_webhook::foreign_webhook;
pub use installation::{
    HELLO_CRD, ca_bundles, decoded, documents, hello_object, helm_template, old_fixture, tls_files,
};
pub use migration::{migrate_killed_halfway_under_edits, stored_hellos, stored_versions, upgraded_with_old_hellos};
pub use operator::{CONTROLLER_USER, Controller, ECHO_IMAGE, hello};
pub use process::{Output, Process, free_port, http_get, run};
pub use resource::{Reply, Resource};
pub use reviews::admission_review;
pub use schemas::{Definition, moving, schema};
pub use served::Served;
pub use serving::{Serving, called_by, hello_plane, uninstall};
pub use shapes::{generated, with_shapes};
pub use things::Things;
pub use traffic::Traffic;
pub use tutorial::follow_tutorial;
pub use wait::{becomes, eventually, eventually_within};
