mod examples;
mod format;
mod laws;
pub(crate) mod mappings;
mod review;
