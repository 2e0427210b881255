//! Keeping kustomize's patches at work. A patch whose target names a version that is gone matches nothing, in silence.
//!
//! Every patch that reaches a converted object is converted with it, or refused by name.

mod references;
mod scope;
mod translate;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crdhook_schema::path::find_mut;
use crdhook_schema::{FieldPath, Segment, Typed};
use serde_json::{Value, json};

use self::scope::Scope;
use super::Edits;
use super::objects::Change;
use crate::repository::{Input, Kustomization, Purpose, is_encrypted, is_gitops, selects};
use crate::{Diagnostic, Document, File, Notes};

/// A document that holds patches.
struct Holder<'a> {
    document: &'a Document,
    scope: &'a Scope<'a>,
    /// Where the paths in it start.
    kustomization: Option<&'a Kustomization>,
    /// Why it is not ours to rewrite, if it is not.
    fixed: Option<&'static str>,
}

struct Follower<'a> {
    inputs: HashMap<&'a Path, &'a File>,
    edits: &'a mut Edits,
    /// What each patch file is to hold, by its path. Two kustomizations may share one, and must then agree.
    patch_files: HashMap<std::path::PathBuf, Vec<Value>>,
    refusals: Vec<Diagnostic>,
}

const OUTSIDE: &str = "it is not among the files to convert";

/// Adds the edits that patches need to go on applying to the changed objects, and returns the refusals.
///
/// `outside` holds further files that may patch them, and are not to be rewritten.
pub(super) fn follow(changes: &[Change], inputs: &[Input], outside: &[Input], edits: &mut Edits) -> Vec<Diagnostic> {
    let known: BTreeMap<&Path, &Input> = outside.iter().chain(inputs).map(|input| (&*input.real_path, input)).collect();
    let readable = || known.values().filter_map(|input| Some((*input, input.file.as_ref().ok()?)));
    let kustomizations: Vec<(Kustomization, &Input, &File)> = readable()
        .filter(|(input, _)| input.purpose == Purpose::Kustomization && !changes.is_empty())
        .filter_map(|(input, file)| Some((Kustomization::in_folder(input.real_path.parent()?)?, input, file)))
        .collect();
    let inputs = inputs.iter().filter_map(|input| Some((&*input.real_path, input.file.as_ref().ok()?))).collect();
    let mut follower = Follower { inputs, edits, patch_files: HashMap::new(), refusals: Vec::new() };

    for (kustomization, input, file) in &kustomizations {
        let scope = &Scope::of(kustomization, kustomizations.iter().map(|(other, ..)| other), changes);
        let fixed = (!follower.inputs.contains_key(&*input.real_path)).then_some(OUTSIDE);
        for document in file.objects() {
            follower.visit(&Holder { document, scope, kustomization: Some(kustomization), fixed });
        }
        for file in kustomization.settings().flat_map(File::read) {
            for document in file.objects() {
                let fixed = Some("it is in a plugin's settings");
                follower.visit(&Holder { document, scope, kustomization: Some(kustomization), fixed });
            }
        }
    }
    let scope = &Scope::unknown(changes);
    for document in readable().flat_map(|(_, file)| file.objects()).filter(|object| is_gitops(object.value())) {
        let fixed = Some("only its cluster knows which objects it patches");
        follower.visit(&Holder { document, scope, kustomization: None, fixed });
    }
    follower.refusals
}

