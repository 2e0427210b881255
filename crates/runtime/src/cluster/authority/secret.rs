//! The Secret's format. Every later release must open what this one wrote, and a rollback must not destroy what a
//! later one wrote: add only optional fields, or raise [`FORMAT`] and go on reading the old one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rotation::State;
use crate::cluster::api::text;

const FORMAT: u64 = 1;
const STATE_KEY: &str = "authority.json";
/// Set by an administrator, to any value, and removed when the rotation starts.
pub(super) const ROTATE: &str = "crdhook.dev/rotate";
/// For people and scripts; never read back.
const STAGE: &str = "crdhook.dev/rotation-stage";

#[derive(Debug, PartialEq)]
pub(super) enum Contents {
    Usable(Box<State>),
    Damaged,
    NewerFormat(u64),
}

pub(super) fn read(secret: &Value) -> Contents {
    let bytes = STANDARD.decode(text(&secret["data"][STATE_KEY])).unwrap_or_default();
    let stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    match stored["format"].as_u64() {
        Some(FORMAT) => Box::deserialize(&stored).map_or(Contents::Damaged, Contents::Usable),
        Some(format) if format > FORMAT => Contents::NewerFormat(format),
        _ => Contents::Damaged,
    }
}

/// Leaves the rest of the Secret as it is.
pub(super) fn write(secret: &mut Value, state: &State) {
    let mut stored = json!(state);
    stored["format"] = FORMAT.into();
    secret["data"][STATE_KEY] = STANDARD.encode(stored.to_string()).into();
    secret["data"]["ca.crt"] = STANDARD.encode(state.bundle().to_pem()).into();
    secret["metadata"]["annotations"][STAGE] = state.stage_name().into();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One state for each stage, as format 1 stores it. The keys are for this test only. Never edit this file.
    const FORMAT_1: &str = include_str!("format-1.json");

    fn secret(stored: &Value) -> Value {
        json!({"data": {STATE_KEY: STANDARD.encode(stored.to_string())}})
    }

    #[test]
    fn format_1_opens_in_every_stage_and_is_written_back_the_same() {
        let fixtures: serde_json::Map<String, Value> = serde_json::from_str(FORMAT_1).unwrap();
        assert_eq!(fixtures.len(), 4);
        for (stage, stored) in &fixtures {
            let Contents::Usable(state) = read(&secret(stored)) else { panic!("{stage} does not open") };
            assert_eq!(state.stage_name(), stage);
            let mut written = json!({});
            write(&mut written, &state);
            assert_eq!(written["data"][STATE_KEY], secret(stored)["data"][STATE_KEY]);
        }
    }

    #[test]
    fn damage_is_told_from_a_newer_format() {
        let mut stored = serde_json::from_str::<Value>(FORMAT_1).unwrap()["published"].take();
        stored["signer"]["key"] = stored["rotation"]["next"]["key"].clone();
        assert_eq!(read(&secret(&stored)), Contents::Damaged);
        assert_eq!(read(&json!({})), Contents::Damaged);
        assert_eq!(read(&secret(&json!({"format": 2}))), Contents::NewerFormat(2));
    }
}
