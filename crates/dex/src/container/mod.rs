//! DEX files, read from borrowed bytes.

mod annotations;
mod handles;
pub mod header;
mod ids;
mod marker;
mod members;
mod respell;
mod sections;
mod validate;

pub use annotations::{AnnotatedMembers, Directory};
pub use handles::MethodHandle;
pub use ids::{ClassDef, Ids, MemberId, ProtoId, TypeList};
pub use marker::{Marker, is_marker};
pub use members::{Member, MemberList, MethodItem};
pub use sections::{Kind as SectionKind, MAP_ENTRY_BYTES, MapEntry};

use crate::{DexError, decode_mutf8};
use header::Header;
use members::Members;

/// Whether the bytes begin as a DEX file of any version does.
pub fn is_dex(bytes: &[u8]) -> bool {
    bytes.starts_with(b"dex\n")
}

/// The DEX files in one physical file: several from version 041 on, else one.
pub struct Container<'a> {
    bytes: &'a [u8],
    files: Vec<DexFile<'a>>,
}

impl<'a> Container<'a> {
    /// Checks the headers, checksums, id tables and class data, and where each code and debug item ends.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DexError> {
        let mut files = Vec::new();
        let mut start = 0;
        loop {
            let header = Header::read(bytes, start)?;
            start = header.end;
            let ids = Ids::read(bytes, &header)?;
            let members = Members::read(bytes, &ids)?;
            files.push(DexFile {
                bytes,
                header,
                ids,
                members,
            });
            if start == bytes.len() {
                return Ok(Container { bytes, files });
            }
            if files.len() == header::MAX_FILES {
                return Err(DexError::new(
                    start,
                    format!("the container holds more than {} files", files.len()),
                ));
            }
        }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn files(&self) -> &[DexFile<'a>] {
        &self.files
    }

    /// The name and the length in bytes of each section in the order of the file, and last of all padding between them.
    pub fn section_sizes(&self) -> Result<Vec<(&'static str, usize)>, DexError> {
        sections::sizes(self)
    }
}

/// One DEX file. The indices within its id tables and class definitions are valid.
pub struct DexFile<'a> {
    /// The whole container, which all offsets refer to.
    bytes: &'a [u8],
    header: Header,
    ids: Ids<'a>,
    members: Members,
}

impl<'a> DexFile<'a> {
    /// The number in the magic, such as 35.
    pub fn version(&self) -> u32 {
        self.header.version
    }

    /// The Adler-32 in the header.
    pub fn checksum(&self) -> u32 {
        self.header.field(self.bytes, header::CHECKSUM) as u32
    }

    /// The first API level that loads this version.
    pub fn version_min_sdk(&self) -> u32 {
        header::min_sdk(self.version())
    }

    /// The whole container, which all offsets refer to.
    pub fn container_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Where bytes that are borrowed from the container start in it.
    pub fn offset_of(&self, part: &[u8]) -> Option<u32> {
        Some(self.bytes.element_offset(part.first()?)? as u32)
    }

    /// In MUTF-8, without the terminator.
    pub fn string(&self, index: u32) -> Option<&'a [u8]> {
        self.ids.strings.get(index as usize).copied()
    }

    /// The id tables and class definitions.
    pub fn ids(&self) -> &Ids<'a> {
        &self.ids
    }

    /// The fields that the class definition at `class_def` declares, the static ones first.
    pub fn fields_of(&self, class_def: usize) -> &[Member] {
        self.members.of(
            class_def,
            MemberList::StaticFields,
            MemberList::InstanceFields,
        )
    }

    /// The methods that the class definition at `class_def` declares, the direct ones first.
    pub fn methods_of(&self, class_def: usize) -> &[Member] {
        self.members.of(
            class_def,
            MemberList::DirectMethods,
            MemberList::VirtualMethods,
        )
    }

    /// One list of the class data of the class definition at `class_def`.
    pub fn members_of(&self, class_def: usize, list: MemberList) -> &[Member] {
        self.members.of(class_def, list, list)
    }

    pub fn class_count(&self) -> usize {
        self.ids.classes.len()
    }

    /// The methods that have code, class by class.
    pub fn methods(&self) -> &[MethodItem] {
        &self.members.methods
    }

    /// The whole code item of a method.
    pub fn code(&self, method: &MethodItem) -> &'a [u8] {
        &self.bytes[method.code.range()]
    }

    /// All bytes up to the code item of a method.
    pub fn bytes_before(&self, method: &MethodItem) -> &'a [u8] {
        &self.bytes[..method.code.start as usize]
    }

    pub fn debug_item(&self, method: &MethodItem) -> Option<&'a [u8]> {
        (method.debug.len > 0).then(|| &self.bytes[method.debug.range()])
    }

    /// The descriptor of the class, and the name, for a valid method index.
    pub fn method_name(&self, index: u32) -> (&'a [u8], &'a [u8]) {
        let id = self.ids.method(index as usize);
        (
            self.ids.type_descriptors[id.class],
            self.ids.strings[id.name],
        )
    }

    /// Such as `(ILa/B;)V`, for a valid method index.
    pub fn method_descriptor(&self, index: u32) -> String {
        let proto = &self.ids.protos[self.ids.method(index as usize).ty];
        let descriptor = |ty: usize| decode_mutf8(self.ids.type_descriptors[ty]);
        let parameters: String = proto.parameters.iter().map(descriptor).collect();
        format!("({parameters}){}", descriptor(proto.return_type))
    }

    /// Such as `La/B;->c(I)V`, for a valid method index. Control characters are not escaped.
    pub fn method_signature(&self, index: u32) -> String {
        let (class, name) = self.method_name(index);
        let [class, name] = [class, name].map(decode_mutf8);
        format!("{class}->{name}{}", self.method_descriptor(index))
    }
}
