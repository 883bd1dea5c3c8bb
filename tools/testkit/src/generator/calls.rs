//! Calls of every form, and callees that an inliner may take or must leave.

use super::builder::Builder;
use super::variables::{Kind, Var, kinds_of};
use dexalloc_dex::Opcode;

const STATIC_CALLEES: [&str; 14] = [
    "LWorld;->mix(IJFDLjava/lang/Object;)J",
    "LWorld;->weigh(IIIII)I",
    "LWorld;->weigh(IIIIIIII)I",
    "LWorld;->weigh(IIIIIIII)I",
    "LWorld;->blend(JID)D",
    "LWorld;->blend(JJIJDDLCell;JFI)J",
    "LWorld;->identity(I)I",
    "LWorld;->same(Ljava/lang/Object;)Ljava/lang/Object;",
    "LWorld;->chain(II)I",
    "LWorld;->disturb()V",
    "LCell;->access$000(LCell;)I",
    "LCell;->access$002(LCell;I)I",
    "LLazy#;->one()I",
    "Ljava/lang/Double;->doubleToRawLongBits(D)J",
];

const VIRTUAL_CALLEES: [&str; 11] = [
    "LCell;->area()I",
    "LCell;->getOther()I",
    "LDerived;->getOther()I",
    "LCell;->getWide()J",
    "LCell;->setNumber(I)V",
    "LCell;->kind()I",
    "LCell;->seven()I",
    "LCell;->nothing()V",
    "LCell;->locked()I",
    "LCell;->disturb()V",
    "Ljava/lang/String;->length()I",
];

impl Builder<'_> {
    /// The `move-result` of the call just emitted.
    pub(super) fn take_result(&mut self, kind: Kind) -> Option<Var> {
        self.compute(kind, Opcode(Opcode::MOVE_RESULT.0 + kind.form()), &[], 0)
    }

    /// Calls a method with any arguments. The receiver of a direct call is `this`.
    pub(super) fn call(&mut self, op: Opcode, signature: &str) -> Option<()> {
        let (kinds, result) = kinds_of(signature, op == Opcode::INVOKE_STATIC);
        let mut arguments = Vec::from_iter(self.this.filter(|_| op == Opcode::INVOKE_DIRECT));
        for &kind in &kinds[arguments.len()..] {
            arguments.push(self.read(kind)?);
        }
        self.emit_call(op, self.ids.method(signature), &arguments)?;
        if let Some(kind) = result.filter(|_| self.random.percent(80)) {
            self.take_result(kind)?;
        }
        Some(())
    }

    pub(super) fn any_call(&mut self) -> Option<()> {
        let (op, signature) = match self.random.below(12) {
            _ if self.dares() => (Opcode::INVOKE_STATIC, "LWorld;->failOnMultipleOfFour(I)I"),
            0 => (Opcode::INVOKE_INTERFACE, "LShape;->area()I"),
            1..5 => (Opcode::INVOKE_VIRTUAL, self.random.pick(&VIRTUAL_CALLEES)),
            _ => (Opcode::INVOKE_STATIC, self.random.pick(&STATIC_CALLEES)),
        };
        self.call(op, &signature.replace('#', &self.case.to_string()))
    }

    pub(super) fn helper_call(&mut self) -> Option<()> {
        let helper = self.helper?;
        self.call(
            if helper.is_static {
                Opcode::INVOKE_STATIC
            } else {
                Opcode::INVOKE_DIRECT
            },
            &helper.signature,
        )
    }

    /// A chain of `append` calls, which goes on with their results or their receivers.
    pub(super) fn concatenation(&mut self) -> Option<()> {
        let class = self
            .random
            .pick(&["Ljava/lang/StringBuilder;", "Ljava/lang/StringBuffer;"]);
        let mut buffer = self.temporary(Kind::Object)?;
        self.emit(Opcode::NEW_INSTANCE, &[buffer], self.ids.ty(class));
        self.emit_call(
            Opcode::INVOKE_DIRECT,
            self.ids.method(&format!("{class}-><init>()V")),
            &[buffer],
        )?;
        for _ in 0..self.random.between(1, 4) {
            let kind = self.random.pick(&[Kind::Int, Kind::Long, Kind::Text]);
            let part = self.read(kind)?;
            let append = self
                .ids
                .method(&format!("{class}->append({}){class}", kind.descriptor()));
            self.emit_call(Opcode::INVOKE_VIRTUAL, append, &[buffer, part])?;
            if self.random.percent(80) {
                buffer = if self.random.percent(50) {
                    self.temporary(Kind::Object).unwrap_or(buffer)
                } else {
                    buffer
                };
                self.emit(Opcode::MOVE_RESULT_OBJECT, &[buffer], 0);
            }
        }
        // The text is not kept: appending it to itself in a loop would fill the memory.
        self.observe(buffer);
        Some(())
    }
}
