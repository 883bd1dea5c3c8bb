//! Repairs what keeps a text from assembling, and leaves all else of it as it is.
//!
//! The work goes in *stages*. Each reads the text that the one before has left, and few texts need more than one.
//!
//! 1. Names and numbers: temporaries get registers, and constants wider forms (`names`).
//! 2. Copies that an earlier repair has made follow new writes to their originals (`copies`).
//! 3. Registers: either the highest locals move into free ones, so that the parameters come back into reach (`shrink`),
//!    or each instruction takes a form that reaches further, or has its operands moved through low registers (`plan`).
//! 4. Branches get forms that reach their targets (`branches`).
//!
//! Three cases are easy to miss. A number that could be the old spelling of a `/high16` constant is an error, and gets
//! no wider form. An `instance-of` stays next to its branch, since the verifier narrows the type only then, so the jump
//! may pass through a `:dexalloc_N` label. And when the frame grows, parameters that had `v` names get `p` names.

mod branches;
mod changes;
mod code;
mod copies;
mod edit;
mod flow;
mod forms;
mod mirrors;
mod names;
mod objects;
mod plan;
mod planner;
mod registers;
mod scratch;
mod shrink;
mod validate;

use crate::diagnose::diagnose;

use crate::fault::{BYTE_ORDER_MARK, Locator, Problem};
use crate::{App, Fault, MethodText, Placement, Program, members, method_text};
use code::Code;
use dexalloc_checker::{Checker, FaultKind};
use dexalloc_linking::Symbols;
use edit::Editor;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// A text that still changes after this many stages is refused, since two stages must be undoing each other.
const MAX_STAGES: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    /// Without it, the text is judged by its own classes.
    pub app: Option<&'a App>,
    /// Whether to raise `.locals` until every `v` name is a local.
    pub grow: bool,
    /// Whether each value must stay in the register that the text names, so that `.locals` never falls.
    pub keep_registers: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Outcome {
    /// The new text, if there is no error and something was repaired.
    pub text: Option<Vec<u8>>,
    pub methods: Vec<RepairedMethod>,
    pub errors: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepairedMethod {
    /// As in `La/B;->c(I)V`, with control characters escaped.
    pub name: String,
    /// The place, in the text as written, of the first instruction that changes or does not assemble.
    pub line: u32,
    pub column: u32,
    /// The instructions that were changed or added.
    pub instructions: usize,
    /// By how many registers the frame grew; negative if it shrank.
    pub growth: i64,
}

/// One pass over a text.
struct Stage<'a> {
    settings: Settings<'a>,
    text: &'a [u8],
    program: &'a Program,
    symbols: Symbols<'a>,
    checker: Checker,
    editor: Editor<'a>,
    /// For each method that changes: its number, the position of the first instruction concerned, and how many change.
    changed: Vec<(usize, usize, usize)>,
    /// For each method that the checker is to compare, where its instructions have gone.
    hints: Vec<(usize, Vec<u32>)>,
    errors: Vec<Problem>,
    warnings: Vec<Problem>,
}

