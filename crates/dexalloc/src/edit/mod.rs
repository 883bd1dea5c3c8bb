//! Lets a caller add instructions to methods, with no care for which registers are free or in reach.

mod ids;
mod splice;

pub(crate) use ids::IdIndex;
pub(crate) use splice::Edited;

use dexalloc_dex::{Body, DexFile, Opcode};
use dexalloc_linking::Method;
use dexalloc_smali::{Program, insn_text};

/// One method of the app, as [`Options::edit_methods`](crate::Options::edit_methods) hands it out.
///
/// A position counts the method's original instructions from 0, whatever has been inserted.
pub struct MethodEditor<'a> {
    dex: &'a DexFile<'a>,
    method: Method<'a>,
    body: &'a Body,
    /// The position is `None` for the entry.
    insertions: Vec<(Option<usize>, String)>,
}

impl<'a> MethodEditor<'a> {
    pub(crate) fn new(dex: &'a DexFile<'a>, method: Method<'a>, body: &'a Body) -> Self {
        MethodEditor {
            dex,
            method,
            body,
            insertions: Vec::new(),
        }
    }

    /// Such as `Lcom/example/Foo;->run(I)V`.
    pub fn signature(&self) -> String {
        self.dex.method_signature(self.method.index)
    }

    /// The size of the method's frame. Every register from this number on is new, and free for inserted code.
    pub fn registers(&self) -> u32 {
        self.body.registers
    }

    /// The position and the smali text of each instruction. A branch names its target as `:L` and a position.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, String)> + use<'a> {
        let (symbols, body) = (self.method.symbols, self.body);
        let positions =
            (0..body.insns.len()).filter(|&position| body.insns[position].op != Opcode::PAYLOAD);
        positions.map(move |position| (position, insn_text(symbols, body, position)))
    }

    /// Has `smali` run before the instruction at `position`, also when a branch leads there. The new instructions
    /// take that instruction's line, and its exception handlers unless they have a `.catch` of their own.
    ///
    /// Any register may stand in any operand, and a call may list any number of them. Labels are local to the text.
    /// It can name only the strings, types, fields and methods that the DEX file already names. If it does not parse,
    /// or the method no longer verifies, the method stays as it was and the report lists it as skipped.
    pub fn insert(&mut self, position: usize, smali: impl Into<String>) {
        self.insertions.push((Some(position), smali.into()));
    }

    /// Like [`insert`](MethodEditor::insert), but `smali` runs once when the method is entered, outside any loop or try
    /// range that starts there.
    pub fn prepend(&mut self, smali: impl Into<String>) {
        self.insertions.push((None, smali.into()));
    }

    /// The method with the insertions, if there are any.
    pub(crate) fn finish(mut self, ids: &IdIndex<'_>) -> Result<Option<Edited>, String> {
        if self.insertions.is_empty() {
            return Ok(None);
        }
        self.insertions.sort_by_key(|&(position, _)| position);
        let parsed = self.insertions.iter().map(|(position, text)| {
            let at = position.unwrap_or(0);
            let body = self
                .parse(at, text, ids)
                .map_err(|cause| format!("the insertion at position {at}: {cause}"))?;
            Ok((*position, body))
        });
        Ok(Some(Edited::new(
            self.body,
            &parsed.collect::<Result<Vec<_>, String>>()?,
        )))
    }

    fn parse(&self, position: usize, text: &str, ids: &IdIndex<'_>) -> Result<Body, String> {
        if position >= self.body.insns.len() {
            return Err("the method has no such position".to_owned());
        }
        // The same frame gives `p0` its meaning, and the `nop` gives a last label its place.
        let (parameters, registers) = ("I".repeat(self.body.ins as usize), self.body.registers);
        let class = format!(
            ".class LEdit; .method static edit({parameters})V .registers {registers}\n{text}\nnop .end method"
        );
        let mut program = Program::parse(class).map_err(|fault| {
            format!(
                "{}:{}: {}",
                fault.line.saturating_sub(1),
                fault.column,
                fault.cause
            )
        })?;
        let mut body = match &mut program.methods[..] {
            [only] => std::mem::take(&mut only.body),
            _ => return Err("the text must hold only instructions".to_owned()),
        };
        ids.translate(&program.symbols(), &mut body)?;
        Ok(body)
    }
}
