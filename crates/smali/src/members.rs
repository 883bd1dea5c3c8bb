//! Holds each use of a field or method against the definitions of the app and its classpath.
//!
//! A use of the wrong kind fails on every device, and is an error. A class or member that is not there fails only if the
//! instruction runs, and shipped apps do have such uses. So it is an error only if the original app is known to lack it,
//! or, where that is not known, if it is all but a member that is there.
//!
//! The use of a member that is private to another class is only a warning.

use crate::fault::Problem;
use crate::{App, MethodText, reference_text, type_text};
use dexalloc_dex::{Body, IndexKind, Insn, Opcode, access, decode_mutf8};
use dexalloc_linking::{Class, ClassTable, OBJECT_METHODS, Signature, Symbols, TypeId};

/// Shorter names are mostly an obfuscator's, and all resemble each other.
const SHORTEST_TELLING_NAME: usize = 5;
const MAX_TYPOS: usize = 2;

enum Slip {
    WrongKind {
        what: &'static str,
        mnemonic: String,
    },
    Missing {
        /// The member that is probably meant.
        similar: Option<String>,
        is_of_app: bool,
    },
    Private,
    WrongReceiver {
        class: String,
    },
}

/// What is wrong with one use of a member.
pub struct Misuse {
    pub cause: String,
    pub hint: String,
    slip: Slip,
}

/// Judges an instruction of the class `own_class`.
pub fn misuse(symbols: &Symbols<'_>, insn: &Insn, own_class: TypeId) -> Option<Misuse> {
    let slip = match insn.op.info().index {
        IndexKind::Method if insn.op.without_range() != Opcode::INVOKE_POLYMORPHIC => {
            of_call(symbols, insn, own_class)
        }
        IndexKind::Field => of_access(symbols, insn, own_class),
        _ => None,
    }?;
    Some(Misuse::of(slip, &reference_text(symbols, insn)))
}

impl Misuse {
    fn of(slip: Slip, member: &str) -> Misuse {
        let (cause, hint) = match &slip {
            Slip::WrongKind { what, mnemonic } => {
                (format!("{member} is {what}"), format!("write `{mnemonic}`"))
            }
            Slip::Private => (
                format!("{member} is private to another class"),
                "make it public where it is defined".to_owned(),
            ),
            Slip::Missing { similar, is_of_app } => (
                format!(
                    "the {} does not define {member}",
                    if *is_of_app { "app" } else { "classpath" }
                ),
                (similar.as_ref()).map_or("check its name and its types".to_owned(), |name| {
                    format!("did you mean `{name}`?")
                }),
            ),
            Slip::WrongReceiver { class } => (
                format!("{member} is called on an object that is only known to be {class}"),
                "check the register, or add a `check-cast` before the call".to_owned(),
            ),
        };
        Misuse { cause, hint, slip }
    }
}

pub(crate) fn check(
    app: &App,
    symbols: &Symbols<'_>,
    method: &MethodText,
    errors: &mut Vec<Problem>,
    warnings: &mut Vec<Problem>,
) {
    let own_class = symbols.methods[method.index as usize].class;
    for (insn, layout) in method.body.insns.iter().zip(&method.layout.insns) {
        if let Some(class) = class_named_by(symbols, insn)
            && app.lacks_class(class)
        {
            let name = decode_mutf8(symbols.classes.descriptor(class));
            let cause = format!("neither the app nor the classpath defines {name}");
            let hint = "check its name, or add its file";
            let problem = *Problem::new(layout.mnemonic.start, cause, hint);
            // Apps name classes that only some devices have, so it takes the original to tell a slip.
            match &app.original_members {
                Some(named) if named.contains(&*name) => {}
                Some(_) => errors.push(problem),
                None => warnings.push(problem),
            }
        }
        let Some(Misuse { cause, hint, slip }) = misuse(symbols, insn, own_class) else {
            continue;
        };
        let is_error = match (slip, &app.original_members) {
            (Slip::Private, _) => false,
            (Slip::Missing { .. }, Some(named)) => !named.contains(&reference_text(symbols, insn)),
            (Slip::Missing { similar, .. }, None) => similar.is_some(),
            _ => true,
        };
        let problem = *Problem::new(layout.mnemonic.start, cause, hint);
        if is_error {
            errors.push(problem);
        } else {
            warnings.push(problem);
        }
    }
}

/// The class that a device loads for an instruction. For an array it is that of the elements.
fn class_named_by(symbols: &Symbols<'_>, insn: &Insn) -> Option<TypeId> {
    let index = insn.index() as usize;
    Some(symbols.classes.element(match insn.op.info().index {
        IndexKind::Type => symbols.types[index],
        IndexKind::Field => symbols.fields[index].class,
        IndexKind::Method => symbols.methods[index].class,
        _ => return None,
    }))
}

