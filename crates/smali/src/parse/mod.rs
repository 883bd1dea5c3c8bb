//! From text to a [`Program`]: here, the directives of a class.
//!
//! The parser is recursive descent over the bytes of the text, with no list of tokens: a [`Cursor`] is a position, and
//! a copy of it looks ahead. One [`Parser`] holds all state, and each file of this folder gives it the methods for one
//! part of the grammar. Names get their indices in the program's id tables as they are read.
//!
//! What is wrong is a [`Problem`]: an offset in the text, a cause and a hint. There are three grades:
//!
//! - An *error* ends the parse, since what follows cannot be read.
//! - A *refusal* is something that no DEX file can hold, such as a class without a superclass.
//! - A *flaw* can be written, but a device refuses it or the writer cannot have meant it.
//!
//! The last two are noted in the program and the parse goes on, so that the methods can still be checked and repaired.

mod cursor;
mod flags;
mod instruction;
mod link;
mod literal;
mod method;
mod reference;
mod typography;
mod value;

pub use flags::{broken_by_field, broken_by_method};
pub(crate) use link::TEMPORARY;

use crate::fault::{Fault, Locator, Problem};
use crate::layout::InsnLayout;
use crate::{Annotation, Definition, Details, Program};
use cursor::{Cursor, Parsed};
use dexalloc_dex::access;
use dexalloc_linking::{Class, FieldDef, MethodDef, Origin, TypeId};
use hashbrown::{HashMap, HashSet};
use std::ops::Range;

/// The longest text that is read, some twenty times the largest class of a real app.
pub const MAX_TEXT_BYTES: usize = 128 << 20;

/// The DEX versions that first allow each of these.
const DEFAULT_METHODS: u32 = 37;
const METHOD_HANDLES: u32 = 38;
const HANDLE_CONSTANTS: u32 = 39;
const SPACES_IN_NAMES: u32 = 40;

struct Parser<'t> {
    cursor: Cursor<'t>,
    program: Program,
    /// The class being read, which a reference may leave out.
    class: TypeId,
    string: Vec<u8>,
    /// The prototype read last: the parameters, then the return type.
    signature: Vec<TypeId>,
    /// How many more list entries ranges, switches and try ranges may stand for, so that memory follows the text.
    expansion_left: usize,
    /// The temporaries of the method being read, and their mentions.
    temporaries: HashMap<&'t [u8], u32>,
    mentions: Vec<(Range<usize>, u32)>,
    /// The fields and methods of the class being read: whether it is a method, its name, and its type or prototype.
    members: HashSet<(bool, u32, u32)>,
}

impl Program {
    /// Reads a text in which each `.class` starts a class.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Program, Fault> {
        let text = text.as_ref();
        let read = || {
            let mut parser = Parser::new(text)?;
            while parser.next_class()? {}
            Parsed::Ok(parser.program)
        };
        read().map_err(|problem| Locator::new(text).fault(&problem))
    }

    /// Like [`Program::parse`], but each class has id tables of its own, so that its indices fit its instructions
    /// however many classes the text has.
    pub fn parse_apart(text: &[u8]) -> Result<Vec<Program>, Box<Problem>> {
        let (mut parser, mut programs) = (Parser::new(text)?, Vec::new());
        while parser.next_class()? {
            programs.push(std::mem::take(&mut parser.program));
        }
        programs.push(parser.program);
        Ok(programs)
    }
}

impl<'t> Parser<'t> {
    fn new(text: &'t [u8]) -> Parsed<Self> {
        if text.len() > MAX_TEXT_BYTES {
            let cause = format!(
                "the file is larger than the limit of {} MiB",
                MAX_TEXT_BYTES >> 20
            );
            return Err(Problem::new(0, cause, "split the class"));
        }
        Ok(Parser {
            cursor: Cursor::new(text),
            program: Program::default(),
            class: TypeId::OBJECT,
            string: Vec::new(),
            signature: Vec::new(),
            expansion_left: (1 << 20) + 4 * text.len(),
            temporaries: HashMap::new(),
            mentions: Vec::new(),
            members: HashSet::new(),
        })
    }

