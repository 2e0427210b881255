//! The two protocols that the API server speaks to a webhook.

pub mod admission;
pub mod conversion;
mod patch;
mod reading;
mod response;
mod scale;
mod stream;
mod wire;

pub use wire::NotAReview;