impl Follower<'_> {
    fn visit(&mut self, holder: &Holder) {
        let value = holder.document.value();
        for (path, entry) in patches(value) {
            match self.convert_entry(holder, entry) {
                Ok(new) if new == *entry => {}
                Ok(new) => {
                    let edited = self.edits.entry(holder.document).or_insert_with(|| value.clone());
                    find_mut(edited, &path).into_iter().for_each(|entry| *entry = new.clone());
                }
                Err(reason) => {
                    let message =
                        format!("this patch would no longer apply as it does, and cannot be converted: {reason}");
                    let help = if reason == OUTSIDE {
                        "convert a folder that holds the objects and all their overlays"
                    } else {
                        "first rewrite it by hand for the new version, and name that version in its target"
                    };
                    self.refusals.push(holder.document.diagnostic(&path, message).with_help(help));
                }
            }
        }
        self.refusals.extend(references::broken(holder.document, holder.scope));
    }

    /// The entry as it is to be. If its patch is in a file, that file's edits are recorded.
    fn convert_entry(&mut self, holder: &Holder, entry: &Value) -> Result<Value, String> {
        let text = entry.as_str().or(entry["patch"].as_str());
        let inline = text.filter(|text| entry.is_object() || text.contains('\n'));
        let name = entry["path"].as_str().or(text).filter(|_| inline.is_none());
        let path = name.zip(holder.kustomization).map(|(name, kustomization)| kustomization.resolve(name));
        let file = match (inline, &path) {
            (Some(text), _) => File::parse("the patch", text),
            (_, Some(path)) => File::read(path),
            // Flux once held patches as values.
            _ => File::parse("the patch", entry.get("patch").unwrap_or(entry).to_string()),
        };
        let target = entry.get("target").filter(|target| target.is_object());
        let file = match file {
            Ok(file) => file,
            Err(_) if target.is_none_or(|target| holder.scope.select(target).is_empty()) => return Ok(entry.clone()),
            Err(error) => return Err(format!("{}: {}", error.file(), error.message())),
        };

        let mut new_entry = entry.clone();
        let mut bodies = Vec::new();
        for body in file.objects().map(Document::value) {
            let selector = target.cloned().unwrap_or_else(|| selector_of(body));
            let objects = holder.scope.select(&selector);
            let new = translate::patch(body, &objects)?;
            let stale = objects.iter().find(|object| !selects(&selector["version"], &object.to.name));
            if stale.is_some() || new != *body {
                if let Some(reason) = holder.fixed.or_else(|| holder.scope.why_shared(&selector, &objects)) {
                    return Err(reason.into());
                }
                if new != *body && is_encrypted(body) {
                    return Err("it is encrypted with SOPS".into());
                }
            }
            if let Some(object) = stale.filter(|_| target.is_some()) {
                new_entry["target"]["version"] = object.to.name.as_str().into();
            }
            bodies.push(new);
        }

        let is_changed = !file.objects().map(Document::value).eq(&bodies);
        match path {
            Some(path) => {
                if self.patch_files.insert(path.clone(), bodies.clone()).is_some_and(|earlier| earlier != bodies) {
                    return Err("another kustomization applies its file to objects that need other text".into());
                }
                if is_changed {
                    let documents = self.inputs.get(&*path).ok_or(OUTSIDE)?.objects();
                    self.edits.extend(documents.map(std::ptr::from_ref).zip(bodies));
                }
            }
            None if is_changed => {
                let mut bodies = bodies.into_iter();
                let text =
                    file.rewrite(Notes::Omit, |_| bodies.next()).map_err(|error| error.message().to_owned())?.text;
                *(if entry.is_string() { &mut new_entry } else { &mut new_entry["patch"] }) = text.into();
            }
            None => {}
        }
        Ok(new_entry)
    }
}

/// A patch with no target is for the object that it names. One that names no type is for none.
fn selector_of(patch: &Value) -> Value {
    let (group, version) = patch["apiVersion"].as_str().and_then(|text| text.split_once('/')).unwrap_or(("-", "-"));
    json!({"group": group, "version": version, "kind": patch["kind"], "name": patch["metadata"]["name"]})
}

/// The entries of the lists of patches, at any depth since Flux and Argo CD nest them.
fn patches(holder: &Value) -> Vec<(FieldPath, &Value)> {
    let mut found = Vec::new();
    Typed::untyped(holder).walk(&mut |path, Typed { value, .. }| {
        if let Some("patches" | "patchesJson6902" | "patchesStrategicMerge" | "paths") =
            path.last().and_then(Segment::name)
        {
            let entries = value.as_array().into_iter().flatten().enumerate();
            found.extend(entries.map(|(index, entry)| (path.index(index).to_static(), entry)));
            return false;
        }
        let is_plugin =
            value["apiVersion"] == "builtin" && (value.get("patch").is_some() || value.get("path").is_some());
        found.extend(is_plugin.then(|| (path.to_static(), value)));
        !is_plugin
    });
    found
}
