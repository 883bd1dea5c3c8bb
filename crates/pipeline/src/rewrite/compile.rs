//! The stage *compile*. A method of the input goes in; its [`Outcome`] comes out, which nothing has checked yet.
//!
//! The method is decoded, verified, edited and handed to the compiler. Its candidate is [weighed](super::weigh) and
//! [named](super::name) at once, while the worker still has the decoded bodies.

use super::context::DexContext;
use super::name::name;
use super::original::Original;
use super::outcome::{Addresses, DebugItem, NewMethod, Origin, Outcome, WhyKept, contained};
use super::weigh;
use crate::plan::Demand;
use dexalloc_checker::{Checker, Token};
use dexalloc_compile::{Candidate, Compiler, NoCandidate, Observer, Route, Step, tax};
use dexalloc_dex::MethodItem;
use dexalloc_edit::check_edit;
use dexalloc_emit::lines::NewCode;
use dexalloc_ir::Unable;
use dexalloc_layout::DeflateModel;
use dexalloc_relabel::Relabeller;

/// One thread's memory.
#[derive(Default)]
pub(super) struct Worker {
    pub(super) original: Original,
    checker: Checker,
    compiler: Compiler,
    encoder: Encoder,
}

/// What turns a candidate into bytes.
#[derive(Default)]
struct Encoder {
    bytes: Vec<u8>,
    deflate: DeflateModel,
    relabeller: Relabeller,
}

type Attempt = Result<Box<NewMethod>, WhyKept>;

impl Worker {
    pub(super) fn run(&mut self, context: &DexContext<'_>, item: &MethodItem) -> Outcome {
        let attempt = |worker: &mut Worker| {
            if !context.selection.chooses(context.dex, item.index) {
                return Err(WhyKept::Excluded);
            }
            if context.reachability_sensitive[item.class_def as usize] {
                return Err(match context.plan.shortfall {
                    Some(_) => WhyKept::skipped(WhyKept::ReachabilitySensitive),
                    None => WhyKept::ReachabilitySensitive,
                });
            }
            let observer = &mut context.stopwatch.started();
            let token = worker.load(context, item, observer)?;
            let old_debug = worker.original.debug.clone();
            let new = worker.rewrite(context, item, token, observer);
            let why_not_compiled = match new.as_deref() {
                Ok(NewMethod {
                    origin: Origin::Renamed(why),
                    ..
                })
                | Err(why) => Some(why),
                Ok(_) => None,
            };
            let tax_kept_for_lines = match why_not_compiled {
                Some(WhyKept::DebugItemCostsMore | WhyKept::DeflatesWorse) => {
                    tax(&worker.original.body)
                }
                _ => 0,
            };
            Ok(Outcome {
                old_debug,
                new,
                tax_kept_for_lines,
                has_locals: context.kept_locals(&worker.original.lines).is_some(),
            })
        };
        contained(self, attempt).unwrap_or_else(Outcome::from)
    }

    /// Decodes and verifies a method, and reads its lines. The result spares a later check that verification.
    pub(super) fn load(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        observer: &mut dyn Observer,
    ) -> Result<Token, WhyKept> {
        self.original.decode(context, item)?;
        observer.finished(Step::Decode);
        let verified = self
            .checker
            .verify_item(&context.method(item), &self.original.body);
        let token = verified.map_err(WhyKept::skipped)?.token;
        observer.finished(Step::Verify);
        self.original.read_lines(context, item)?;
        observer.finished(Step::Decode);
        Ok(token)
    }

    fn rewrite(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        token: Token,
        observer: &mut dyn Observer,
    ) -> Attempt {
        let mut demand = context.plan.demand;
        if let Some(unedited) = self.original.edit(context, item)? {
            let (method, min_sdk) = (context.method(item), context.settings.min_sdk);
            let (unedited, edited) = ((&unedited, token), &self.original.body);
            let has_draft = context.edits.is_some_and(|edits| edits.has_draft(item));
            check_edit(
                &mut self.checker,
                &method,
                unedited,
                edited,
                min_sdk,
                has_draft,
            )
            .map_err(|fault| WhyKept::skipped(format!("after the edit, {fault}")))?;
            demand = Demand::Compiled;
        }
        if demand == Demand::Nothing {
            return Err(WhyKept::NothingAsked);
        }
        if context.plan.anchors_lines {
            self.original.find_anchors();
        }
        let why = match self.compile(context, item, demand, observer) {
            Err(why) if !why.is_failure() => why,
            result => return result,
        };
        let mut code: Box<[u8]> = context.dex.code(item).into();
        let Original {
            body, lines, debug, ..
        } = &self.original;
        let has_changed = name(
            &mut self.encoder.relabeller,
            context,
            item,
            lines,
            body,
            &mut code,
        );
        observer.finished(Step::Names);
        if !has_changed {
            return Err(why);
        }
        Ok(Box::new(NewMethod {
            code,
            debug: debug.clone(),
            addresses: None,
            units: item.units,
            demand,
            origin: Origin::Renamed(why),
        }))
    }

