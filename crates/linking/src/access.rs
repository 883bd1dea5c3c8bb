//! Who may use a class or member, and who can tell what its access flags are.

use crate::{ClassTable, ResolvedField, TypeId, platform};
use dexalloc_dex::access::{FINAL, PRIVATE, PROTECTED, PUBLIC, STATIC};

impl ClassTable {
    /// What comes before the last `/` of the descriptor.
    pub fn package(&self, ty: TypeId) -> &[u8] {
        let descriptor = self.descriptor(ty);
        let end = descriptor.iter().rposition(|&byte| byte == b'/');
        &descriptor[..end.unwrap_or(0)]
    }

    /// Whether one DEX file of the app defines both, so that a device has either both or neither.
    pub fn share_file(&self, a: TypeId, b: TypeId) -> bool {
        let both = self.app_class(a).zip(self.app_class(b));
        both.is_some_and(|(a, b)| a.origin == b.origin)
    }

    /// Whether both are certainly in one run-time package. Another DEX file may have another class loader, and with it
    /// packages of its own.
    pub fn share_package(&self, a: TypeId, b: TypeId) -> bool {
        self.share_file(a, b) && self.package(a) == self.package(b)
    }

    /// Whether the code of `from` may certainly name `class`.
    pub fn may_access_class(&self, from: TypeId, class: TypeId) -> bool {
        let is_public = self.class(class).is_some_and(|it| it.access & PUBLIC != 0);
        is_public || self.share_package(from, class)
    }

    /// Whether the code of `from` may certainly use a member of `owner` with these flags, on any object.
    pub fn may_access_member(&self, from: TypeId, owner: TypeId, access: u32) -> bool {
        match access & (PUBLIC | PRIVATE | PROTECTED) {
            PUBLIC => true,
            PRIVATE => from == owner,
            PROTECTED if access & STATIC != 0 && self.is_always_subtype(from, owner) => true,
            0 | PROTECTED => self.share_package(from, owner),
            _ => false,
        }
    }

    /// Whether serialisation may depend on the flags of a field. Unless a serialisable class states its version, that is
    /// a hash which covers them.
    pub fn serialisation_sees_flags(&self, field: ResolvedField) -> bool {
        let owner = field.owner;
        let Some((class, supertypes)) = self.class(owner).zip(self.supertypes(owner)) else {
            return true;
        };
        let states_version = self
            .resolve_field(owner, b"serialVersionUID", TypeId::LONG)
            .is_some_and(|version| {
                version.owner == owner && version.access & (STATIC | FINAL) == STATIC | FINAL
            });
        let may_be_serialisable = |&ty: &TypeId| {
            let is_interface = self.superclasses(owner).all(|class| class != ty);
            let is_plain = || {
                self.is_platform(ty)
                    && platform::is_never_serialisable(self.descriptor(ty), is_interface)
            };
            ty == TypeId::SERIALIZABLE || (self.class(ty).is_none() && !is_plain())
        };
        self.text(class.fields[field.position as usize].name) == b"serialPersistentFields"
            || (!states_version && supertypes.iter().any(may_be_serialisable))
    }
}
