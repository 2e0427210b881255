//! Writes that are made while two releases of the webhook, or of the CRD, know different fields.

pub(super) mod unmapped;
pub(super) mod unseen;