/// Verifies all methods, since a patch can also break one in a way that still assembles, and repairs those that need it.
pub fn repair(written: &[u8], settings: Settings<'_>) -> Outcome {
    let first = match Program::parse(written) {
        Ok(program) => program,
        Err(fault) => {
            return Outcome {
                errors: vec![fault],
                ..Outcome::default()
            };
        }
    };
    let (mut text, mut later, mut outcome) = (Cow::Borrowed(written), None, Outcome::default());
    let mut changed: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
    for round in 0..=MAX_STAGES {
        let mut stage = Stage::new(settings, &text, later.as_ref().unwrap_or(&first));
        stage.run();
        let mut locator = Locator::new(&text);
        // Until a stage adds lines, its findings have the lines of the text as written.
        if round == 0 || line_count(&text) == line_count(written) {
            outcome.warnings = locator.faults(&stage.warnings);
        }
        for &(number, position, count) in &stage.changed {
            changed.entry(number).or_insert((position, 0)).1 += count;
        }
        match stage.finish(round == MAX_STAGES) {
            Ok(Some((new_text, program))) => (text, later) = (Cow::Owned(new_text), Some(program)),
            Ok(None) => break,
            Err(problems) => {
                outcome.errors = locator.faults(&problems);
                return outcome;
            }
        }
    }
    if let Some(last) = later {
        let (symbols, mut locator) = (first.symbols(), Locator::new(written));
        for (number, (position, instructions)) in changed {
            let method = &first.methods[number];
            let insns = &method.layout.insns;
            let (line, column) =
                locator.locate(insns[position.min(insns.len() - 1)].mnemonic.start);
            outcome.methods.push(RepairedMethod {
                name: method_text(&symbols, method.index).unwrap_or_default(),
                line,
                column,
                instructions,
                growth: i64::from(last.methods[number].body.registers)
                    - i64::from(method.body.registers),
            });
        }
        outcome.text = Some(text.into_owned());
    } else if written.starts_with(BYTE_ORDER_MARK) {
        let problem = Problem::new(
            0,
            "the assembler refuses a byte-order mark, so it is removed",
            "save files as UTF-8 without one",
        );
        outcome.text = Some(written[BYTE_ORDER_MARK.len()..].to_vec());
        outcome.warnings.push(Locator::new(written).fault(&problem));
    }
    outcome
}

fn line_count(text: &[u8]) -> usize {
    text.split(|&byte| byte == b'\n').count()
}

