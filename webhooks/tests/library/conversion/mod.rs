mod examples;
mod format;
mod laws;
mod releases;
mod review;
mod size;
