//! An apply that drops a field takes nothing that a manager in another version owns, whatever the mapping makes of it.

use std::process::Command;

use crate::support::{ControlPlane, Serving, Things, program, run, uninstall, with_shapes};

/// The API server visits three versions in a random order, so each scenario runs several times.
const ROUNDS: usize = 4;

const SCENARIOS: &str = r#"
name: a renamed field, with managers in three versions
laws: true
steps:
  - {version: v2, manager: edit, create: {spec: {size: 1}}}
  - {version: v1, manager: git, apply: {spec: {note: a, secret: b}}}
  - {version: v3, manager: helm, apply: {spec: {remark: a}}}
  - {version: v1, manager: git, apply: {spec: {secret: b}}, expect: {spec: {size: 1, note: a, secret: b}}}
---
name: one half of a split field
laws: true
steps:
  - {version: v1, manager: git, apply: {spec: {address: "db:2", size: 1}}}
  - {version: v2, manager: helm, apply: {spec: {server: db}}}
  - {version: v1, manager: git, apply: {spec: {size: 1}}, expect: {spec: {address: "db:2", size: 1}}}
---
name: an atomic list that is keyed in the applier's version
laws: true
steps:
  - {version: v2, manager: edit, create: {spec: {volumes: [{position: 1}]}}}
  - {version: v1, manager: git, apply: {spec: {disks: [{slot: 1}]}}}
  - {version: v1, manager: git, apply: {}}
  - {version: v2, get: {}, expect: {spec: {volumes: [{position: 1}]}}}
---
name: an atomic list of which the applier's version shows one item
laws: true
steps:
  - {version: v2, manager: helm, apply: {spec: {backends: [{host: web, weight: 8}]}}}
  - {version: v1, manager: git, apply: {spec: {backend: {}, size: 2}}}
  - {version: v1, manager: git, apply: {}}
  - {version: v2, get: {}, expect: {spec: {backends: [{host: web, weight: 8}]}}}
---
name: an item with a hidden key
laws: true
steps:
  - {version: v2, manager: edit, create: {spec: {ports: [{port: 1, protocol: UDP, target: web}]}}}
  - {version: v1, manager: git, apply: {spec: {ports: [{port: 1, target: web}]}}}
  - {version: v1, manager: git, apply: {}}
  - {version: v2, get: {}, expect: {spec: {ports: [{port: 1, protocol: UDP, target: web}]}}}
"#;

/// With no rule there are no markers, so nothing else is left in `metadata` once the label has gone.
const LAST_LABEL: &str = "
name: the last label, with managers in three versions
laws: true
steps:
  - {version: v2, manager: git, apply: {metadata: {labels: {team: a}}, spec: {}}}
  - {version: v1, manager: edit, patch: {spec: {size: 1}}}
  - {version: v3, manager: helm, apply: {spec: {size: 1}}}
  - {version: v3, manager: git, apply: {}, expect: {spec: {size: 1}}}
";

#[tokio::test(flavor = "multi_thread")]
async fn what_another_manager_owns_stays() {
    let (plane, shapes) =
        (ControlPlane::shared(), ["first item", "rename", "renamed key", "split", "wider key", "wrap"]);
    for (group, shapes, scenarios) in [
        ("shared", &shapes[..], SCENARIOS),
        ("unlabelled", &[], LAST_LABEL),
        (
            "corners",
            &["divided list", "listeners", "renamed key", "scale", "table", "wider key"],
            include_str!("corners.yaml"),
        ),
    ] {
        let things = Things::new(&format!("{group}.example.com"));
        things.write(&with_shapes(&things.group, shapes, true));
        let rules = format!("--rules={}", things.rules_file().display());
        let serving = Serving::start(plane, program("crdhook"), &[&rules]).await;
        let passed = format!("scenarios: {} passed, 0 failed\n", scenarios.matches("\nname: ").count());
        assert_eq!(run(Command::new(program("crdhook")).args(["test", "-", &rules]), scenarios).success(), passed);
        for _ in 0..ROUNDS {
            let mut test = plane.command(program("crdhook"));
            assert_eq!(run(test.args(["test", "--cluster", "-", &rules]), scenarios).success(), passed);
        }
        uninstall(plane, serving, &things.group).await;
    }
}
