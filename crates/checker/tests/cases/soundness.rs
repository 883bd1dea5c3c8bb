//! Random edits of random methods: whatever the checker accepts must run as the original does.

use crate::with_method;
use dexalloc_checker::{Checker, DeviceRules, Lines, Rewrite};
use dexalloc_dex::{Body, Case, Catch, Insn, NO_INDEX, Opcode, Span, Try};
use dexalloc_linking::Method;

/// All are parameters, so that each is an int on every path.
const REGISTERS: u32 = 3;
const METHODS: usize = 4000;
const EDITS_PER_METHOD: usize = 25;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Field 0 is a static int of the method's own class, and method 0 a call that changes it.
    fn insn(&mut self, body: &mut Body, length: usize) -> Insn {
        use Opcode as O;
        let regs = [(); 3].map(|()| self.below(REGISTERS as usize) as u32);
        let (literal, target) = (self.pick(&[-1, 0, 0, 1, 2]), self.below(length) as i64);
        match self.below(12) {
            0 => Insn::new(O::CONST_4, regs, literal),
            1 | 2 => Insn::new(O::MOVE, regs, 0),
            3 => Insn::new(
                self.pick(&[O::ADD_INT_LIT8, O::MUL_INT_LIT8, O::DIV_INT_LIT8]),
                regs,
                literal,
            ),
            4 => Insn::new(self.pick(&[O::ADD_INT, O::SUB_INT, O::DIV_INT]), regs, 0),
            5..=7 => Insn::new(Opcode(O::IF_EQ.0 + self.below(12) as u8), regs, target),
            8 => Insn::new(self.pick(&[O::GOTO_32, O::RETURN]), regs, target),
            9 => {
                let cases = [0, 1, 3].map(|key| Case {
                    key,
                    target: self.below(length) as u32,
                });
                Insn {
                    list: Span::append(&mut body.cases, cases),
                    ..Insn::new(O::SPARSE_SWITCH, regs, 0)
                }
            }
            _ => Insn::new(
                self.pick(&[O::SGET, O::SGET, O::SPUT, O::INVOKE_STATIC]),
                regs,
                0,
            ),
        }
    }

    fn body(&mut self) -> Body {
        let (mut body, length) = (
            Body {
                registers: REGISTERS,
                ins: REGISTERS,
                ..Body::default()
            },
            3 + self.below(10),
        );
        for _ in 1..length {
            let insn = self.insn(&mut body, length);
            body.insns.push(insn);
        }
        body.insns.push(Insn::new(Opcode::RETURN, [0; 3], 0));
        if self.below(3) == 0 {
            let catches = Span::append(
                &mut body.catches,
                [Catch {
                    ty: Catch::ALL,
                    target: self.below(length) as u32,
                }],
            );
            body.tries.push(Try {
                start: self.below(length) as u32,
                end: length as u32,
                catches,
            });
        }
        body
    }

    fn edit(&mut self, body: &mut Body) {
        let length = body.insns.len();
        let (at, other) = (self.below(length - 1), self.insn(body, length));
        match self.below(5) {
            0 => body.insns[at] = Insn::new(Opcode::NOP, [0; 3], 0),
            1 => body.insns[at].regs[self.below(2)] = other.regs[0],
            2 if body.insns[at].op.is_if() => {
                body.insns[at] = Insn::new(Opcode::GOTO_32, [0; 3], body.insns[at].imm)
            }
            3 => body.insns.swap(at, self.below(length - 1)),
            _ => body.insns[at] = other,
        }
    }
}

#[derive(Debug, PartialEq)]
enum Event {
    Stores(i32),
    Calls,
    Returns(i32),
    Throws,
}

