//! The request in an AdmissionReview.

use std::borrow::Cow;

use crdhook_schema::scanner::{Malformed, Scanner};

use super::object::Object;
use super::wire::Unreadable;
use crate::admission::UserInfo;
use crate::conversion::Common;

#[derive(Default)]
pub(super) struct Call<'a> {
    pub uid: Cow<'a, str>,
    pub operation: Cow<'a, str>,
    /// The versions in `requestKind`, `requestResource` and `resource`.
    pub requested_kind: Option<Cow<'a, str>>,
    pub requested_resource: Option<Cow<'a, str>>,
    pub resource: Option<Cow<'a, str>>,
    pub subresource: Option<Cow<'a, str>>,
    pub user: UserInfo,
    pub dry_run: bool,
    /// The field manager, if the client named one.
    pub manager: Option<Cow<'a, str>>,
    pub object: Option<Object<'a>>,
    pub old_object: Option<Object<'a>>,
}

impl<'a> Call<'a> {
    /// A subtree stays unread if it `may_stay`, and either the old object has the same or all versions validate it alike.
    pub fn read(
        request: &mut Scanner<'a>,
        common: &'a Common,
        may_stay: impl Fn(&Common) -> bool,
    ) -> Result<Self, Unreadable> {
        let (mut call, mut uid, mut operation) = (Self::default(), None, None);
        request.fields(|scanner, name| {
            match &*name {
                "uid" => uid = Some(scanner.string()?),
                "operation" => operation = Some(scanner.string()?),
                "requestKind" => call.requested_kind = scanner.string_in("version")?,
                "requestResource" => call.requested_resource = scanner.string_in("version")?,
                "resource" => call.resource = scanner.string_in("version")?,
                "subResource" => call.subresource = scanner.optional(Scanner::string)?.filter(|it| !it.is_empty()),
                "userInfo" => call.user = serde_json::from_str::<Option<_>>(scanner.skip()?)?.unwrap_or_default(),
                "dryRun" => call.dry_run = serde_json::from_str::<Option<_>>(scanner.skip()?)?.unwrap_or(false),
                "options" => call.manager = scanner.string_in("fieldManager")?,
                "object" if call.object.is_some() => return Err(Unreadable::Repeated("object")),
                "object" => {
                    let parse = |scanner: &mut _, field: &str, new: &mut Object<'a>, _: Option<&mut _>| {
                        new.parse_around(scanner, common.property(field), &may_stay)
                    };
                    call.object = scanner.optional(|scanner| Object::read(scanner, None, parse))?;
                    // An old object with the same annotations then gets a copy of them.
                    if let Some(Object { raw_annotations, value, .. }) = &mut call.object {
                        raw_annotations.parse_around_manifest(value, None)?;
                    }
                }
                "oldObject" => {
                    let parse =
                        |scanner: &mut Scanner<'a>, field: &str, old: &mut Object<'a>, new: Option<&mut _>| match new {
                            Some(new) => old.parse_beside(scanner, common.property(field), new, &may_stay),
                            None => scanner.value(),
                        };
                    call.old_object = scanner.optional(|scanner| Object::read(scanner, call.object.as_mut(), parse))?;
                }
                _ => _ = scanner.skip()?,
            }
            Ok(())
        })?;
        if !call.objects().all(|object| object.is_well_formed()) {
            return Err(Unreadable::NoObject);
        }
        if let Some(Object { raw_annotations, value, .. }) = &mut call.old_object {
            raw_annotations.parse_around_manifest(value, call.object.as_ref().map(|new| &new.raw_annotations))?;
        }
        if let Some(new) = &mut call.object {
            new.parse_additions(call.old_object.as_ref(), &may_stay);
        }
        (call.uid, call.operation) =
            (uid.ok_or(Unreadable::Missing("uid"))?, operation.ok_or(Unreadable::Missing("operation"))?);
        Ok(call)
    }

    /// Puts kubectl's manifests in the place of their placeholders.
    pub fn parse_manifests(&mut self) -> Result<(), Malformed> {
        self.object.iter_mut().try_for_each(Object::parse_annotations)?;
        match (&self.object, self.old_object.as_mut().filter(|old| old.has_unread_manifest())) {
            (Some(new), Some(old)) if new.raw_annotations.json == old.raw_annotations.json => {
                old.raw_annotations = new.raw_annotations.clone();
                old.value["metadata"]["annotations"] = new.value["metadata"]["annotations"].clone();
                Ok(())
            }
            (_, old) => old.map_or(Ok(()), Object::parse_annotations),
        }
    }

    pub fn objects(&mut self) -> impl Iterator<Item = &mut Object<'a>> {
        self.object.iter_mut().chain(&mut self.old_object)
    }
}
