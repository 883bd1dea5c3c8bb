//! The calls that edit. Each refuses at once what is wrong by itself, and then notes nothing. What depends on other
//! edits is judged when the app is saved.
//!
//! No call changes the snapshot that the handles read. It *notes* its edit in [`Edits`], and saving plays the notes
//! back. A class is noted with its [`Fate`]: removed, replaced by a text, or changed by a list of [`Step`]s. The edits
//! of method bodies are noted apart from those, by class and member.
//!
//! Smali from the caller first gets a *trial*: it is assembled into tables of its own, which shows its faults and what
//! it declares, and then only the text is kept. Bare members are wrapped in a made-up class for that. A member is known
//! by its *local text*, such as `run(I)V`, which means the same in every model. Whether a member exists is asked of the
//! snapshot together with the notes so far, so a call sees the calls before it.

use crate::edits::{BodyEdits, Edits, Fate, Step, assemble, refusal};
use crate::snapshot::Key;
use crate::{Class, Classes, MethodRef};
use dexalloc_dex::access::{
    ABSTRACT, FINAL, INTERFACE, NATIVE, PRIVATE, PROTECTED, PUBLIC, STATIC,
};
use dexalloc_dex::{Body, Opcode, decode_mutf8};
use dexalloc_edit::MethodEditor;
use dexalloc_input::Error;
use dexalloc_instrument::Place;
use dexalloc_linking::{OBJECT_METHODS, TypeId};
use dexalloc_model::Tables;
use dexalloc_pipeline::on_threads;
use dexalloc_smali::BYTE_ORDER_MARK;
use std::collections::BTreeMap;

/// A text that has been assembled only to learn what it holds.
struct Trial {
    tables: Tables<'static>,
    classes: Vec<dexalloc_model::Class<'static>>,
}

impl Trial {
    fn descriptor(&self, ty: TypeId) -> String {
        decode_mutf8(self.tables.names.descriptor(ty)).into_owned()
    }

    fn descriptors(&self) -> Vec<String> {
        (self.classes.iter().map(|it| self.descriptor(it.ty))).collect()
    }

    fn members(&self) -> impl Iterator<Item = Key> {
        let members = self.classes.iter().flat_map(|class| class.members());
        members.map(|member| Key::of(&self.tables, member.id()))
    }
}

/// The position of the last instruction that is neither data nor the padding before data.
pub(crate) fn last_position(body: &Body) -> Option<usize> {
    (body.insns.iter()).rposition(|insn| !matches!(insn.op, Opcode::NOP | Opcode::PAYLOAD))
}

impl Classes {
    /// Adds the classes in a smali text. They go where every device finds them: into the first DEX file of the base.
    pub fn add_class(&self, smali: &str) -> Result<(), Error> {
        let descriptors = self.try_out(smali, 0)?.descriptors();
        let mut edits = self.edits();
        for descriptor in &descriptors {
            let is_defined = self.class(descriptor).is_some_and(|it| it.is_defined());
            let is_removed = matches!(edits.classes.get(descriptor), Some(Fate::Removed));
            let is_added = (edits.added.iter()).any(|(others, _)| others.contains(descriptor));
            if (is_defined && !is_removed) || is_added {
                return Err(refusal(format!("the app has {descriptor} already")));
            }
        }
        edits.added.push((descriptors, smali.to_owned()));
        Ok(())
    }

    fn try_out(&self, text: &str, header_lines: u32) -> Result<Trial, Error> {
        let (mut tables, min_sdk) = (Tables::default(), self.0.min_sdk);
        let assembled = || assemble(&mut tables, text, header_lines, min_sdk);
        let classes = on_threads(&self.0.options, assembled)?;
        Ok(Trial { tables, classes })
    }

    fn local_text(&self, key: Key) -> String {
        key.local_text(self.snapshot().tables())
    }

