//! What the test binaries share: real control planes, our programs, and raw JSON requests.

// Each test binary uses a different part.
#![allow(dead_code, unused_imports)]

mod control_plane;
mod files;
mod operator;
mod process;
mod resource;
mod serving;
mod wait;

pub use control_plane::ControlPlane;
pub use files::{corpus, pinned, program, repository, shared, yaml};
pub use operator::{CONTROLLER_USER, Controller, ECHO_IMAGE, hello};
pub use process::{Output, Process, free_port, http_get, run};
pub use resource::{Reply, Resource};
pub use serving::{Serving, hello_plane};
pub use wait::{eventually, eventually_within};
