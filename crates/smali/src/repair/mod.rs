//! Repairs registers that are out of an instruction's reach, and leaves all else of the text as it is.
//!
//! An instruction takes a form that reaches further if there is one. Otherwise its operands pass through low registers,
//! with moves around it. The frame grows only when no register is left for that.

mod code;
mod diagnose;
mod edit;
mod flow;
mod forms;
mod mirrors;
mod plan;
mod planner;
mod registers;
mod scratch;
mod validate;

use crate::fault::{Locator, Problem};
use crate::{Fault, MethodText, Program, method_text};
use dexalloc_checker::{Checker, FaultKind};
use edit::Editor;

/// A text in which at least one method was repaired.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repair {
    pub text: Vec<u8>,
    pub methods: Vec<RepairedMethod>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepairedMethod {
    /// As in `La/B;->c(I)V`, with control characters escaped.
    pub name: String,
    /// The place, in the text as written, of the first instruction that does not assemble.
    pub line: u32,
    pub column: u32,
    /// The instructions that were changed or added.
    pub instructions: usize,
    /// By how many registers the frame grew.
    pub growth: u32,
}

/// Repairs the methods that the assembler would refuse for their registers. `None` means that there are none.
///
/// All methods are verified, since a patch can also break one in a way that still assembles.
pub fn repair(text: &[u8]) -> Result<Option<Repair>, Vec<Fault>> {
    let program = Program::parse(text).map_err(|fault| vec![fault])?;
    let symbols = program.symbols();
    let (mut checker, mut editor, mut locator) =
        (Checker::default(), Editor::new(text), Locator::new(text));
    let (mut methods, mut hints, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (number, written) in program.methods.iter().enumerate() {
        let method = written.method(&symbols);
        let planned = match (
            checker.verify(&method, &written.body),
            first_refused(written),
        ) {
            (Ok(_), None) => continue,
            (Err(fault), None) if fault.kind == FaultKind::WorkLimit => continue,
            (Err(fault), _) => Err(diagnose::diagnose(text, written, &fault)),
            (Ok(verified), Some(position)) => {
                plan::plan(&mut checker, verified.token, method, written)
                    .map(|planned| (position, planned))
            }
        };
        match planned {
            Ok((position, (code, plan))) => {
                hints.push((number, editor.apply(&code, &plan)));
                let (line, column) = locator.locate(written.layout.insns[position].mnemonic.start);
                let name = method_text(&symbols, written.index).unwrap_or_default();
                methods.push(RepairedMethod {
                    name,
                    line,
                    column,
                    instructions: plan.lines(),
                    growth: code.growth,
                });
            }
            Err(problem) => faults.push(locator.fault(&problem)),
        }
    }
    if faults.is_empty() && !methods.is_empty() {
        let text = editor.finish();
        faults = objections(&mut checker, &program, &text, &hints)
            .iter()
            .map(|problem| locator.fault(problem))
            .collect();
        if faults.is_empty() {
            return Ok(Some(Repair { text, methods }));
        }
    }
    if faults.is_empty() {
        Ok(None)
    } else {
        Err(faults)
    }
}

/// The position of the first instruction that the assembler refuses.
fn first_refused(method: &MethodText) -> Option<usize> {
    let body = &method.body;
    body.insns.iter().enumerate().position(|(position, insn)| {
        let registers = if insn.op.has_arguments() {
            body.args_of(insn)
        } else {
            &insn.regs[..insn.op.info().operands.len()]
        };
        !forms::assembles(method, position, registers)
    })
}

/// What is wrong with the repaired text. `hints` names the repaired methods, each with where its instructions went.
fn objections(
    checker: &mut Checker,
    written: &Program,
    text: &[u8],
    hints: &[(usize, Vec<u32>)],
) -> Vec<Problem> {
    // Ids are numbered by first mention, which a repair does not change, so both sides share the tables.
    let is_alike = |repaired: &Program| {
        repaired.ids == written.ids
            && repaired.methods.len() == written.methods.len()
            && repaired
                .methods
                .iter()
                .all(|method| first_refused(method).is_none())
    };
    let Some(mut repaired) = Program::parse(text).ok().filter(is_alike) else {
        return vec![*Problem::new(
            0,
            "the repaired text would not assemble",
            validate::REPORT_IT,
        )];
    };
    let symbols = written.symbols();
    let objection = |(number, stands_for): &(usize, Vec<u32>)| {
        let (written, repaired) = (&written.methods[*number], &mut repaired.methods[*number]);
        validate::validate(
            checker,
            &written.method(&symbols),
            written,
            repaired,
            stands_for,
        )
        .err()
        .map(|problem| *problem)
    };
    hints.iter().filter_map(objection).collect()
}
