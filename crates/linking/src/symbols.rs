//! What the indices in code stand for: the id tables of one DEX file, tied to the classes of the whole app.

use crate::{ClassTable, ResolvedField, Signature, TypeId};
use dexalloc_dex::{Insn, Opcode, Span, access};

#[derive(Debug, Clone, Copy)]
pub struct Proto {
    pub return_type: TypeId,
    /// Into [`Symbols::parameters`].
    pub parameters: Span,
}

#[derive(Debug, Clone, Copy)]
pub struct FieldRef {
    pub class: TypeId,
    pub ty: TypeId,
    /// Into [`Symbols::strings`].
    pub name: u32,
    /// The definition that the reference leads to, where that is certain.
    pub resolved: Option<ResolvedField>,
}

#[derive(Debug, Clone, Copy)]
pub struct MethodRef {
    pub class: TypeId,
    /// Into [`Symbols::protos`].
    pub proto: u32,
    /// Into [`Symbols::strings`].
    pub name: u32,
}

/// The id tables of one DEX file. Indices between the tables are valid; an index taken from code needs checking.
#[derive(Debug, Clone)]
pub struct Symbols<'a> {
    pub classes: &'a ClassTable,
    /// In MUTF-8, without the terminator.
    pub strings: Vec<&'a [u8]>,
    pub types: Vec<TypeId>,
    pub protos: Vec<Proto>,
    pub parameters: Vec<TypeId>,
    pub fields: Vec<FieldRef>,
    pub methods: Vec<MethodRef>,
    /// The prototype of each call site, into [`Symbols::protos`].
    pub call_sites: Vec<u32>,
    pub method_handles: u32,
}

impl<'a> Symbols<'a> {
    /// Empty tables.
    pub fn new(classes: &'a ClassTable) -> Self {
        Symbols {
            classes,
            strings: Vec::new(),
            types: Vec::new(),
            protos: Vec::new(),
            parameters: Vec::new(),
            fields: Vec::new(),
            methods: Vec::new(),
            call_sites: Vec::new(),
            method_handles: 0,
        }
    }

    #[inline]
    pub fn parameters_of(&self, proto: &Proto) -> &[TypeId] {
        &self.parameters[proto.parameters.range()]
    }

    #[inline]
    pub fn name_of(&self, method: &MethodRef) -> &'a [u8] {
        self.strings[method.name as usize]
    }

    pub fn signature_of(&self, method: &MethodRef) -> Signature<'_> {
        let proto = &self.protos[method.proto as usize];
        Signature {
            name: self.name_of(method),
            return_type: proto.return_type,
            parameters: self.parameters_of(proto),
        }
    }

    /// The prototype that gives the arguments of a call after its receiver, and its result.
    #[inline]
    pub fn proto_of_call(&self, insn: &Insn) -> Option<&Proto> {
        let proto = match insn.op.without_range() {
            Opcode::INVOKE_POLYMORPHIC => insn.proto(),
            Opcode::INVOKE_CUSTOM => *self.call_sites.get(insn.index() as usize)?,
            _ => self.methods.get(insn.index() as usize)?.proto,
        };
        self.protos.get(proto as usize)
    }
}

/// The method that a body belongs to.
#[derive(Debug, Clone, Copy)]
pub struct Method<'a> {
    pub symbols: &'a Symbols<'a>,
    /// A valid index into [`Symbols::methods`].
    pub index: u32,
    pub access: u32,
}

impl<'a> Method<'a> {
    pub fn id(&self) -> &'a MethodRef {
        &self.symbols.methods[self.index as usize]
    }

    pub fn name(&self) -> &'a [u8] {
        self.symbols.name_of(self.id())
    }

    pub fn proto(&self) -> &'a Proto {
        &self.symbols.protos[self.id().proto as usize]
    }

    pub fn is_static(&self) -> bool {
        self.access & access::STATIC != 0
    }

    /// The types of the incoming values, `this` first.
    pub fn parameter_types(&self) -> impl Iterator<Item = TypeId> + Clone + use<'a> {
        let this = (!self.is_static()).then_some(self.id().class);
        this.into_iter()
            .chain(self.symbols.parameters_of(self.proto()).iter().copied())
    }
}