/// What a method does in its first `steps` instructions.
fn run(body: &Body, mut registers: [i32; REGISTERS as usize], steps: usize) -> Vec<Event> {
    let (mut events, mut field, mut position) = (Vec::new(), 1, 0);
    for _ in 0..steps {
        let insn = &body.insns[position];
        let ([a, b, c], literal) = (
            insn.regs.map(|register| registers[register as usize]),
            insn.imm as i32,
        );
        let (mut result, mut next) = (Some(a), position + 1);
        match insn.op {
            Opcode::NOP => {}
            Opcode::CONST_4 => result = Some(literal),
            Opcode::MOVE => result = Some(b),
            Opcode::ADD_INT_LIT8 => result = Some(b.wrapping_add(literal)),
            Opcode::MUL_INT_LIT8 => result = Some(b.wrapping_mul(literal)),
            Opcode::DIV_INT_LIT8 => result = (literal != 0).then(|| b.wrapping_div(literal)),
            Opcode::ADD_INT => result = Some(b.wrapping_add(c)),
            Opcode::SUB_INT => result = Some(b.wrapping_sub(c)),
            Opcode::DIV_INT => result = (c != 0).then(|| b.wrapping_div(c)),
            Opcode::SGET => result = Some(field),
            Opcode::SPUT => {
                field = a;
                events.push(Event::Stores(a));
            }
            Opcode::INVOKE_STATIC => {
                field = field.wrapping_add(1);
                result = result.filter(|_| field % 3 != 0);
                events.push(Event::Calls);
            }
            Opcode::GOTO_32 => next = insn.target(),
            Opcode::SPARSE_SWITCH => {
                next = body
                    .cases_of(insn)
                    .iter()
                    .find(|case| case.key == a)
                    .map_or(next, |case| case.target as usize);
            }
            Opcode::RETURN => {
                events.push(Event::Returns(a));
                break;
            }
            op => {
                let b = if op >= Opcode::IF_EQZ { 0 } else { b };
                if [a == b, a != b, a < b, a >= b, a > b, a <= b]
                    [usize::from(op.0 - Opcode::IF_EQ.0) % 6]
                {
                    next = insn.target();
                }
            }
        }
        match (result, body.handlers_at(position)) {
            (Some(result), _) => (registers[insn.regs[0] as usize], position) = (result, next),
            (None, [catch]) => position = catch.target as usize,
            (None, _) => {
                events.push(Event::Throws);
                break;
            }
        }
    }
    events
}

/// Tells how many edits were accepted.
fn try_edits(method: &Method<'_>, checker: &mut Checker, random: &mut Random) -> usize {
    let original = random.body();
    checker
        .verify(method, &original)
        .expect("random methods verify");
    let mut accepted = 0;
    for _ in 0..EDITS_PER_METHOD {
        let (mut new, mut code_item) = (original.clone(), Vec::new());
        (0..=random.below(2)).for_each(|_| random.edit(&mut new));
        let kept = |(at, insn): (u32, &Insn)| {
            if insn.op == new.insns[at as usize].op {
                at
            } else {
                NO_INDEX
            }
        };
        let stands_for: Vec<u32> = (0..).zip(&original.insns).map(kept).collect();
        // An `if` that leads to itself cannot be encoded.
        if new.encode(&mut code_item).is_err() {
            continue;
        }
        let rewrite = Rewrite {
            original: &original,
            code_item: &code_item,
            lines: Lines::Ignore,
            stands_for: &stands_for,
            token: None,
            min_sdk: 21,
            device_rules: DeviceRules::Off,
        };
        if checker.check(method, &rewrite).is_err() {
            continue;
        }
        accepted += 1;
        for _ in 0..8 {
            let inputs = [(); 3].map(|()| random.pick(&[i32::MIN, -1, 0, 0, 1, 2, 3, i32::MAX]));
            for (a, b) in [(&original, &new), (&new, &original)] {
                let short = run(a, inputs, 40);
                let agrees = |steps| run(b, inputs, steps).starts_with(&short);
                assert!(agrees(40) || agrees(2000), "{inputs:?}\n{original}\n{new}");
            }
        }
    }
    accepted
}

#[test]
fn accepted_edits_change_no_behaviour() {
    let symbols = ".registers 3  sget p0, LA;->s:I  invoke-static {}, LX;->g()V  return p0";
    with_method("static f(III)I", symbols, |method, body| {
        let mut symbols = method.symbols.clone();
        let own = symbols.methods.len() as u32;
        symbols.methods.push(*method.id());
        symbols.methods.swap(0, body.insns[1].index() as usize);
        symbols.fields.swap(0, body.insns[0].index() as usize);
        let method = Method {
            symbols: &symbols,
            index: own,
            ..*method
        };
        let (mut checker, mut random) = (Checker::default(), Random(1));
        let accepted: usize = (0..METHODS)
            .map(|_| try_edits(&method, &mut checker, &mut random))
            .sum();
        let edits = METHODS * EDITS_PER_METHOD;
        assert!(
            (edits / 10..edits * 9 / 10).contains(&accepted),
            "{accepted} of {edits} edits were accepted"
        );
    });
}