/// The calls of a method on an object that, by the classes at hand, does not have it, with their positions.
pub fn wrong_receivers(
    symbols: &Symbols<'_>,
    body: &Body,
    mut receivers: Vec<(usize, Vec<TypeId>)>,
) -> Vec<(usize, Misuse)> {
    let classes = symbols.classes;
    receivers.retain(|(position, known_as)| {
        let callee = &symbols.methods[body.insns[*position].index() as usize];
        let lacks =
            |&ty: &TypeId| lacks_method(classes, ty, callee.class, symbols.signature_of(callee));
        !known_as.is_empty() && known_as.iter().all(lacks)
    });
    receivers.sort();
    let describe = |(position, known_as): (usize, Vec<TypeId>)| {
        let class = dexalloc_dex::printable(&decode_mutf8(classes.descriptor(known_as[0])));
        let member = reference_text(symbols, &body.insns[position]);
        (position, Misuse::of(Slip::WrongReceiver { class }, &member))
    };
    receivers.into_iter().map(describe).collect()
}

/// The first of [`wrong_receivers`], at its place in the text.
pub(crate) fn wrong_receiver(
    symbols: &Symbols<'_>,
    method: &MethodText,
    receivers: Vec<(usize, Vec<TypeId>)>,
) -> Option<Box<Problem>> {
    let wrong = wrong_receivers(symbols, &method.body, receivers);
    let (position, Misuse { cause, hint, .. }) = wrong.first()?;
    let start = method.layout.insns[*position].registers.start;
    Some(Problem::new(start, cause, hint))
}

/// Whether it is certain that an object of `class` cannot take a call that names a method of `named`.
fn lacks_method(
    classes: &ClassTable,
    class: TypeId,
    named: TypeId,
    signature: Signature<'_>,
) -> bool {
    // No class of the platform lies below one of the app, so that one's own constructors are never theirs.
    let is_own = signature.name == b"<init>" && classes.app_class(named).is_some();
    let is_known = |&ty: &TypeId| {
        ty == TypeId::OBJECT || classes.class(ty).is_some() || (is_own && classes.is_platform(ty))
    };
    let above: Vec<TypeId> = classes.superclasses(class).collect();
    let may_be_one = classes
        .supertypes(class)
        .is_none_or(|all| all.contains(&named));
    if may_be_one || named == TypeId::OBJECT || !above.iter().all(is_known) {
        return false;
    }
    // A device asks only for the class that declares the method, and for none if that is an interface.
    if signature.name == b"<init>" {
        return true;
    }
    let is_default = || {
        let declares = |&ty: &TypeId| classes.declared_method(ty, signature).is_some();
        classes
            .supertypes(named)
            .is_none_or(|all| all.iter().any(declares))
    };
    match classes.inherited_method(named, signature) {
        Some(found) => !above.contains(&found.owner),
        None => !is_default(),
    }
}

/// The definition of a class, if it lists all members. A table has the methods of all of its libraries or of none, so
/// those of `Object` vouch for a class that has no method.
fn complete_class(classes: &ClassTable, ty: TypeId) -> Option<&Class> {
    let has_methods = |ty| {
        classes
            .class(ty)
            .is_some_and(|class| !class.methods.is_empty())
    };
    if has_methods(ty) || has_methods(TypeId::OBJECT) {
        classes.class(ty)
    } else {
        classes.app_class(ty)
    }
}

/// The class and all above it, if they are all known. Only then is it certain what they lack.
fn closed_hierarchy(classes: &ClassTable, class: TypeId) -> Option<Vec<TypeId>> {
    let mut all = classes.supertypes(class)?;
    all.retain(|&ty| ty != TypeId::OBJECT && ty != TypeId::SERIALIZABLE);
    all.iter()
        .all(|&ty| complete_class(classes, ty).is_some())
        .then_some(all)
}

/// Whether a member of this name, which the class has with the type `defined`, cannot be meant to have the type `used`.
/// A later release of a library may narrow a class to a subclass, and an obfuscator gives a short name to many members.
fn is_mistyped(
    classes: &ClassTable,
    class: TypeId,
    name: &[u8],
    [defined, used]: [TypeId; 2],
) -> bool {
    let is_telling = name.len() >= SHORTEST_TELLING_NAME || classes.is_platform(class);
    is_telling && !(defined.is_reference() && used.is_reference())
}

fn similar_member<'a>(name: &[u8], others: impl Iterator<Item = &'a [u8]>) -> Option<String> {
    let name = decode_mutf8(name);
    if name.len() < SHORTEST_TELLING_NAME {
        return None;
    }
    most_similar(&name, others)
}

pub(crate) fn most_similar<'a>(
    name: &str,
    others: impl Iterator<Item = &'a [u8]>,
) -> Option<String> {
    let distances = others
        .map(decode_mutf8)
        .map(|other| (strsim::osa_distance(name, &other), other));
    distances
        .filter(|(distance, _)| *distance <= MAX_TYPOS)
        .min()
        .map(|(_, other)| other.into_owned())
}