    /// Reads a class, and tells whether more follows.
    fn next_class(&mut self) -> Parsed<bool> {
        self.class()
            .map_err(|problem| typography::explain(self.cursor.text, problem))?;
        Ok(self.cursor.peek().is_some())
    }

    fn class(&mut self) -> Parsed<()> {
        let mut class = Class {
            origin: Origin::App(0),
            access: 0,
            superclass: None,
            interfaces: Vec::new(),
            fields: Vec::new(),
            methods: Vec::new(),
            virtual_methods: Vec::new(),
        };
        let start = self.cursor.at;
        self.members.clear();
        let (mut annotations, mut fields, mut methods) = (Vec::new(), Vec::new(), Vec::new());
        let mut interfaces = HashSet::new();
        let (mut is_named, mut source_file) = (false, None);
        loop {
            if !is_named && self.cursor.eat_word(".class") {
                class.access = self.flags()?.0;
                self.class = self.class_id()?;
                is_named = true;
            } else if self.cursor.eat_word(".super") {
                class.superclass = Some(self.class_id()?);
            } else if self.cursor.eat_word(".implements") {
                let interface = self.class_id()?;
                if interfaces.insert(interface) {
                    class.interfaces.push(interface);
                }
            } else if self.cursor.eat_word(".source") {
                self.cursor.string(&mut self.string)?;
                source_file = Some(self.string.clone());
            } else if !is_named {
                return Err(self.cursor.unknown(
                    "`.class`",
                    "a smali file is UTF-8 text that starts with `.class`",
                ));
            } else if self.cursor.eat_word(".annotation") {
                annotations.push(self.annotation()?);
            } else if self.cursor.eat_word(".field") {
                let (field, details) = self.field(class.access, &mut annotations)?;
                class.fields.push(field);
                fields.push(details);
            } else if self.cursor.word() == b".method" {
                let (method, details) = self.method_definition(class.access)?;
                class.methods.push(method);
                methods.push(details);
            } else if self.cursor.peek().is_none() || self.cursor.word() == b".class" {
                if class.superclass.is_none() && self.class != TypeId::OBJECT {
                    let hint = "add `.super Ljava/lang/Object;`";
                    self.refuse(start, "the class has no `.super`", hint);
                }
                self.program.classes.define(self.class, class.clone());
                value::check_distinct(&mut annotations)?;
                self.program.defined.push(Definition {
                    ty: self.class,
                    offset: start,
                    class,
                    source_file,
                    annotations,
                    fields,
                    methods,
                });
                return Ok(());
            } else {
                let hint = "instructions stand between `.method` and `.end method`";
                return Err(self
                    .cursor
                    .unknown("`.method`, `.field` or another directive of a class", hint));
            }
        }
    }

    /// The access flags and the hidden-API flags.
    fn flags(&mut self) -> Parsed<(u32, u32)> {
        let (mut access, mut hidden, mut is_restricted) = (0, 0, false);
        loop {
            let mut ahead = self.cursor;
            let word = ahead.take(ahead.word().len());
            match (flags::access_flag(word), flags::hidden_api_flag(word)) {
                // A member may have the name of a flag.
                _ if matches!(ahead.peek(), Some(b':' | b'(')) => return Ok((access, hidden)),
                (Some(flag), _) => access |= flag,
                (_, Some(flag)) => {
                    if flag <= flags::RESTRICTION && std::mem::replace(&mut is_restricted, true) {
                        let cause = "the member has a hidden-API restriction already";
                        return Err(Problem::new(self.cursor.at, cause, "keep only one"));
                    }
                    hidden |= flag;
                }
                _ => return Ok((access, hidden)),
            }
            self.cursor = ahead;
        }
    }