impl<'a> Stage<'a> {
    fn new(settings: Settings<'a>, text: &'a [u8], program: &'a Program) -> Self {
        Stage {
            settings,
            text,
            program,
            symbols: settings
                .app
                .map_or_else(|| program.symbols(), |app| program.symbols_in(&app.classes)),
            checker: Checker::default(),
            editor: Editor::new(text),
            changed: Vec::new(),
            hints: Vec::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn run(&mut self) {
        let program = self.program;
        self.errors.extend_from_slice(&program.refusals);
        self.errors.extend_from_slice(&program.flaws);
        // Names come first in all methods, since that adds no line, and so leaves each error at its place.
        let mut settled = Vec::new();
        for (number, method) in program.methods.iter().enumerate() {
            let mut locals = method.body.locals();
            if self.settings.grow {
                locals = names::grown_locals(self.text, method);
            }
            if method.has_temporaries() && locals == method.body.locals() {
                self.check_with_temporaries(method);
            }
            match names::settle(self.text, &self.symbols, method, locals, &mut self.editor) {
                Some((position, count)) => self.changed.push((number, position, count)),
                None => settled.push((number, method)),
            }
        }
        // After an error there is no further stage, so the other methods are judged now.
        if self.changed.is_empty() || !self.errors.is_empty() {
            for (number, method) in settled {
                if let Err(problem) = self.repair_method(number, method) {
                    self.errors.push(*problem);
                }
            }
        }
    }

    /// Finds the errors of a method while its temporaries still have the names that the user knows.
    fn check_with_temporaries(&mut self, written: &MethodText) {
        let (symbols, errors) = (&self.symbols, self.errors.len());
        if let Some(app) = self.settings.app {
            members::check(app, symbols, written, &mut self.errors, &mut Vec::new());
        }
        if self.errors.len() > errors {
            return;
        }
        let placement = Placement::of(symbols, written);
        let problem = match self
            .checker
            .verify(&written.method(symbols), &placement.apply().0)
        {
            Ok(_) => members::wrong_receiver(symbols, written, self.checker.receivers()),
            Err(fault) if fault.kind == FaultKind::WorkLimit => None,
            Err(fault) if branches::is_idle_loop(written, &fault) => None,
            Err(fault) => Some(placement.explain(self.text, &fault)),
        };
        self.errors.extend(problem.map(|problem| *problem));
    }

    /// Makes the changes of the first stage that has any for this method.
    fn repair_method(
        &mut self,
        number: usize,
        written: &'a MethodText,
    ) -> Result<(), Box<Problem>> {
        let (text, symbols) = (self.text, &self.symbols);
        let (checker, editor) = (&mut self.checker, &mut self.editor);
        let method = written.method(symbols);
        let errors = self.errors.len();
        if let Some(app) = self.settings.app {
            members::check(app, symbols, written, &mut self.errors, &mut self.warnings);
        }
        if self.errors.len() > errors {
            return Ok(());
        }
        let refused = first_refused(written);
        let verified = match checker.verify(&method, &written.body) {
            Ok(verified) => verified,
            Err(fault) if fault.kind == FaultKind::WorkLimit && refused.is_none() => return Ok(()),
            Err(fault) => {
                // A jump to itself is invalid only in its short form.
                let is_idle_loop = branches::is_idle_loop(written, &fault);
                let repaired = is_idle_loop.then(|| branches::repair(text, written, false, editor));
                let (position, count) = repaired
                    .flatten()
                    .ok_or_else(|| diagnose(text, symbols, written, &fault))?;
                self.changed.push((number, position, count));
                return Ok(());
            }
        };
        if let Some(problem) = members::wrong_receiver(symbols, written, checker.receivers()) {
            return Err(problem);
        }
        self.warnings
            .extend(names::overwritten_parameter(text, written));
        let change = if let Some(change) =
            copies::refresh(text, method, written, verified.token, editor)
        {
            change
        } else if let Some(change) = branches::repair(text, written, refused.is_some(), editor) {
            change
        } else if let Some(position) = refused {
            let (code, plan) = plan::plan(checker, verified.token, method, written)?;
            let shrunk = (!self.settings.keep_registers)
                .then(|| shrink::plan(&Code::new(method, written, verified.token, 0)));
            let (stands_for, lines) = match shrunk.flatten() {
                Some(shrunk) if shrunk.lines() < plan.lines() => {
                    (shrunk.apply(text, written, editor), shrunk.lines())
                }
                _ => (editor.apply(&code, &plan), plan.lines()),
            };
            self.hints.push((number, stands_for));
            (position, lines)
        } else {
            return Ok(());
        };
        self.changed.push((number, change.0, change.1));
        Ok(())
    }

    /// The new text and what it parses to, once the checker has accepted it; `None` if nothing has changed.
    fn finish(mut self, is_last: bool) -> Result<Option<(Vec<u8>, Program)>, Vec<Problem>> {
        if !self.errors.is_empty() {
            self.errors.sort_by_key(|problem| problem.offset);
            return Err(self.errors);
        }
        if self.changed.is_empty() {
            return Ok(None);
        }
        // Ids are numbered by first mention, which a repair does not change, so both sides share the tables.
        let (text, written) = (self.editor.finish(), self.program);
        let is_alike = |new: &Program| {
            new.ids == written.ids && new.methods.len() == written.methods.len() && !is_last
        };
        let Some(mut repaired) = Program::parse(&text).ok().filter(is_alike) else {
            return Err(vec![*Problem::new(
                0,
                "the repaired text would not assemble",
                validate::REPORT_IT,
            )]);
        };
        let objection = |(number, stands_for): &(usize, Vec<u32>)| {
            let (written, repaired) = (&written.methods[*number], &mut repaired.methods[*number]);
            let method = written.method(&self.symbols);
            let verdict =
                validate::validate(&mut self.checker, &method, written, repaired, stands_for);
            verdict.err().map(|problem| *problem)
        };
        let objections: Vec<Problem> = self.hints.iter().filter_map(objection).collect();
        if objections.is_empty() {
            Ok(Some((text, repaired)))
        } else {
            Err(objections)
        }
    }
}

/// The position of the first instruction that the assembler refuses.
fn first_refused(method: &MethodText) -> Option<usize> {
    let body = &method.body;
    (0..body.insns.len())
        .find(|&at| !forms::assembles(method, at, body.registers_of(&body.insns[at])))
}
