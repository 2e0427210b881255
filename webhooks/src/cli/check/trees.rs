//! The files of one side of a check, each with its place, by which old and new objects are paired.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crdhook_manifest::repository::{Input, Purpose};
use crdhook_manifest::{Exclusions, File, to_yaml};
use serde_json::Value;

use super::Args;
use crate::cli::sources::{Rendered, Source};
use crate::cli::{Failure, inputs};

pub(super) struct Placed {
    pub input: Input,
    /// Its path below the argument that it was found by. Once the old side has a revision, that argument comes first.
    pub place: PathBuf,
    /// That argument, where it may be told from the others: always on the new side, and on the old for a revision.
    argument: PathBuf,
}

/// The new files and the old ones.
pub(super) fn read(args: &Args) -> Result<(Vec<Placed>, Vec<Placed>), Failure> {
    let exclusions = args.exclude.exclusions()?;
    let mut new = read_side(&args.files, &[], args, &exclusions)?;
    let mut old = read_side(&args.old, &args.files, args, &exclusions)?;
    if old.iter().any(|file| file.argument != Path::new("")) {
        new.iter_mut().chain(&mut old).for_each(|file| file.place = file.argument.join(&file.place));
    }
    Ok((new, old))
}

/// `counterparts` are the paths that a bare revision stands for.
fn read_side(
    names: &[PathBuf],
    counterparts: &[PathBuf],
    args: &Args,
    exclusions: &Exclusions,
) -> Result<Vec<Placed>, Failure> {
    let sources: Vec<Source> = names.iter().map(|name| Source::named(name, counterparts)).collect::<Result<_, _>>()?;
    let mut roots = Vec::new();
    for (name, source) in names.iter().zip(&sources) {
        let argument = |stands_for| if counterparts.is_empty() { name } else { stands_for };
        roots.extend(source.paths.iter().map(|(path, stands_for)| (path, argument(stands_for), source)));
    }
    let positions: HashMap<&Path, usize> =
        roots.iter().enumerate().map(|(index, root)| (root.0.as_path(), index)).collect();
    let mut found = Vec::from_iter(roots.iter().map(|_| Vec::new()));
    for input in inputs::read(&Vec::from_iter(roots.iter().map(|root| root.0.clone())), exclusions) {
        // Standard input has a name that is no path.
        let position = Path::new(&input.name).ancestors().chain([Path::new("-")]).find_map(|path| positions.get(path));
        found[position.copied().unwrap_or_default()].push(input);
    }
    let mut placed = Vec::new();
    for ((path, argument, source), mut files) in roots.into_iter().zip(found) {
        if let Some(rendered) = args.render.render(source, path, *args.crds.kubernetes_version.start())? {
            add_rendering(&mut files, rendered);
        }
        for mut input in files {
            let (place, shown) =
                (Path::new(&input.name).strip_prefix(path).unwrap_or(Path::new("")).into(), source.shown(&input.name));
            if shown != input.name
                && let Ok(bytes) = std::fs::read(&input.real_path)
            {
                (input.file, input.name) = (File::parse(&shown, bytes), shown);
            }
            placed.push(Placed { input, place, argument: argument.clone() });
        }
    }
    Ok(placed)
}

/// A file whose objects come through unchanged is checked itself, so that findings name its lines. The rendering takes the
/// place of the others that it was built from.
fn add_rendering(files: &mut Vec<Input>, Rendered { file, built_from }: Rendered) {
    let mut left = Vec::from_iter(file.objects().map(|object| object.value()));
    files.retain(|input| {
        if input.purpose == Purpose::Other || !input.real_path.ancestors().any(|path| built_from.contains(path)) {
            return true;
        }
        let own: Vec<&Value> = input.file.iter().flat_map(File::objects).map(|object| object.value()).collect();
        let is_unchanged =
            input.purpose == Purpose::Manifest && input.file.is_ok() && own.iter().all(|it| left.contains(it));
        left.retain(|object| !(is_unchanged && own.contains(object)));
        is_unchanged
    });
    let name = file.name().to_owned();
    let file = if left.len() == file.objects().count() {
        Ok(file.clone())
    } else {
        File::parse(&name, Vec::from_iter(left.into_iter().map(to_yaml)).join("---\n"))
    };
    files.push(Input { real_path: PathBuf::new(), name, purpose: Purpose::Manifest, file });
}
