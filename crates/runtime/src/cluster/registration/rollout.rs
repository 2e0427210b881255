//! Whether the pods behind the Service can take the calls that a new registration would send them.

use std::time::Instant;

use super::SETTLE;
use crate::cluster::endpoint::Replica;

/// The random letters that end the name of a Deployment's pod. The rest names its template.
const POD_SUFFIX: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Rollout {
    NoneReady,
    /// Some pods are from another template, and may not know a new version or route.
    Mixed,
    Complete,
}

/// Reports progress only once it has lasted, since kube-proxy follows the endpoints a moment later.
#[derive(Default)]
pub(super) struct RolloutWatch(Option<(Rollout, Instant)>);

impl RolloutWatch {
    pub fn observe(&mut self, replicas: &[Replica], own_pod: Option<&str>, now: Instant) -> Rollout {
        let only_siblings_serve = replicas.iter().all(|replica| !replica.serving || is_sibling(replica, own_pod));
        let seen = match (replicas.iter().any(|replica| replica.ready), only_siblings_serve) {
            (false, _) => Rollout::NoneReady,
            (true, false) => Rollout::Mixed,
            (true, true) => Rollout::Complete,
        };
        self.0.take_if(|(before, _)| *before != seen);
        let (_, since) = self.0.get_or_insert((seen, now));
        if now >= *since + SETTLE { seen } else { Rollout::NoneReady }
    }
}

pub(super) fn is_sibling(replica: &Replica, own_pod: Option<&str>) -> bool {
    own_pod.is_none_or(|own| template(own) == template(&replica.pod))
}

fn template(pod: &str) -> Option<&str> {
    pod.get(..pod.len().saturating_sub(POD_SUFFIX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollout_is_complete_once_only_siblings_have_served_for_a_while() {
        let replica = |pod: &str, ready| Replica { pod: pod.into(), ready, serving: true };
        let (mut watch, mut now) = (RolloutWatch::default(), Instant::now());
        for (replicas, expected) in [
            (vec![replica("hook-old-aaaaa", false)], Rollout::NoneReady),
            (vec![replica("hook-old-aaaaa", false), replica("hook-new-bbbbb", true)], Rollout::Mixed),
            (vec![replica("hook-new-bbbbb", true), replica("hook-new-ccccc", true)], Rollout::Complete),
        ] {
            assert_eq!(watch.observe(&replicas, Some("hook-new-ccccc"), now), Rollout::NoneReady);
            now += SETTLE;
            assert_eq!(watch.observe(&replicas, Some("hook-new-ccccc"), now), expected);
        }
    }
}
