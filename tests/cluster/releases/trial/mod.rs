//! `make release-trial`: generated CRDs through generated releases, with writes before, during and after each rollout.

mod api;
mod service;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use self::api::{Api, Change, FieldId, Version};
use self::service::{Pod, Service};
use super::REVISION;
use crate::support::{ControlPlane, Process, Resource, eventually, program, uninstall};

const CHANGES: [Change; 12] = {
    use Change::*;
    [
        AddField,
        AddField,
        RenameField,
        RetypeField,
        DropField,
        AddVersion,
        StoreVersion,
        UnserveVersion,
        RemoveVersion,
        RemoveVersion,
        RollBack,
        SyncOldCrd,
    ]
};
const CHANGES_PER_CRD: usize = 20;
const OBJECTS: [&str; 2] = ["one", "two"];

/// The last acknowledged write of one object's field.
#[derive(Debug)]
struct Written {
    number: u32,
    version: String,
    /// The field's name in that version.
    name: String,
}

#[derive(Default)]
struct Tally {
    /// By kind, how many changes were made, and how many of those were held back or refused.
    changes: BTreeMap<Change, [usize; 2]>,
    acknowledged: u32,
    refused: u32,
    faults: Vec<String>,
}

/// One CRD's life.
struct Life {
    plane: &'static ControlPlane,
    group: String,
    namespace: String,
    rng: StdRng,
    service: Service,
    /// Each CRD that the cluster has had. The last is live.
    installed: Vec<Api>,
    /// The pod that serves, and its release.
    serving: Option<(Pod, Api)>,
    written: BTreeMap<(&'static str, FieldId), Written>,
    /// The fields whose loss was asked for.
    dropped: BTreeSet<FieldId>,
    tally: Tally,
    /// Every step so far, for the report of a fault.
    history: String,
}

/// `CHANGES` in all, from `SEED`.
#[tokio::test(flavor = "multi_thread")]
async fn no_release_loses_an_acknowledged_value() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (changes, seed): (usize, usize) = (setting("CHANGES", 6), setting("SEED", 1));
    let life = |number: usize| {
        let life = move || live((seed + number) as u64, CHANGES_PER_CRD.min(changes - number * CHANGES_PER_CRD));
        tokio::task::spawn_blocking(move || tokio::runtime::Handle::current().block_on(life()))
    };
    let lives = stream::iter(0..changes.div_ceil(CHANGES_PER_CRD)).map(life).buffer_unordered(13);
    let mut all = Tally::default();
    for tally in lives.map(Result::unwrap).collect::<Vec<_>>().await {
        for (change, [made, held]) in tally.changes {
            let sums = all.changes.entry(change).or_default();
            *sums = [sums[0] + made, sums[1] + held];
        }
        (all.acknowledged, all.refused) = (all.acknowledged + tally.acknowledged, all.refused + tally.refused);
        all.faults.extend(tally.faults);
    }
    println!("[made, held back] by kind: {:?}", all.changes);
    println!("{} writes were acknowledged, and {} were not", all.acknowledged, all.refused);
    assert!(all.faults.is_empty(), "{}", all.faults.join("\n\n"));
    assert!(all.acknowledged > 4 * all.refused, "too many writes failed to tell");
}

async fn live(seed: u64, changes: usize) -> Tally {
    let (plane, mut rng) = (ControlPlane::shared(), StdRng::seed_from_u64(seed));
    let (namespace, first) = (plane.namespace("releases").await, Api::first(&mut rng));
    let (group, service) = (format!("life-{seed}.example.com"), Service::new(plane, &namespace).await);
    let (installed, serving, written, dropped, tally, history) = Default::default();
    let mut life = Life { plane, group, namespace, rng, service, installed, serving, written, dropped, tally, history };
    life.install(first).await;
    for revision in (5..).take(changes) {
        let (change, next) = life.next(revision);
        life.history += &format!("\n{change:?}: {next:?}");
        let went_ahead = life.make(change, &next).await;
        life.history += &format!("\nwent ahead: {went_ahead}");
        let [made, held] = life.tally.changes.entry(change).or_default();
        (*made, *held) = (*made + 1, *held + usize::from(!went_ahead));
        let fault = match (change, went_ahead) {
            (Change::AddField | Change::AddVersion, false) => Some("an addition was held back".into()),
            (Change::SyncOldCrd, true) => Some("an old CRD was admitted".into()),
            _ => life.check().await,
        };
        for _ in 0..4 {
            life.write().await;
        }
        if let Some(fault) = fault.or(life.check().await) {
            life.tally.faults.push(format!("seed {seed}: {fault}{}", life.history));
            break;
        }
    }
    if life.tally.faults.is_empty() {
        life.roll_forward().await;
        let fault = life.check().await.map(|fault| format!("seed {seed}: {fault}{}", life.history));
        life.tally.faults.extend(fault);
    }
    // Deleting the CRD reads its objects, which needs the webhook.
    for name in OBJECTS {
        life.at(life.live().served().next().unwrap()).delete(name).await.ok();
    }
    uninstall(plane, life.serving, &format!(".{}", life.group)).await;
    life.tally
}