    pub(crate) fn set_member_flags(&self, key: Key, flags: u32) -> Result<(), Error> {
        let (class, text, mut edits) = (self.handle(key.class), self.local_text(key), self.edits());
        class.expect_member(&edits, &text)?;
        if flags & (ABSTRACT | NATIVE) != 0 {
            edits.bodies.remove(&(class.descriptor(), text.clone()));
        }
        class.note(&mut edits, Step::MemberFlags(text, flags), None);
        Ok(())
    }

    pub(crate) fn remove_member(&self, key: Key) -> Result<(), Error> {
        let (class, text, mut edits) = (self.handle(key.class), self.local_text(key), self.edits());
        class.expect_member(&edits, &text)?;
        class.note_removal(&mut edits, text);
        Ok(())
    }
}

impl Class {
    /// Adds what `smali` declares: fields, methods, `.implements` lines and annotations, as they stand in a class.
    pub fn add(&self, smali: &str) -> Result<(), Error> {
        self.add_in_place_of(None, smali)
    }

    /// Adds a method that overrides the one with a name and prototype such as `onPause()V`. It runs `smali`, which is
    /// as for [`MethodRef::set_body`]. Unless that returns, it then calls the inherited method, if that is not abstract.
    pub fn override_method(&self, signature: &str, smali: &str) -> Result<(), Error> {
        let (text, trial) =
            self.declare(&format!(".method public abstract {signature}\n.end method"))?;
        let not_one = || refusal(format!("`{signature}` is not one name and prototype"));
        let [key] = trial.members().collect::<Vec<_>>()[..] else {
            return Err(not_one());
        };
        let signature = key.local_text(&trial.tables);
        let flags = self.inherited_flags(&signature, trial.tables.names.text(key.name))?;
        let mut body = smali.to_owned();
        if flags & ABSTRACT == 0 {
            body += &self.call_of_inherited(&signature, key.types(&trial.tables));
        }

        let mut edits = self.app.edits();
        self.expect_no_member(&edits, &signature)?;
        let visibility = flags & (PUBLIC | PROTECTED);
        self.note(&mut edits, Step::Add(text), [(signature.clone(), true)]);
        self.note(
            &mut edits,
            Step::MemberFlags(signature.clone(), visibility),
            None,
        );
        self.note_new_body(&mut edits, signature, body);
        Ok(())
    }

    /// Gives it other [flags](crate::flags).
    pub fn set_access_flags(&self, flags: u32) -> Result<(), Error> {
        let mut edits = self.app.edits();
        self.expect_editable(&edits)?;
        self.note(&mut edits, Step::ClassFlags(flags), None);
        Ok(())
    }

    /// Puts the class in `smali`, which must have the same name, in its place. Earlier edits of it are dropped.
    pub fn replace(&self, smali: &str) -> Result<(), Error> {
        if self.app.try_out(smali, 0)?.descriptors() != [self.descriptor()] {
            return Err(refusal(format!(
                "the text must hold {self}, and no other class"
            )));
        }
        self.end_as(Fate::Replaced(smali.to_owned()))
    }

    /// Takes it out of the app.
    pub fn remove(&self) -> Result<(), Error> {
        self.end_as(Fate::Removed)
    }

    fn end_as(&self, fate: Fate) -> Result<(), Error> {
        let (descriptor, mut edits) = (self.descriptor(), self.app.edits());
        self.expect_editable(&edits)?;
        edits.bodies.retain(|(class, _), _| *class != descriptor);
        edits.classes.insert(descriptor, fate);
        Ok(())
    }

    pub(crate) fn add_in_place_of(&self, old: Option<Key>, smali: &str) -> Result<(), Error> {
        let (text, trial) = self.declare(smali)?;
        let new = trial.members().map(|key| key.local_text(&trial.tables));
        let (new, old): (Vec<_>, _) = (new.collect(), old.map(|key| self.app.local_text(key)));
        let mut edits = self.app.edits();
        self.expect_editable(&edits)?;
        for member in new.iter().filter(|&member| Some(member) != old.as_ref()) {
            self.expect_no_member(&edits, member)?;
        }
        if let Some(old) = old {
            self.expect_member(&edits, &old)?;
            self.note_removal(&mut edits, old);
        }
        self.note(
            &mut edits,
            Step::Add(text),
            new.into_iter().map(|it| (it, true)),
        );
        Ok(())
    }

