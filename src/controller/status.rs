//! The status that follows from a pass. No I/O.

use crdhook::Fault;
use hello_api::v1::StringMap;
use hello_api::{Condition, HelloStatus};
use k8s_openapi::jiff::Timestamp;

use super::child::Rollout;
use super::hello::Hello;

pub(super) const READY: &str = "Ready";
pub(super) const PROGRESSING: &str = "Progressing";
pub(super) const DEGRADED: &str = "Degraded";

/// An Event's note may take no more, and a condition's message becomes one.
const MESSAGE_BYTES: usize = 1024;

/// The state of a Hello whose objects are all as desired.
pub(super) struct Progress {
    pub wanted: i32,
    pub complete: bool,
    /// Whether a Deployment with an older selector is still there.
    pub replacing: bool,
    pub stuck: Option<String>,
    pub selector: StringMap,
    pub url: String,
}

/// Why the controller cannot give a Hello its objects.
#[derive(Debug)]
pub(super) struct Problem {
    pub reason: &'static str,
    pub message: String,
}

impl Problem {
    pub fn invalid(faults: &[Fault]) -> Self {
        Self { reason: "InvalidSpec", message: faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; ") }
    }
}

/// Equal to the present status if nothing has changed, so that a settled Hello is not written.
pub(super) fn next<'a>(
    hello: &Hello,
    rollouts: impl Iterator<Item = &'a Rollout>,
    outcome: &Result<Progress, Problem>,
) -> HelloStatus {
    let (replicas, ready) = rollouts.fold((0, 0), |(all, ready), one| (one.replicas + all, one.ready + ready));
    let (state, reason, message) = match outcome {
        Err(problem) => (DEGRADED, problem.reason, problem.message.clone()),
        Ok(Progress { stuck: Some(message), complete: false, .. }) => (DEGRADED, "RolloutStuck", message.clone()),
        Ok(Progress { replacing: true, .. }) => (
            PROGRESSING,
            "ReplacingDeployment",
            "the selector changed; the old pods serve until the new ones are available".into(),
        ),
        Ok(Progress { complete: false, wanted, .. }) => {
            (PROGRESSING, "RollingOut", format!("waiting for {} to be up to date and available", pods(*wanted)))
        }
        Ok(Progress { wanted: 0, .. }) => (READY, "ScaledToZero", "no pods are wanted".into()),
        Ok(Progress { wanted, .. }) => (READY, "Available", format!("{} serving the greeting", pods(*wanted))),
    };

    let earlier = hello.status.conditions.as_deref().unwrap_or_default();
    let ours = [READY, PROGRESSING, DEGRADED].map(|kind| {
        let status = Some(if kind == state { "True" } else { "False" }.to_owned());
        let since = find(&hello.status, kind)
            .filter(|old| old.status == status)
            .and_then(|old| old.last_transition_time.clone());
        Condition {
            kind: Some(kind.into()),
            status,
            reason: Some(if kind == DEGRADED && state != DEGRADED { "NoProblem" } else { reason }.into()),
            message: Some(if kind == state || kind == READY { plain(&message) } else { String::new() }),
            observed_generation: hello.metadata.generation,
            last_transition_time: since.or_else(|| Some(format!("{:.0}", Timestamp::now()))),
        }
    });
    let others =
        earlier.iter().filter(|old| !matches!(old.kind.as_deref(), Some(READY | PROGRESSING | DEGRADED) | None));

    // Objects that were made earlier go on serving while a Hello is degraded.
    let (selector, url) = match outcome {
        Ok(progress) => (Some(selector_text(&progress.selector)), Some(progress.url.clone())),
        Err(_) => (hello.status.selector.clone(), hello.status.url.clone()),
    };
    HelloStatus {
        observed_generation: hello.metadata.generation,
        replicas: Some(replicas),
        ready_replicas: Some(ready),
        selector,
        url,
        conditions: Some(ours.into_iter().chain(others.cloned()).collect()),
    }
}

pub(super) fn find<'a>(status: &'a HelloStatus, kind: &str) -> Option<&'a Condition> {
    status.conditions.iter().flatten().find(|condition| condition.kind.as_deref() == Some(kind))
}

fn pods(count: i32) -> String {
    if count == 1 { "1 pod".into() } else { format!("{count} pods") }
}

fn selector_text(selector: &StringMap) -> String {
    selector.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// Messages quote users' keys and end up on terminals: one line, no control characters, bounded.
fn plain(message: &str) -> String {
    let mut plain = String::new();
    for character in message.chars() {
        match character {
            '"' | '\'' | '\\' => plain.push(character),
            _ => plain.extend(character.escape_debug()),
        }
        if plain.len() > MESSAGE_BYTES {
            plain.truncate(plain.floor_char_boundary(MESSAGE_BYTES - 3));
            return plain + "...";
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_stay_text_and_fit_an_event() {
        assert_eq!(plain("\"안녕\"\n\u{1b}[2J\u{202e}"), r#""안녕"\n\u{1b}[2J\u{202e}"#);
        let long = plain(&"안".repeat(1000));
        assert!(long.len() <= MESSAGE_BYTES && long.ends_with("안..."));
    }
}
