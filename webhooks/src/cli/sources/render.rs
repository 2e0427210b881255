//! Kustomizations and Helm charts, rendered by the user's own programs. Neither is allowed a plugin.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueHint;
use crdhook_manifest::repository::Kustomization;
use crdhook_manifest::{File, printable};
use crdhook_schema::Kubernetes;

use super::{Source, output};
use crate::cli::Failure;

#[derive(clap::Args)]
pub(in crate::cli) struct RenderArgs {
    /// Values for a Helm chart; a git revision uses its own copy if it has one. Repeatable
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    values: Vec<PathBuf>,
    /// Read the files of a kustomization's or a chart's folder as they are
    #[arg(long, conflicts_with = "values")]
    no_render: bool,
}

pub(in crate::cli) struct Rendered {
    pub file: File,
    /// The real paths of the files and folders whose objects went into it.
    pub built_from: BTreeSet<PathBuf>,
}

impl RenderArgs {
    /// `None` unless the path is a folder with a kustomization or a chart.
    pub fn render(&self, source: &Source, folder: &Path, kubernetes: Kubernetes) -> Result<Option<Rendered>, Failure> {
        let Some(real) = folder.canonicalize().ok().filter(|real| real.is_dir() && !self.no_render) else {
            return Ok(None);
        };
        let (command, printed, built_from) = match Kustomization::in_folder(folder) {
            // A component has no objects until a kustomization includes it.
            Some(kustomization) if kustomization.is_component() => return Ok(None),
            Some(kustomization) => ("kustomize build", kustomize(&real), kustomization.resources().files),
            None if folder.join("Chart.yaml").is_file() => {
                let printed = output(&mut self.helm(source, &real, kubernetes)?);
                ("helm template", printed, ["templates", "crds", "charts"].map(|part| real.join(part)).into())
            }
            None => return Ok(None),
        };
        let name = source.shown(&folder.display().to_string());
        let printed = printed.map_err(|problem| match problem.kind() {
            io::ErrorKind::NotFound => {
                Failure::usage(format!("{name} needs `{command}`, but {problem}; install it, or pass --no-render"))
            }
            _ => {
                let said = Vec::from_iter(source.shown(&problem.to_string()).lines().map(printable)).join("\n");
                Failure::faults(format!("`{command} {name}` failed: {said}"))
            }
        })?;
        let file = File::parse(format!("<{command} {name}>"), printed)
            .map_err(|error| Failure::faults(error.render(false)))?;
        Ok(Some(Rendered { file, built_from }))
    }

    fn helm(&self, source: &Source, chart: &Path, kubernetes: Kubernetes) -> Result<Command, Failure> {
        let mut helm = Command::new("helm");
        helm.env("HELM_NO_PLUGINS", "1").args(["template", "--include-crds", "release"]).arg(chart);
        // Some builds of Helm presume a cluster so old that charts refuse it.
        helm.arg(format!("--kube-version={kubernetes}.0"));
        for file in &self.values {
            let own = source.checkout.as_ref().map_or(Ok(None), |checkout| checkout.counterpart(file))?;
            let real = own.as_ref().unwrap_or(file).canonicalize();
            helm.arg("--values").arg(real.map_err(|error| Failure::usage(format!("cannot read {file:?}: {error}")))?);
        }
        Ok(helm)
    }
}

fn kustomize(folder: &Path) -> io::Result<Vec<u8>> {
    let is_missing = |outcome: &io::Result<_>| outcome.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
    let run = |[program, verb]: [&str; 2]| output(Command::new(program).arg(verb).arg(folder));
    let mut outcomes = [["kustomize", "build"], ["kubectl", "kustomize"]].into_iter().map(run);
    let neither = || Err(io::Error::new(io::ErrorKind::NotFound, "neither kustomize nor kubectl is on the PATH"));
    outcomes.find(|outcome| !is_missing(outcome)).unwrap_or_else(neither)
}
