//! Gives new registers to a method that has temporaries or does not fit its instructions, and has the checker compare
//! the result with the text.
//!
//! A line of nothing but moves and constants is sure to stay only in a method that names a local or a parameter.
//! `.prologue`, `.epilogue` and a method's `.source` are dropped.

use crate::REPORT_IT;
use crate::method::{EncodedMethod, Worker, choose_valid_forms, debug_item, explain};
use crate::text::Context;
use dexalloc_checker::{DeviceRules, FaultKind, LineReader, Lines, Rewrite};
use dexalloc_compile::{Effort, Route, Settings, Source};
use dexalloc_dex::Body;
use dexalloc_emit::lines::{LineTable, NewCode};
use dexalloc_ir::Pass;
use dexalloc_linking::Symbols;
use dexalloc_smali::{MethodText, Placement, Problem};
use std::fmt::Display;

/// The passes that only choose registers. The computations stay as the text has them.
const PASSES: [Pass; 3] = [Pass::Copies, Pass::Constants, Pass::Recolour];

impl Worker {
    pub(crate) fn allocate(
        &mut self,
        context: Context<'_>,
        symbols: &Symbols<'_>,
        written: &MethodText,
    ) -> Result<EncodedMethod, Box<Problem>> {
        let (method, placement) = (written.method(symbols), Placement::of(symbols, written));
        let failure = |cause: &dyn Display, hint| {
            let cause = format!("the method cannot be given registers: {cause}");
            Problem::new(written.offset(), cause, hint)
        };
        let (mut body, mut debug) = placement.apply();
        choose_valid_forms(&mut body);
        body.assign_addresses();
        for (event, &position) in debug.events.iter_mut().zip(written.event_positions()) {
            event.pc = body.address(position as usize);
        }
        let verified = self.checker.verify(&method, &body);
        let token = verified
            .map_err(|fault| explain(&placement, context.text, &fault))?
            .token;

        let old_debug = debug_item(debug);
        let mut lines = LineTable::default();
        (lines.read(&body, old_debug.as_deref(), false))
            .ok_or_else(|| failure(&"it has too many debug directives", "remove some"))?;
        let min_sdk = context.min_sdk.unwrap_or(1);
        let settings = Settings {
            min_sdk,
            effort: Effort::Default,
            enabled: std::array::from_fn(|pass| PASSES.contains(&Pass::ALL[pass])),
            reserved: 0,
            debuggable: lines.locals().is_some(),
        };
        let source = Source {
            method,
            body: &body,
            lines: lines.merge_keys(),
            locals: lines.locals(),
            anchors: &anchors(&body, &lines),
            goal: None,
        };
        let compiled = self
            .compiler
            .compile(source, &settings, Route::Plain, &mut ());
        let compiled = compiled
            .map_err(|why| failure(&why, "split or simplify the method"))?
            .code;
        let mut code = Vec::new();
        (compiled.body.encode(&mut code)).map_err(|error| failure(&error, "split the method"))?;

        let new = NewCode {
            body: &compiled.body,
            origins: &compiled.origins,
            locals: lines.locals().map(|_| &compiled.locals[..]),
        };
        let mut new_debug = Vec::new();
        let has_changed = lines.write(
            &body,
            new,
            method.proto().parameters.len as usize,
            &mut new_debug,
        );
        let debug = if has_changed {
            Some(new_debug)
        } else {
            old_debug.clone()
        };

        let mut reader = LineReader::default();
        let checked = reader
            .read(&body, old_debug.as_deref())
            .and_then(|original| {
                let rewrite = Rewrite {
                    original: &body,
                    token: Some(token),
                    code_item: &code,
                    lines: match old_debug {
                        Some(_) => Lines::Same {
                            original,
                            debug_item: debug.as_deref(),
                        },
                        // The checker would take addresses for lines, and a text has no addresses.
                        None => Lines::Ignore,
                    },
                    stands_for: &compiled.stands_for,
                    min_sdk,
                    device_rules: if settings.debuggable {
                        DeviceRules::Debuggable
                    } else {
                        DeviceRules::Release
                    },
                };
                self.checker.check(&method, &rewrite)
            });
        match checked {
            Ok(()) => Ok(EncodedMethod { code, debug }),
            Err(fault) if fault.kind == FaultKind::WorkLimit => {
                Err(failure(&fault, "split the method"))
            }
            Err(fault) => Err(failure(
                &format!("the checker refuses the result: {fault}"),
                REPORT_IT,
            )),
        }
    }
}

/// The positions at which a line would vanish if no `nop` stood for it, so that no breakpoint could be set there.
fn anchors(body: &Body, lines: &LineTable) -> Vec<u32> {
    let mut anchors = Vec::new();
    if lines.locals().is_some() {
        let mut is_start = vec![false; body.insns.len()];
        is_start[0] = true;
        lines.anchors(body, &is_start, &mut anchors);
    }
    anchors
}
