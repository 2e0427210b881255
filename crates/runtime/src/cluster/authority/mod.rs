//! The CA that replicas share through a Secret.

mod rotation;
mod secret;

use chrono::Utc;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(super) use self::rotation::Schedule;
use self::rotation::{Observation, Stage, State};
use self::secret::Contents;
use super::api::MANAGER;
use super::{Api, ClusterError, ObjectName, endpoint};
use crate::server::tls::{Authority, Bundle};

pub(super) struct SharedAuthority {
    name: ObjectName,
    schedule: Schedule,
    /// The Secret as last seen. It is written back from here if someone deletes or damages it.
    known: Option<(Value, State)>,
}

impl SharedAuthority {
    pub fn new(name: ObjectName, schedule: Schedule) -> Self {
        Self { name, schedule, known: None }
    }

    pub(super) fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets/{}", self.name.namespace, self.name.name)
    }

    /// Reads the Secret, making or repairing it if need be, and gives what every caBundle must hold.
    pub(super) async fn load(&mut self, api: &Api, published: &Bundle) -> Result<Bundle, ClusterError> {
        let live = api.get_opt(&self.path()).await?;
        let state = match (live.as_ref().map(secret::read), &self.known) {
            (Some(Contents::Usable(state)), _) => {
                let bundle = state.bundle();
                self.known = live.map(|secret| (secret, *state));
                return Ok(bundle);
            }
            (Some(Contents::NewerFormat(format)), _) => {
                return Err(ClusterError::State(format!(
                    "the Secret {} is in format {format}, from a newer release; upgrade, or delete it",
                    self.name
                )));
            }
            (_, Some((_, remembered))) => {
                tracing::warn!(secret = %self.name, "restoring the CA's deleted or damaged Secret");
                remembered.clone()
            }
            (_, None) => State::new(published, Utc::now(), self.schedule)?,
        };
        let bundle = state.bundle();
        self.store(api, live, state).await?;
        Ok(bundle)
    }

    pub(super) fn signer(&self) -> Option<&Authority> {
        self.known.as_ref().map(|(_, state)| &state.signer)
    }

    pub(super) fn is_rotating(&self) -> bool {
        self.known.as_ref().is_some_and(|(_, state)| state.rotation.is_some())
    }

    /// Takes a rotation one step on. Call it only while the loaded bundle is everywhere and the signer is in use.
    pub(super) async fn advance(
        &mut self,
        api: &Api,
        service: Option<&ObjectName>,
        pod: Option<&str>,
    ) -> Result<(), ClusterError> {
        let Some((secret, state)) = &self.known else { return Ok(()) };
        let replicas = match (&state.rotation, service, pod) {
            (Some(Stage::Switching { .. }), Some(service), Some(_)) => {
                let serving = endpoint::replicas(api, service).await?.into_iter().filter(|replica| replica.serving);
                Some(Vec::from_iter(serving.map(|replica| replica.pod)))
            }
            _ => None,
        };
        let seen = Observation {
            now: Utc::now(),
            rotation_requested: secret["metadata"]["annotations"].get(secret::ROTATE).is_some(),
            replica: pod,
            replicas: replicas.as_deref(),
        };
        let Some(next) = state.advance(&seen, self.schedule)? else { return Ok(()) };
        let mut secret = secret.clone();
        // A request made during a rotation stands, and starts another.
        if state.rotation.is_none()
            && let Some(annotations) = secret["metadata"]["annotations"].as_object_mut()
        {
            annotations.remove(secret::ROTATE);
        }
        self.store(api, Some(secret), next).await
    }

    async fn store(&mut self, api: &Api, live: Option<Value>, state: State) -> Result<(), ClusterError> {
        let stored = if let Some(mut secret) = live {
            secret::write(&mut secret, &state);
            api.replace(&self.path(), &secret).await?
        } else {
            let metadata = json!({"name": self.name.name, "labels": {"app.kubernetes.io/managed-by": MANAGER}});
            let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
            secret::write(&mut secret, &state);
            // Replicas that race with different CAs apply as different managers, so all but the first conflict.
            let digest = Sha256::digest(secret.to_string());
            let id: String = digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
            api.create(&self.path(), &format!("{MANAGER}-{id}"), &secret).await?
        };
        tracing::info!(secret = %self.name, stage = state.stage_name(), "stored the CA");
        self.known = Some((stored, state));
        Ok(())
    }
}