impl Life {
    fn live(&self) -> &Api {
        self.installed.last().unwrap()
    }

    fn at(&self, version: &Version) -> Resource {
        self.plane.resource(&format!("{}/{}", self.group, version.name), "things").namespace(&self.namespace)
    }

    async fn live_revision(&self) -> Option<u32> {
        let crd = self.plane.crds().get(&format!("things.{}", self.group)).await.ok()?;
        crd["metadata"]["annotations"][REVISION].as_str()?.parse().ok()
    }

    async fn install(&mut self, api: Api) {
        let pod = self.service.start(&api.definition(&self.group));
        eventually("the first pod", async || pod.is_ready().then_some(()).ok_or_else(|| pod.process.log())).await;
        self.service.route_to(&pod).await;
        self.service.set_endpoints(&[&pod]).await;
        for name in OBJECTS {
            let object = pod.files.object("v1", name, json!({}));
            eventually("the first objects", async || self.at(&api.versions[0]).create(&object).await).await;
        }
        (self.installed, self.serving) = (vec![api.clone()], Some((pod, api)));
    }

    fn next(&mut self, revision: u32) -> (Change, Api) {
        loop {
            let (change, (live, earlier)) =
                (*CHANGES.choose(&mut self.rng).unwrap(), self.installed.split_last().unwrap());
            let next = match change {
                Change::RollBack | Change::SyncOldCrd => earlier.iter().rev().take(2).choose(&mut self.rng).cloned(),
                _ => live.changed(change, revision, &mut self.rng),
            };
            if let Some(next) = next {
                return (change, next);
            }
        }
    }

    /// Says whether the change went ahead. A rollback has, once its pod serves.
    async fn make(&mut self, change: Change, next: &Api) -> bool {
        if change == Change::SyncOldCrd {
            let (mut crd, live) = (next.definition(&self.group).crd, self.live().definition(&self.group).crd);
            // Otherwise the API server refuses it for reasons of its own, before any policy is asked.
            let lacks = |it: &&Value| !next.versions.iter().any(|version| it["name"] == *version.name);
            for mut entry in live["spec"]["versions"].as_array().unwrap().iter().filter(lacks).cloned() {
                entry["storage"] = false.into();
                crd["spec"]["versions"].as_array_mut().unwrap().push(entry);
            }
            return self.plane.crds().manager("gitops").force().apply(&crd).await.is_ok();
        }
        if change == Change::RemoveVersion && self.rng.random_bool(0.6) {
            self.retire_for(next).await;
        }
        let serves = self.roll_out(next).await;
        if change == Change::RollBack || !serves {
            return serves;
        }
        let (pod, _) = self.serving.as_ref().unwrap();
        let is_installed = eventually("the CRD's change", async || match self.live_revision().await {
            Some(revision) if revision == next.revision => Ok(true),
            _ => Some(pod.process.log()).filter(|log| !is_held_back(log)).map_or(Ok(false), Err),
        })
        .await;
        if is_installed {
            self.dropped.extend(next.dropped.iter().map(|(id, _)| id));
            self.installed.push(next.clone());
        } else {
            // As its operator would.
            self.roll_forward().await;
        }
        is_installed
    }

    /// Runs `migrate --retire` for the version that `next` lacks, with the release that is live.
    async fn retire_for(&mut self, next: &Api) {
        let mut live = self.live().clone();
        self.roll_forward().await;
        let at = live.versions.iter().position(|it| next.versions.iter().all(|kept| kept.name != it.name)).unwrap();
        let mut command = self.plane.command(program("crdhook"));
        command.arg("migrate").arg("--rules").arg(self.serving.as_ref().unwrap().0.files.rules_file());
        command.arg(format!("--retire={}", live.versions[at].name));
        command.args(next.dropped.iter().map(|(_, path)| format!("--drop={path}")));
        if Process::spawn(&mut command).exited().await.success() {
            self.dropped.extend(next.dropped.iter().map(|(id, _)| id));
            // The files still have it, so conversion passes through it.
            live.versions[at].served = false;
            *self.installed.last_mut().unwrap() = live;
        }
    }