    fn compile(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        demand: Demand,
        observer: &mut dyn Observer,
    ) -> Attempt {
        let Worker {
            original,
            compiler,
            encoder,
            ..
        } = self;
        let goal = weigh::goal(context, item, original, demand);
        if let Some(goal) = goal {
            weigh::prospects(context, item, &original.body, goal)?;
        }

        // A whole-program run compiles with and without the changes that cross calls, so that it never does worse.
        // What a call does depends on its class, so methods that share their code would no longer agree on it.
        let mut rival = None;
        if let (Some(links), false) = (&context.links, item.shares_code) {
            let source = original.source(context, item, goal);
            let route = Route::AcrossCalls(links);
            if let Ok(candidate) = compiler.compile(source, &context.settings, route, observer) {
                rival = encoder
                    .finish(context, item, original, demand, candidate, observer)
                    .ok();
            }
        }
        let source = original.source(context, item, goal);
        let plain = match compiler.compile(source, &context.settings, Route::Plain, observer) {
            Ok(plain) => plain,
            Err(NoCandidate::Unable(Unable::Finaliser)) if goal.is_some() => {
                return Err(WhyKept::LosesObject);
            }
            Err(why) => return Err(WhyKept::skipped(why)),
        };
        let Some(mut crossed) = rival else {
            return encoder.finish(context, item, original, demand, plain, observer);
        };
        if let Origin::Compiled {
            crossing: Some(crossing),
            saved,
            ..
        } = &mut crossed.origin
        {
            *saved = crossing.savings(plain.code, item.units, crossed.units);
        }
        if demand == Demand::Compiled || crossed.units < plain.code.body.units {
            return Ok(crossed);
        }
        match encoder.finish(context, item, original, demand, plain, observer) {
            Err(why) if !why.is_failure() => Ok(crossed),
            result => result,
        }
    }
}

impl Encoder {
    /// Encodes a candidate with its lines, weighs it, and names its registers.
    fn finish(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        original: &mut Original,
        demand: Demand,
        Candidate { code, crossing }: Candidate<'_>,
        observer: &mut dyn Observer,
    ) -> Attempt {
        if demand == Demand::Smaller {
            weigh::length(&original.body, &code.body)?;
        }
        self.bytes.clear();
        (code.body.encode(&mut self.bytes))
            .map_err(|error| WhyKept::Rejected(error.to_string()))?;
        // Placing gives a free method its line table, once the lengths of its overloads are known.
        let (debug, addresses) = if context.frees(item) {
            let origins = code.origins.iter().copied();
            (
                DebugItem::Keep,
                Some(Addresses::of(&code.body, origins, &original.lines)),
            )
        } else {
            let locals = context
                .kept_locals(&original.lines)
                .map(|_| &code.locals[..]);
            let new = NewCode {
                body: &code.body,
                origins: &code.origins,
                locals,
            };
            (original.debug_item_for(context, item, new), None)
        };
        let mut new = Box::new(NewMethod {
            code: self.bytes[..].into(),
            debug,
            addresses,
            units: code.body.units,
            demand,
            origin: Origin::Compiled {
                stands_for: code.stands_for[..].into(),
                unnamed: self.bytes[..].into(),
                crossing: crossing.cloned().map(Box::new),
                saved: code.saved,
            },
        });
        if demand == Demand::Smaller {
            weigh::method(&mut self.deflate, context, item, original, &new)?;
        }
        observer.finished(Step::Encode);
        name(
            &mut self.relabeller,
            context,
            item,
            &original.lines,
            &code.body,
            &mut new.code,
        );
        observer.finished(Step::Names);
        Ok(new)
    }
}
