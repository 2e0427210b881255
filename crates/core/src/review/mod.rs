//! The two protocols that the API server speaks to a webhook.

pub mod admission;
mod annotations;
mod call;
pub mod conversion;
mod object;
mod patch;
mod reading;
mod response;
mod scale;
mod unread;
mod wire;

pub use wire::NotAReview;