fn of_call(symbols: &Symbols<'_>, insn: &Insn, own_class: TypeId) -> Option<Slip> {
    let (classes, id) = (symbols.classes, &symbols.methods[insn.index() as usize]);
    let (class, signature) = (complete_class(classes, id.class)?, symbols.signature_of(id));
    let is_constructor = signature.name == b"<init>";
    let inherited = classes.inherited_method(id.class, signature);
    let in_interfaces = || {
        classes
            .supertypes(id.class)?
            .into_iter()
            .find_map(|ty| classes.declared_method(ty, signature))
    };
    let Some(found) = inherited.or_else(in_interfaces) else {
        if OBJECT_METHODS.contains(&signature.name)
            || (is_constructor && signature.parameters.is_empty())
        {
            return None;
        }
        let owners = if is_constructor {
            classes.superclasses(id.class).collect()
        } else {
            closed_hierarchy(classes, id.class)?
        };
        let methods = owners
            .iter()
            .filter_map(|&ty| classes.class(ty))
            .flat_map(|class| &class.methods);
        let others = methods.map(|method| classes.signature(method));
        let others = others.filter(|other| other.parameters == signature.parameters);
        let mistyped = others.clone().find(|other| {
            let types = [other.return_type, signature.return_type];
            other.name == signature.name && is_mistyped(classes, id.class, other.name, types)
        });
        let alike = others.filter(|other| other.return_type == signature.return_type);
        let similar = match mistyped {
            Some(other) => {
                let parameters = other.parameters.iter().map(|&ty| type_text(symbols, ty));
                let (name, result) = (
                    decode_mutf8(other.name),
                    type_text(symbols, other.return_type),
                );
                Some(format!(
                    "{name}({}){result}",
                    parameters.collect::<String>()
                ))
            }
            None => similar_member(signature.name, alike.map(|other| other.name)),
        };
        // R8 lets a constructor of the platform stand in for a class's own.
        let is_certain = !is_constructor || closed_hierarchy(classes, id.class).is_some();
        let is_of_app = classes.app_class(id.class).is_some();
        return is_certain.then_some(Slip::Missing { similar, is_of_app });
    };
    // Through an interface, the methods of `Object` are called in either way.
    if class.is_interface() && found.owner == TypeId::OBJECT && insn.op.has_receiver() {
        return None;
    }
    let (what, wanted) = match found.access {
        flags if flags & access::STATIC != 0 => ("static", Opcode::INVOKE_STATIC),
        _ if is_constructor => ("a constructor", Opcode::INVOKE_DIRECT),
        flags if flags & access::PRIVATE != 0 => ("private", Opcode::INVOKE_DIRECT),
        _ if class.is_interface() => ("a method of an interface", Opcode::INVOKE_INTERFACE),
        _ => ("a virtual method of a class", Opcode::INVOKE_VIRTUAL),
    };
    let op = insn.op.without_range();
    let is_virtual = matches!(wanted, Opcode::INVOKE_VIRTUAL | Opcode::INVOKE_INTERFACE);
    if op != wanted && !(op == Opcode::INVOKE_SUPER && is_virtual) {
        let wanted = if insn.op.is_range() {
            wanted.with_range()
        } else {
            wanted
        };
        return Some(Slip::WrongKind {
            what,
            mnemonic: wanted.info().name.to_owned(),
        });
    }
    (found.access & access::PRIVATE != 0 && found.owner != own_class).then_some(Slip::Private)
}

fn of_access(symbols: &Symbols<'_>, insn: &Insn, own_class: TypeId) -> Option<Slip> {
    let (classes, id) = (symbols.classes, &symbols.fields[insn.index() as usize]);
    complete_class(classes, id.class)?;
    let Some(found) = id.resolved else {
        let owners = closed_hierarchy(classes, id.class)?;
        let fields = owners
            .iter()
            .filter_map(|&ty| classes.class(ty))
            .flat_map(|class| &class.fields);
        let name = symbols.strings[id.name as usize];
        let mut namesakes = fields
            .clone()
            .filter(|field| classes.text(field.name) == name);
        // A field that an interface hands down is there, though it does not count as resolved.
        if namesakes.clone().any(|field| field.ty == id.ty) {
            return None;
        }
        let mistyped =
            namesakes.find(|field| is_mistyped(classes, id.class, name, [field.ty, id.ty]));
        let alike = fields.filter(|field| field.ty == id.ty);
        let similar = match mistyped {
            Some(field) => Some(format!(
                "{}:{}",
                decode_mutf8(name),
                type_text(symbols, field.ty)
            )),
            None => similar_member(name, alike.map(|field| classes.text(field.name))),
        };
        let is_of_app = classes.app_class(id.class).is_some();
        return Some(Slip::Missing { similar, is_of_app });
    };
    let is_static = found.access & access::STATIC != 0;
    if is_static != (insn.op.is_static_access()) {
        let (what, letter) = if is_static {
            ("static", 's')
        } else {
            ("not static", 'i')
        };
        return Some(Slip::WrongKind {
            what,
            mnemonic: format!("{letter}{}", &insn.op.info().name[1..]),
        });
    }
    (found.access & access::PRIVATE != 0 && found.owner != own_class).then_some(Slip::Private)
}