    /// Makes a whole class of the members in `smali`. It is abstract, so that it can hold any method.
    fn declare(&self, smali: &str) -> Result<(String, Trial), Error> {
        self.expect_editable(&self.app.edits())?;
        let is_interface = self.access_flags() & INTERFACE != 0;
        let kind = if is_interface { "interface" } else { "" };
        let superclass = self.superclass_or_object().descriptor();
        let start = smali.as_bytes().starts_with(BYTE_ORDER_MARK) as usize * BYTE_ORDER_MARK.len();
        let (descriptor, smali) = (self.descriptor(), &smali[start..]);
        let text = format!(".class abstract {kind} {descriptor} .super {superclass}\n{smali}");
        let trial = self.app.try_out(&text, 1);
        let trial = trial.map_err(|error| error.in_entry(&descriptor))?;
        match &trial.classes[..] {
            [only] if only.superclass.map(|ty| trial.descriptor(ty)) == Some(superclass) => {
                Ok((text, trial))
            }
            _ => Err(refusal(format!(
                "the members for {self} cannot hold `.class` or `.super`"
            ))),
        }
    }

    fn superclass_or_object(&self) -> Class {
        (self.superclass()).unwrap_or_else(|| self.app.handle(TypeId::OBJECT))
    }

    /// The flags of the method that is to be overridden. One that only a library can have counts as public, which may
    /// override any.
    fn inherited_flags(&self, signature: &str, name: &[u8]) -> Result<u32, Error> {
        let Some(inherited) = self.inherited_method(signature) else {
            if self.app.snapshot().is_closed(self.ty) && !OBJECT_METHODS.contains(&name) {
                return Err(refusal(format!("{self} inherits no method {signature}")));
            }
            return Ok(PUBLIC);
        };
        let flags = inherited.access_flags();
        if flags & (STATIC | PRIVATE | FINAL) != 0 {
            return Err(refusal(format!("{inherited} is static, private or final")));
        }
        Ok(flags)
    }

    fn call_of_inherited(&self, signature: &str, types: (TypeId, &[TypeId])) -> String {
        let (result, parameters) = types;
        let last: u32 = parameters.iter().map(|ty| ty.width()).sum();
        // A default method is reached through the superclass only if that inherits it too.
        let hands_down = |parent: &Class| {
            parent.method(signature).is_some() || parent.inherited_method(signature).is_some()
        };
        let mut parents = self.superclass().into_iter().chain(self.interfaces());
        let parent = (parents.find(hands_down)).unwrap_or_else(|| self.superclass_or_object());
        let call = format!(
            "\ninvoke-super/range {{p0 .. p{last}}}, {}->{signature}",
            parent.descriptor()
        );
        let suffix = match result {
            TypeId::VOID => return call + "\nreturn-void",
            _ if result.is_wide() => "-wide",
            _ if result.is_reference() => "-object",
            _ => "",
        };
        format!("{call}\nmove-result{suffix} $inherited\nreturn{suffix} $inherited")
    }

    fn expect_present(&self, edits: &Edits) -> Result<(), Error> {
        let cause = match edits.classes.get(&self.descriptor()) {
            _ if !self.is_defined() => "the app does not define it",
            Some(Fate::Removed) => "it has been removed",
            Some(Fate::Replaced(_)) => "it has been replaced",
            _ => return Ok(()),
        };
        Err(refusal(format!("cannot edit {self}: {cause}")))
    }

    fn expect_editable(&self, edits: &Edits) -> Result<(), Error> {
        if self.app.snapshot().table().is_ambiguous(self.ty) {
            let cause =
                "another file or the platform may define it too, so a device may load that one";
            return Err(refusal(format!("cannot edit {self}: {cause}")));
        }
        self.expect_present(edits)
    }