    /// Has the live CRD's own release serve again, if another does.
    async fn roll_forward(&mut self) {
        let live = self.live().clone();
        if self.serving.as_ref().is_some_and(|(_, api)| api.revision != live.revision) {
            assert!(self.roll_out(&live).await, "the live CRD's own release stays unready:{}", self.history);
        }
    }

    /// Says whether the release's pod turned ready and has taken over.
    async fn roll_out(&mut self, api: &Api) -> bool {
        let new = self.service.start(&api.definition(&self.group));
        let is_ready = eventually("the new pod's verdict", async || match new.process.log() {
            _ if new.is_ready() => Ok(true),
            log if log.contains("staying unready") && !log.contains("can be tried") => Ok(false),
            log => Err(log),
        })
        .await;
        if !is_ready {
            return false;
        }
        let (old, _) = self.serving.take().unwrap();
        self.history += &format!("\n the revision {} takes turns with the last", api.revision);
        self.service.set_endpoints(&[&old, &new]).await;
        for pod in [&new, &old, &new, &old, &new] {
            self.service.route_to(pod).await;
            self.write().await;
        }
        drop(old);
        self.service.set_endpoints(&[&new]).await;
        self.serving = Some((new, api.clone()));
        true
    }

    /// Sets one field in some version: by a patch, or as a client that sends no annotations back.
    async fn write(&mut self) {
        let live = self.live().clone();
        let (name, version) = (*OBJECTS.choose(&mut self.rng).unwrap(), live.served().choose(&mut self.rng).unwrap());
        let (&id, field) = version.fields.iter().choose(&mut self.rng).unwrap();
        let (number, things) = (1 + self.tally.acknowledged + self.tally.refused, self.at(version));
        let things = things.param("fieldValidation", "Strict");
        let reply = match (self.rng.random_bool(0.7), things.get(name).await) {
            (false, Ok(mut object)) => {
                object["metadata"]["annotations"].take();
                object["spec"][&field.name] = field.holding(number);
                things.replace(&object).await
            }
            _ => things.patch(name, &json!({"spec": {&field.name: field.holding(number)}})).await,
        };
        let Ok(stored) = reply else {
            self.tally.refused += 1;
            return;
        };
        let (spec, saved) = (&stored["spec"], &stored["metadata"]["annotations"]);
        self.history += &format!("\n  {name}, {}, {} = {number}: {spec} {saved}", version.name, field.name);
        self.tally.acknowledged += 1;
        self.written.insert((name, id), Written { number, version: version.name.clone(), name: field.name.clone() });
    }

    /// Each value must read back where it was written. If that field has gone, some other version must show it.
    ///
    /// Rules that were rolled back cannot show a field that they do not know, so they are judged by the next release.
    async fn check(&self) -> Option<String> {
        self.serving.as_ref().filter(|(_, api)| api.revision == self.live().revision)?;
        let check = async || {
            let mut specs = BTreeMap::new();
            for version in self.live().served() {
                for mut object in self.at(version).list().await.map_err(|reply| format!("{reply:?}"))? {
                    let name = object["metadata"]["name"].as_str().unwrap().to_owned();
                    specs.insert((name, &version.name), object["spec"].take());
                }
            }
            for (&(object, id), written) in self.written.iter().filter(|((_, id), _)| !self.dropped.contains(id)) {
                let homes = self.live().versions.iter().filter_map(|version| Some((version, version.fields.get(&id)?)));
                let shows = |(version, field): (&Version, &api::Field)| {
                    // An unserved version cannot be asked, and is judged when it goes.
                    !version.served
                        || specs[&(object.into(), &version.name)][&field.name] == field.holding(written.number)
                };
                let own = homes.clone().find(|(it, field)| it.name == written.version && field.name == written.name);
                if !own.map_or_else(|| homes.clone().any(shows), shows) {
                    return Err(format!("{object} has lost the field {id}: {written:?}; it reads {specs:?}"));
                }
            }
            Ok(())
        };
        // The API server takes a moment to serve a new CRD, and the webhook to move saved data in.
        let deadline = tokio::time::Instant::now() + Duration::from_secs(15);
        let verdict = async || match check().await {
            Err(fault) if tokio::time::Instant::now() < deadline => Err(fault),
            outcome => Ok(outcome.err()),
        };
        eventually("the values", verdict).await
    }
}

fn is_held_back(log: &str) -> bool {
    log.contains("the change is held back: ") || log.contains("its schemas stay as they are")
}
