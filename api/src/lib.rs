//! The Hello API.
