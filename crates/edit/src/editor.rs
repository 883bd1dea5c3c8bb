//! One method in the hands of the caller.

use super::view::{Block, Instruction, Parameter};
use dexalloc_dex::{Body, DexFile, MethodItem, Opcode, decode_mutf8};
use dexalloc_emit::lines::{LineTable, NO_LINE};
use dexalloc_instrument::{Place, blocks};
use dexalloc_linking::{Method, TypeId};
use dexalloc_smali::type_text;

/// One method of the app, as `Options::edit_methods` hands it out.
///
/// A position counts the method's original instructions from 0, whatever has been inserted.
///
/// New code is smali. It may name any string, type, field or method. Any register may stand in any operand, and a call
/// may list any number of them. `$name` is a fresh register, or pair, that all code for this method shares. Labels are
/// local to the text, except that `:L7` leads to position 7 unless the text defines it.
///
/// Code that is asked for where nothing may stand goes to the nearest place where it may: after a `move-result` or
/// `move-exception`, behind the branch that follows an `instance-of`, and behind the super call if it uses `this` in a
/// constructor. The method stays as it was, and the report lists it as skipped, if the code does not parse, misuses a
/// field or method of the app, or would not verify on every device on which the original did. A class that neither the
/// app nor Android's API has gets a warning. The members of the platform's classes are not checked, and their
/// supertypes are known only with a classpath.
///
/// If a table of ids overflows, classes move to a new DEX file, which needs an archive and minSdk 21. The old and the
/// new code of one input file can together name at most 65,536 methods, and as many fields and types. A method that
/// needs more is skipped.
pub struct MethodEditor<'a> {
    #[doc(hidden)]
    pub dex: &'a DexFile<'a>,
    #[doc(hidden)]
    pub item: &'a MethodItem,
    #[doc(hidden)]
    pub method: Method<'a>,
    #[doc(hidden)]
    pub body: &'a Body,
    #[doc(hidden)]
    pub lines: &'a LineTable,
    #[doc(hidden)]
    pub edits: Vec<(Place, String)>,
}

impl<'a> MethodEditor<'a> {
    /// Such as `Lcom/example/Foo;->run(I)V`.
    pub fn signature(&self) -> String {
        self.dex.method_signature(self.method.index)
    }

    /// The descriptor of its class, such as `Lcom/example/Foo;`.
    pub fn class(&self) -> String {
        type_text(self.method.symbols, self.method.id().class)
    }

    /// Such as `run` or `<init>`.
    pub fn name(&self) -> String {
        decode_mutf8(self.method.name()).into_owned()
    }

    /// The name that its class gives for its source file.
    pub fn source_file(&self) -> Option<String> {
        let ids = self.dex.ids();
        let name = ids.classes[self.item.class_def as usize].source_file?;
        Some(decode_mutf8(ids.strings[name]).into_owned())
    }

    /// As in the DEX format: 0x1 is public, 0x8 static, and so on.
    pub fn access_flags(&self) -> u32 {
        self.method.access
    }

    /// The incoming values, `this` first.
    pub fn parameters(&self) -> Vec<Parameter> {
        let mut next = self.body.registers - self.body.ins;
        let parameter = |ty: TypeId| {
            let register = next;
            next += 1 + u32::from(ty.is_wide());
            Parameter {
                register,
                descriptor: type_text(self.method.symbols, ty),
            }
        };
        self.method.parameter_types().map(parameter).collect()
    }

    /// The descriptor of its result; `V` if it has none.
    pub fn return_type(&self) -> String {
        type_text(self.method.symbols, self.method.proto().return_type)
    }

    /// The size of the method's frame. Every register from this number on is new, and free for inserted code.
    pub fn registers(&self) -> u32 {
        self.body.registers
    }

    /// Each instruction, with its operands, address and line.
    pub fn code(&self) -> Vec<Instruction> {
        let line = |position: usize| {
            self.lines
                .reported(position as u32)
                .filter(|&line| line != NO_LINE)
        };
        let instruction =
            |position| Instruction::of(self.method.symbols, self.body, position, line(position));
        self.positions().map(instruction).collect()
    }

    /// The blocks that can be reached, in the order of the code.
    pub fn blocks(&self) -> Vec<Block> {
        let blocks = blocks(self.body).into_iter();
        blocks
            .map(|block| Block::of(self.method.symbols, self.body, block))
            .collect()
    }

    fn positions(&self) -> impl Iterator<Item = usize> + use<'a> {
        let insns = &self.body.insns;
        (0..insns.len()).filter(|&position| insns[position].op != Opcode::PAYLOAD)
    }

    /// Has `smali` run before the instruction at `position`, also when a branch leads there. It takes that
    /// instruction's line. If that instruction can throw, it also takes its handlers, unless it has a `.catch`.
    pub fn insert(&mut self, position: usize, smali: impl Into<String>) {
        self.edits.push((Place::Before(position), smali.into()));
    }

    /// Has `smali` run when the instruction at `position` has completed, whichever way control then takes. If the
    /// instruction is replaced, that holds for its new code.
    pub fn insert_after(&mut self, position: usize, smali: impl Into<String>) {
        self.edits.push((Place::After(position), smali.into()));
    }

    /// Has `smali` run when control goes from the instruction at `from` straight to that at `to`. The way to a handler
    /// is no such edge. If `from` is replaced, the code runs when the new code goes to `to`, and it is an error if that
    /// never does.
    pub fn insert_on_edge(&mut self, from: usize, to: usize, smali: impl Into<String>) {
        self.edits.push((Place::Edge(from, to), smali.into()));
    }

    /// Has `smali` run once when the method is entered, outside any loop or try range that starts there.
    pub fn prepend(&mut self, smali: impl Into<String>) {
        self.edits.push((Place::Entry, smali.into()));
    }

    /// Has `smali` run whenever the method is left: before each return, and as [`on_throw`](MethodEditor::on_throw) does.
    /// That includes the ways out of inserted code, and of the code of earlier exits. If such code sets a register that
    /// `smali` reads, an exception counts only from there on.
    pub fn on_exit(&mut self, smali: impl Into<String>) {
        let smali = smali.into();
        self.edits
            .extend([(Place::Return, smali.clone()), (Place::Throw, smali)]);
    }

    /// Has `smali` run when an exception leaves the method. It is in `$thrown`, and is thrown on afterwards.
    pub fn on_throw(&mut self, smali: impl Into<String>) {
        self.edits.push((Place::Throw, smali.into()));
    }

    /// Puts `smali` in the place of the instruction at `position`. A `move-result` behind it stays.
    pub fn replace(&mut self, position: usize, smali: impl Into<String>) {
        self.edits.push((Place::Instead(position), smali.into()));
    }

    /// Puts `smali` in the place of all code, with its handlers and locals. `p0` and on are the parameters, and its `v`
    /// registers are its own; it needs no `.locals`. Code for the entry and the exits goes around the new body, while an
    /// edit at a position is an error.
    pub fn replace_body(&mut self, smali: impl Into<String>) {
        self.edits.push((Place::Body, smali.into()));
    }

    /// Takes out the instruction at `position`.
    pub fn remove(&mut self, position: usize) {
        self.replace(position, "");
    }
}
