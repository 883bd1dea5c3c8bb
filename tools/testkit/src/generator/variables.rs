//! Typed variables and the registers that they occupy.
//!
//! A variable is readable only while it is assigned on every path and has one type, which keeps the code valid
//! without any analysis. Its register is used again, for any type, once its block ends.

use crate::Random;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Int,
    Float,
    Long,
    Double,
    Object,
    Cell,
    Derived,
    Shape,
    Text,
    Ints,
    Longs,
    Bytes,
    Objects,
}

const DESCRIPTORS: [(Kind, &str); 13] = [
    (Kind::Int, "I"),
    (Kind::Float, "F"),
    (Kind::Long, "J"),
    (Kind::Double, "D"),
    (Kind::Object, "Ljava/lang/Object;"),
    (Kind::Cell, "LCell;"),
    (Kind::Derived, "LDerived;"),
    (Kind::Shape, "LShape;"),
    (Kind::Text, "Ljava/lang/String;"),
    (Kind::Ints, "[I"),
    (Kind::Longs, "[J"),
    (Kind::Bytes, "[B"),
    (Kind::Objects, "[Ljava/lang/Object;"),
];

impl Kind {
    /// Numbers more often than references.
    pub(super) fn any(random: &mut Random) -> Kind {
        let common = [Kind::Int, Kind::Int, Kind::Int, Kind::Long, Kind::Cell];
        if random.percent(60) {
            random.pick(&common)
        } else {
            random.pick(&DESCRIPTORS).0
        }
    }

    /// `None` for `V`; a class without a kind of its own is an object.
    pub(super) fn of(descriptor: &str) -> Option<Kind> {
        let known = DESCRIPTORS.iter().find(|(_, known)| *known == descriptor);
        (descriptor != "V").then(|| known.map_or(Kind::Object, |(kind, _)| *kind))
    }

    pub(super) fn descriptor(self) -> &'static str {
        DESCRIPTORS[self as usize].1
    }

    pub(super) fn words(self) -> u32 {
        if matches!(self, Kind::Long | Kind::Double) {
            2
        } else {
            1
        }
    }

    pub(super) fn is_reference(self) -> bool {
        !matches!(self, Kind::Int | Kind::Float | Kind::Long | Kind::Double)
    }

    /// Its place among the plain, `-wide` and `-object` forms of an instruction.
    pub(super) fn form(self) -> u8 {
        if self.is_reference() {
            2
        } else {
            self.words() as u8 - 1
        }
    }

    fn fits(self, wanted: Kind) -> bool {
        self == wanted
            || wanted == Kind::Object && self.is_reference()
            || matches!(
                (self, wanted),
                (Kind::Derived, Kind::Cell | Kind::Shape) | (Kind::Cell, Kind::Shape)
            )
    }
}

/// The kinds of a method's parameters, its receiver first, and of its result.
pub(super) fn kinds_of(signature: &str, is_static: bool) -> (Vec<Kind>, Option<Kind>) {
    let (class, member) = signature.split_once("->").expect("a signature");
    let (mut rest, result) = member
        .split_once('(')
        .and_then(|(_, types)| types.split_once(')'))
        .expect("a signature");
    let mut kinds = Vec::from_iter(Kind::of(class).filter(|_| !is_static));
    while let Some(start) = rest.find(|letter| letter != '[') {
        let last = if rest[start..].starts_with('L') {
            rest.find(';').expect("a descriptor")
        } else {
            start
        };
        kinds.extend(Kind::of(&rest[..=last]));
        rest = &rest[last + 1..];
    }
    (kinds, Kind::of(result))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Var {
    pub(super) register: u32,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(super) enum Access {
    /// Known only to the statement that made it.
    Private,
    Read,
    Write,
}

/// A stack of variables, the innermost block's on top.
#[derive(Clone)]
pub(super) struct Variables {
    stack: Vec<(Var, Access)>,
    taken: Vec<bool>,
}

impl Variables {
    /// The registers below `first` are never given out.
    pub(super) fn new(first: u32, registers: u32) -> Variables {
        Variables {
            stack: Vec::new(),
            taken: (0..registers).map(|register| register < first).collect(),
        }
    }

    pub(super) fn height(&self) -> usize {
        self.stack.len()
    }

    pub(super) fn free_words(&self) -> usize {
        self.taken.iter().filter(|&&taken| !taken).count()
    }

    /// The first of `words` free registers in a row, at or after `from` if there are any.
    pub(super) fn find_room(&self, words: u32, from: u32) -> Option<u32> {
        let starts = (self.taken.len() as u32 + 1).checked_sub(words)?;
        let is_free =
            |start: &u32| !self.taken[*start as usize..][..words as usize].contains(&true);
        (from..starts).chain(0..from.min(starts)).find(is_free)
    }

    fn mark(taken: &mut [bool], var: Var, value: bool) {
        taken[var.register as usize..][..var.kind.words() as usize].fill(value);
    }

    pub(super) fn push(&mut self, var: Var, access: Access) {
        Self::mark(&mut self.taken, var, true);
        self.stack.push((var, access));
    }

    pub(super) fn set_access(&mut self, var: Var, access: Access) {
        self.stack
            .iter_mut()
            .filter(|(other, _)| *other == var)
            .for_each(|entry| entry.1 = access);
    }

    /// Frees the variables above `height` whose access is at most `access`.
    pub(super) fn release(&mut self, height: usize, access: Access) {
        for (var, _) in self.stack.extract_if(height.., |entry| entry.1 <= access) {
            Self::mark(&mut self.taken, var, false);
        }
    }

    pub(super) fn readable_above(&self, height: usize) -> Vec<Var> {
        self.stack[height..]
            .iter()
            .filter(|entry| entry.1 >= Access::Read)
            .map(|entry| entry.0)
            .collect()
    }

    /// A variable to read as `kind` or to write a `kind` into, more often a recent one.
    pub(super) fn pick(&self, kind: Kind, access: Access, random: &mut Random) -> Option<Var> {
        let suits = |var: Var| {
            if access == Access::Write {
                var.kind == kind
            } else {
                var.kind.fits(kind)
            }
        };
        let candidates = self
            .stack
            .iter()
            .rev()
            .filter(|entry| entry.1 >= access && suits(entry.0));
        let limit = if random.percent(50) { 3 } else { usize::MAX };
        random.pick_from(candidates.take(limit).map(|entry| entry.0))
    }
}
