//! A git revision's files, in a folder of their own. Neither the work tree nor the index is touched.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crdhook_manifest::repository::Kustomization;
use tempfile::TempDir;

use super::output;
use crate::cli::Failure;

pub(in crate::cli) struct Checkout {
    revision: String,
    work_tree: PathBuf,
    scratch: TempDir,
}

impl Checkout {
    /// Copies every manifest, since rules may name a CRD anywhere. The repository is the one around `near`.
    pub fn new(revision: &str, near: &Path) -> Result<Self, Failure> {
        let folder = near.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
        let line = |arguments: &[&str]| {
            let printed = output(Command::new("git").arg("-C").arg(folder).args(arguments)).map_err(|problem| {
                Failure::usage(format!(
                    "cannot read {revision:?}, which is neither a file nor a git revision: {problem}"
                ))
            })?;
            Ok::<_, Failure>(String::from_utf8_lossy(&printed).trim_end_matches(['\r', '\n']).to_owned())
        };
        let tree = line(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")])?;
        let work_tree = line(&["rev-parse", "--show-toplevel"])?.into();
        let scratch = tempfile::Builder::new().prefix("crdhook-").tempdir().map_err(Failure::faults)?;
        let checkout = Self { revision: revision.into(), work_tree, scratch };
        let copied = output(&mut checkout.git(&["read-tree", &tree]))
            .and_then(|_| checkout.copy(&["*.yaml", "*.yml", "*.json"].map(Path::new)));
        copied.map_err(|problem| checkout.cannot(&problem))?;
        Ok(checkout)
    }

    /// Where the revision has a path that starts at the repository's root, if it has it.
    pub fn find(&self, path: &Path) -> Result<Option<PathBuf>, Failure> {
        if path.is_absolute() {
            return Ok(None);
        }
        let found = self.root().join(path);
        // A kustomization may read files of any name, anywhere.
        let needed = Path::new(".").join(if Kustomization::in_folder(&found).is_some() { Path::new("") } else { path });
        if !found.is_file() {
            self.copy(&[&needed]).map_err(|problem| self.cannot(&problem))?;
        }
        Ok(found.exists().then_some(found))
    }

    /// As [`find`](Self::find), for a path as the command line gives it.
    pub fn counterpart(&self, path: &Path) -> Result<Option<PathBuf>, Failure> {
        let whole = std::path::absolute(path).map_err(Failure::usage)?;
        let inside = whole.ancestors().filter(|folder| folder.is_dir()).find_map(|folder| {
            let from_root =
                folder.canonicalize().ok()?.strip_prefix(self.work_tree.canonicalize().ok()?).ok()?.to_owned();
            Some(from_root.components().chain(whole.strip_prefix(folder).ok()?.components()).collect::<PathBuf>())
        });
        inside.map_or(Ok(None), |path| self.find(&path))
    }

    /// The text with each of the copy's paths as `REV:PATH`.
    pub fn shown(&self, text: &str) -> String {
        let root = self.root().display().to_string();
        let revision = format!("{}:", self.revision);
        text.replace(&format!("{root}{}", std::path::MAIN_SEPARATOR), &revision).replace(&root, &revision)
    }

    pub fn lacks(&self, path: &Path) -> Failure {
        Failure::usage(format!("{0} has no {path:?}; name its path there as {0}:PATH", self.revision))
    }

    fn root(&self) -> PathBuf {
        self.scratch.path().join("tree")
    }

    fn copy(&self, patterns: &[&Path]) -> io::Result<()> {
        let (names, list) =
            (output(self.git(&["ls-files", "-z", "--"]).args(patterns))?, self.scratch.path().join("list"));
        let list = std::fs::write(&list, names).and_then(|()| std::fs::File::open(&list))?;
        let prefix = format!("--prefix={}/", self.root().display());
        output(self.git(&["checkout-index", "--force", "-z", "--stdin", &prefix]).stdin(list)).map(drop)
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.work_tree).env("GIT_INDEX_FILE", self.scratch.path().join("index")).args(arguments);
        command
    }

    fn cannot(&self, problem: &io::Error) -> Failure {
        Failure::faults(format!("cannot read {} from git: {problem}", self.revision))
    }
}