    /// Whether edits have left it with a member, or `None` if none has added or removed that.
    fn edited_member(&self, edits: &Edits, text: &str) -> Option<bool> {
        match edits.classes.get(&self.descriptor())? {
            Fate::Changed { has, .. } => has.get(text).copied(),
            _ => None,
        }
    }

    fn has_member(&self, edits: &Edits, text: &str) -> bool {
        let had = || self.app.snapshot().find_member(self.ty, text).is_some();
        self.edited_member(edits, text).unwrap_or_else(had)
    }

    fn expect_member(&self, edits: &Edits, text: &str) -> Result<(), Error> {
        self.expect_editable(edits)?;
        if !self.has_member(edits, text) {
            return Err(refusal(format!("{self} does not declare {text}")));
        }
        Ok(())
    }

    fn expect_no_member(&self, edits: &Edits, text: &str) -> Result<(), Error> {
        if self.has_member(edits, text) {
            return Err(refusal(format!("{self} declares {text} already")));
        }
        Ok(())
    }

    fn note(
        &self,
        edits: &mut Edits,
        step: Step,
        members: impl IntoIterator<Item = (String, bool)>,
    ) {
        let fate = edits
            .classes
            .entry(self.descriptor())
            .or_insert(Fate::Changed {
                steps: Vec::new(),
                has: BTreeMap::new(),
            });
        if let Fate::Changed { steps, has } = fate {
            steps.push(step);
            has.extend(members);
        }
    }

    fn note_removal(&self, edits: &mut Edits, text: String) {
        edits.bodies.remove(&(self.descriptor(), text.clone()));
        self.note(edits, Step::Remove(text.clone()), [(text, false)]);
    }

    /// Edits of the code that the method had are dropped.
    fn note_new_body(&self, edits: &mut Edits, text: String, smali: String) {
        self.note(edits, Step::Placeholder(text.clone()), None);
        let body = BodyEdits {
            edits: vec![(Place::Body, smali)],
            last_position: None,
        };
        edits.bodies.insert((self.descriptor(), text), body);
    }
}

impl MethodRef {
    /// Puts `smali` in the place of its code, and of earlier edits of that; an abstract or native method ceases to be
    /// one. `p0` and on are the parameters, and `v` and `$` registers need no `.locals`. It is read when the app is saved.
    pub fn set_body(&self, smali: &str) -> Result<(), Error> {
        let (class, text, mut edits) = (
            self.owner(),
            self.app.local_text(self.key),
            self.app.edits(),
        );
        class.expect_member(&edits, &text)?;
        class.note_new_body(&mut edits, text, smali.to_owned());
        Ok(())
    }

    /// Calls `edit` at once with the method's editor, which shows the code as it was opened. The new code is read when
    /// the app is saved. A method without code, or whose code does not verify, is an error.
    pub fn edit(&self, edit: impl FnOnce(&mut MethodEditor<'_>)) -> Result<(), Error> {
        let code = self.decode()?;
        let code = code.ok_or_else(|| refusal(format!("{self} has no code in the app")))?;
        code.analysis()?;
        let mut editor = MethodEditor {
            dex: code.dex(),
            item: &code.item,
            method: code.method(),
            body: &code.body,
            lines: code.lines(),
            edits: Vec::new(),
        };
        edit(&mut editor);
        if editor.edits.is_empty() {
            return Ok(());
        }
        let (class, text, mut edits) = (
            self.owner(),
            self.app.local_text(self.key),
            self.app.edits(),
        );
        class.expect_present(&edits)?;
        if class.edited_member(&edits, &text).is_some() {
            return Err(refusal(format!(
                "cannot edit {self}: it has been removed or replaced"
            )));
        }
        let body = edits
            .bodies
            .entry((class.descriptor(), text))
            .or_insert(BodyEdits {
                edits: Vec::new(),
                last_position: last_position(&code.body),
            });
        body.edits.extend(editor.edits);
        Ok(())
    }
}
