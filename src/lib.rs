//! The Hello operator.
