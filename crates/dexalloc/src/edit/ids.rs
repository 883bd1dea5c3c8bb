//! Finds the ids of a DEX file by what they stand for.

use dexalloc_dex::{Body, Catch, IndexKind, Insn, Opcode};
use dexalloc_linking::{Proto, Symbols, TypeId};
use dexalloc_smali::{insn_text, type_text};
use std::collections::HashMap;
use std::hash::Hash;

pub(crate) struct IdIndex<'a> {
    symbols: &'a Symbols<'a>,
    strings: HashMap<&'a [u8], u32>,
    types: HashMap<TypeId, u32>,
    protos: HashMap<Vec<TypeId>, u32>,
    /// By class, name and type.
    fields: HashMap<(TypeId, u32, TypeId), u32>,
    /// By class, name and prototype.
    methods: HashMap<(TypeId, u32, u32), u32>,
}

fn indexed<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> HashMap<K, u32> {
    keys.zip(0..).collect()
}

fn types_of(symbols: &Symbols<'_>, proto: &Proto) -> Vec<TypeId> {
    [&[proto.return_type], symbols.parameters_of(proto)].concat()
}

impl<'a> IdIndex<'a> {
    pub(crate) fn new(symbols: &'a Symbols<'a>) -> Self {
        IdIndex {
            symbols,
            strings: indexed(symbols.strings.iter().copied()),
            types: indexed(symbols.types.iter().copied()),
            protos: indexed(symbols.protos.iter().map(|proto| types_of(symbols, proto))),
            fields: indexed(
                symbols
                    .fields
                    .iter()
                    .map(|field| (field.class, field.name, field.ty)),
            ),
            methods: indexed(
                symbols
                    .methods
                    .iter()
                    .map(|method| (method.class, method.name, method.proto)),
            ),
        }
    }

    /// Changes the indices in `body` from those of `from` to those of the DEX file.
    pub(super) fn translate(&self, from: &Symbols<'_>, body: &mut Body) -> Result<(), String> {
        let missing = |what: String| format!("the DEX file has no id for `{what}`");
        for position in 0..body.insns.len() {
            let imm = self
                .operand(from, &body.insns[position])
                .ok_or_else(|| missing(insn_text(from, body, position)))?;
            let insn = &mut body.insns[position];
            insn.imm = imm;
            if insn.op == Opcode::CONST_STRING && imm > 0xffff {
                insn.op = Opcode::CONST_STRING_JUMBO;
            }
        }
        for catch in body
            .catches
            .iter_mut()
            .filter(|catch| catch.ty != Catch::ALL)
        {
            let ty = from.types[catch.ty as usize];
            catch.ty = self
                .type_index(from, ty)
                .ok_or_else(|| missing(type_text(from, ty)))?;
        }
        Ok(())
    }

    fn ty(&self, from: &Symbols<'_>, ty: TypeId) -> Option<TypeId> {
        self.symbols.classes.find(from.classes.descriptor(ty))
    }

    fn type_index(&self, from: &Symbols<'_>, ty: TypeId) -> Option<u32> {
        self.types.get(&self.ty(from, ty)?).copied()
    }

    fn string(&self, from: &Symbols<'_>, index: u32) -> Option<u32> {
        self.strings.get(from.strings[index as usize]).copied()
    }

    fn proto(&self, from: &Symbols<'_>, index: u32) -> Option<u32> {
        let types = types_of(from, &from.protos[index as usize])
            .into_iter()
            .map(|ty| self.ty(from, ty));
        self.protos
            .get(&types.collect::<Option<Vec<_>>>()?)
            .copied()
    }

    fn operand(&self, from: &Symbols<'_>, insn: &Insn) -> Option<i64> {
        let index = match insn.op.info().index {
            IndexKind::None => return Some(insn.imm),
            IndexKind::String => self.string(from, insn.index())?,
            IndexKind::Type => self.type_index(from, from.types[insn.index() as usize])?,
            IndexKind::Proto => self.proto(from, insn.index())?,
            IndexKind::Field => {
                let field = &from.fields[insn.index() as usize];
                let key = (
                    self.ty(from, field.class)?,
                    self.string(from, field.name)?,
                    self.ty(from, field.ty)?,
                );
                *self.fields.get(&key)?
            }
            IndexKind::Method => {
                let id = &from.methods[insn.index() as usize];
                *self.methods.get(&(
                    self.ty(from, id.class)?,
                    self.string(from, id.name)?,
                    self.proto(from, id.proto)?,
                ))?
            }
            IndexKind::CallSite | IndexKind::MethodHandle => return None,
        };
        let is_polymorphic = insn.op.without_range() == Opcode::INVOKE_POLYMORPHIC;
        let proto = if is_polymorphic {
            self.proto(from, insn.proto())?
        } else {
            0
        };
        Some(i64::from(index) | i64::from(proto) << 32)
    }
}