    fn field(
        &mut self,
        class_flags: u32,
        class_annotations: &mut Vec<Annotation>,
    ) -> Parsed<(FieldDef, Details)> {
        let (start, (access, hidden_api_flags)) = (self.cursor.at, self.flags()?);
        let name_id = self.name_id()?;
        let name = self.program.classes.keep_name(&self.string);
        self.cursor.expect(":")?;
        let ty = self.field_type()?;
        self.check_flags(start, flags::broken_by_field(access, class_flags));
        self.note_member(start, (false, name_id, ty.0));
        let mut details = Details {
            hidden_api_flags,
            ..Details::default()
        };
        if self.cursor.eat("=") {
            if access & access::STATIC == 0 {
                let hint = "make the field static, or set it in the constructors";
                self.refuse(
                    self.cursor.at,
                    "only a static field has an initial value",
                    hint,
                );
            }
            details.value = Some(self.initial_value(ty)?);
        }
        details.annotations = self.annotations_up_to_end("field", class_annotations)?;
        Ok((FieldDef { name, ty, access }, details))
    }

    fn method_definition(&mut self, class_flags: u32) -> Parsed<(MethodDef, Details)> {
        let start = self.cursor.at;
        self.cursor.expect(".method")?;
        let (access, hidden_api_flags) = self.flags()?;
        let name_id = self.name_id()?;
        let name = self.program.classes.keep_name(&self.string);
        let broken = flags::broken_by_method(&self.string, access, class_flags);
        self.check_flags(start, broken);
        if class_flags & access::INTERFACE != 0
            && access & access::ABSTRACT == 0
            && self.string != b"<clinit>"
        {
            self.need_version(DEFAULT_METHODS, start);
        }
        let proto = self.proto_id()?;
        self.note_member(start, (true, name_id, proto));
        let id = (self.class, name_id, proto);
        let index = self.program.ids.methods.intern(&id);
        let mut signature = Box::<[TypeId]>::from(&self.signature[..]);
        signature.rotate_right(1);
        let definition = MethodDef {
            name,
            signature,
            access,
        };
        let mut details = Details {
            hidden_api_flags,
            ..Details::default()
        };
        if let Some(method) = self.method(start, index, &definition, &mut details)? {
            details.code = Some(self.program.methods.len());
            self.program.methods.push(method);
        }
        Ok((definition, details))
    }

    fn need_version(&mut self, version: u32, offset: usize) {
        if self.program.version.is_none_or(|(old, _)| old < version) {
            self.program.version = Some((version, offset));
        }
    }

    fn note_member(&mut self, offset: usize, member: (bool, u32, u32)) {
        if !self.members.insert(member) {
            let hint = "remove or rename one of the two; only the first counts";
            self.note_flaw(offset, "the class has this member already", hint);
        }
    }

    /// Notes what is wrong with a class as a whole. Its methods are still read.
    fn refuse(&mut self, offset: usize, cause: &str, hint: &str) {
        self.program
            .refusals
            .push(*Problem::new(offset, cause, hint));
    }

    fn note_flaw(&mut self, offset: usize, cause: &str, hint: &str) {
        self.program.flaws.push(*Problem::new(offset, cause, hint));
    }

    fn check_flags(&mut self, offset: usize, broken: Option<&str>) {
        if let Some(rule) = broken {
            self.note_flaw(offset, "a device would refuse these flags", rule);
        }
    }

    /// Accounts for `count` list entries that the statement at `offset` stands for.
    fn expand(&mut self, offset: usize, count: usize) -> Parsed<()> {
        let cause =
            "the ranges, switches and overlapping `.catch` directives stand for too many entries";
        self.expansion_left = self
            .expansion_left
            .checked_sub(count)
            .ok_or_else(|| Problem::new(offset, cause, "split the class"))?;
        Ok(())
    }
}
