//! Encodes the ids, classes, annotations and values of one file.

use super::code::CodeEncoder;
use super::draft::{Draft, Items};
use super::numbering::Numbering;
use crate::class::Class;
use crate::ids::{Id, Pool, Table};
use crate::tables::{MemberName, Tables};
use crate::{Error, Model};
use dexalloc_dex::bytes::{push_u32, push_uleb128, set_u32};
use dexalloc_dex::values::Token;
use dexalloc_dex::{IndexKind, NO_INDEX, SectionKind as Kind};
use std::hash::Hash;

/// Which file is written, and how.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// The file of the input that it comes from.
    pub(super) file: usize,
    pub(super) version: u32,
    pub(super) is_spilled: bool,
    /// Whether equal code items may be shared though the input does not share them.
    pub(super) shares_code: bool,
}

pub(super) fn encode(
    model: &Model<'_>,
    classes: &[&Class<'_>],
    numbering: &Numbering,
    target: Target,
) -> Result<Draft, Error> {
    let mut encoder = Encoder {
        tables: &model.tables,
        numbering,
        sections: vec![Items::default(); Kind::ALL.len()],
    };
    let (code, ()) = rayon::join(
        || CodeEncoder::new(model, numbering, target).encode(classes),
        || {
            encoder.symbols();
            encoder.annotations();
        },
    );
    let code = code?;
    encoder.classes(classes, &code.item_of_user);
    encoder.hidden_api_flags(classes);

    let (code_users, code_user_starts) = code.users_by_item();
    let mut sections = encoder.sections;
    sections[Kind::Code as usize] = code.items;
    sections[Kind::DebugItems as usize] = code.debug_items;
    let input = (!target.is_spilled).then_some(&model.files[target.file]);
    Ok(Draft {
        input_file: target.file,
        version: target.version,
        sections,
        code_users,
        code_user_starts,
        link_section: input.map_or(Vec::new(), |file| file.link_section.to_vec()),
        trailing_bytes: input.map_or(Vec::new(), |file| file.trailing_bytes.to_vec()),
    })
}

struct Encoder<'a> {
    tables: &'a Tables<'a>,
    numbering: &'a Numbering,
    sections: Vec<Items>,
}

impl Numbering {
    /// What an item holds in the place of the offset of another.
    fn link<I: Id>(&self, id: Option<I>) -> u32 {
        id.map_or(0, |id| self.of(id) + 1)
    }

    fn index_or_none<I: Id>(&self, id: Option<I>) -> u32 {
        id.map_or(NO_INDEX, |id| self.of(id))
    }

    fn of_kind(&self, kind: IndexKind, id: u32) -> u32 {
        Table::of(kind).map_or(id, |table| self.of_raw(table, id))
    }

    fn push_member<T: Id>(&self, member: &MemberName<T>, out: &mut Vec<u8>) {
        let [class, name, ty] = self.key(*member);
        push_words(out, [class | ty << 16, name]);
    }

    fn push_value(&self, value: &[Token], out: &mut Vec<u8>) {
        for (position, mut token) in value.iter().copied().enumerate() {
            if let Some((kind, id)) = token.id_mut() {
                *id = self.of_kind(kind, *id);
            }
            if position == 0 {
                token.encode_outermost(out);
            } else {
                token.encode(out);
            }
        }
    }

    fn push_annotated<M: Id, A: Id>(&self, members: &[(M, Option<A>)], out: &mut Vec<u8>) {
        for &(member, annotations) in members {
            push_words(out, [self.of(member), self.link(annotations)]);
        }
    }
}

fn push_words(out: &mut Vec<u8>, words: impl IntoIterator<Item = u32>) {
    for word in words {
        push_u32(out, word);
    }
}

impl Encoder<'_> {
    /// Fills a section with one item for each id in use.
    fn section<I: Id, T: Hash + Eq>(
        &mut self,
        kind: Kind,
        pool: &Pool<I, T>,
        mut encode: impl FnMut(&T, &mut Vec<u8>),
    ) {
        let items = &mut self.sections[kind as usize];
        let is_data = Kind::DATA.contains(&kind);
        for id in self.numbering.ids::<I>() {
            encode(&pool[id], &mut items.bytes);
            items.end_item(pool.input_offset(id).filter(|_| is_data));
        }
    }

    fn symbols(&mut self) {
        let (tables, numbers) = (self.tables, self.numbering);
        let mut links = 1..;
        self.section(Kind::StringIds, &tables.strings, |_, out| {
            push_words(out, links.next());
        });
        self.section(Kind::StringData, &tables.strings, |text, out| {
            let utf16_units = text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
            push_uleb128(out, utf16_units as u32);
            out.extend_from_slice(text);
            out.push(0);
        });
        self.section(Kind::TypeIds, &tables.types, |&descriptor, out| {
            push_u32(out, numbers.of(descriptor));
        });
        self.section(Kind::TypeLists, &tables.type_lists, |types, out| {
            push_u32(out, types.len() as u32);
            out.extend(
                types
                    .iter()
                    .flat_map(|&ty| (numbers.of(ty) as u16).to_le_bytes()),
            );
        });
        self.section(Kind::ProtoIds, &tables.protos, |proto, out| {
            push_words(
                out,
                [numbers.of(proto.shorty), numbers.of(proto.return_type)],
            );
            push_u32(out, numbers.link(proto.parameters));
        });
        self.section(Kind::FieldIds, &tables.fields, |field, out| {
            numbers.push_member(field, out);
        });
        self.section(Kind::MethodIds, &tables.methods, |method, out| {
            numbers.push_member(method, out);
        });
        self.section(Kind::CallSiteIds, &tables.call_sites, |&array, out| {
            push_u32(out, numbers.link(Some(array)));
        });
        self.section(Kind::MethodHandles, &tables.handles, |handle, out| {
            let target = numbers.of_kind(handle.target_kind(), handle.target);
            push_words(out, [handle.action.into(), target]);
        });
        self.section(Kind::EncodedArrays, &tables.arrays, |array, out| {
            numbers.push_value(array, out);
        });
    }

    fn annotations(&mut self) {
        let (tables, numbers) = (self.tables, self.numbering);
        self.section(Kind::Annotations, &tables.annotations, |annotation, out| {
            out.push(annotation.visibility);
            numbers.push_value(&annotation.value, out);
        });
        self.section(Kind::AnnotationSets, &tables.sets, |set, out| {
            push_u32(out, set.len() as u32);
            push_words(out, set.iter().map(|&item| numbers.link(Some(item))));
        });
        self.section(Kind::AnnotationSetLists, &tables.set_lists, |list, out| {
            push_u32(out, list.len() as u32);
            push_words(out, list.iter().map(|&set| numbers.link(set)));
        });
        self.section(
            Kind::AnnotationDirectories,
            &tables.directories,
            |all, out| {
                push_u32(out, numbers.link(all.class));
                let counts = [all.fields.len(), all.methods.len(), all.parameters.len()];
                push_words(out, counts.map(|count| count as u32));
                numbers.push_annotated(&all.fields, out);
                numbers.push_annotated(&all.methods, out);
                numbers.push_annotated(&all.parameters, out);
            },
        );
    }

    /// `code_items` has the number of the code item of each method that has code.
    fn classes(&mut self, classes: &[&Class<'_>], code_items: &[u32]) {
        let numbers = self.numbering;
        let mut code_links = code_items.iter().map(|item| item + 1);
        for class in classes {
            let data_link = self.class_data(class, &mut code_links);
            let definitions = &mut self.sections[Kind::ClassDefs as usize];
            let words = [
                numbers.of(class.ty),
                class.access,
                numbers.index_or_none(class.superclass),
                numbers.link(class.interfaces),
                numbers.index_or_none(class.source_file),
                numbers.link(class.annotations),
                data_link,
                numbers.link(class.static_values),
            ];
            push_words(&mut definitions.bytes, words);
            definitions.end_item(None);
        }
    }

    /// Returns the link to the item, which a class without members does not have.
    fn class_data(&mut self, class: &Class<'_>, code_links: &mut impl Iterator<Item = u32>) -> u32 {
        let counts = [
            class.fields.each_ref().map(Vec::len),
            class.methods.each_ref().map(Vec::len),
        ];
        if counts == [[0; 2]; 2] {
            return 0;
        }
        let items = &mut self.sections[Kind::ClassData as usize];
        let out = &mut items.bytes;
        for &count in counts.as_flattened() {
            push_uleb128(out, count as u32);
        }
        let push_member = |out: &mut Vec<u8>, previous: &mut u32, index: u32, access: u32| {
            push_uleb128(out, index - std::mem::replace(previous, index));
            push_uleb128(out, access);
        };
        for list in &class.fields {
            let mut previous = 0;
            for field in list {
                push_member(
                    out,
                    &mut previous,
                    self.numbering.of(field.id),
                    field.access,
                );
            }
        }
        for list in &class.methods {
            let mut previous = 0;
            for method in list {
                push_member(
                    out,
                    &mut previous,
                    self.numbering.of(method.id),
                    method.access,
                );
                let link = method.code.as_ref().and_then(|_| code_links.next());
                push_uleb128(out, link.unwrap_or(0));
            }
        }
        items.end_item(None) + 1
    }

    /// The section is one item: its size, an offset from its start for each class, and the flags.
    fn hidden_api_flags(&mut self, classes: &[&Class<'_>]) {
        if classes
            .iter()
            .all(|class| class.hidden_api_flags.is_empty())
        {
            return;
        }
        let items = &mut self.sections[Kind::HiddenApi as usize];
        let out = &mut items.bytes;
        out.resize(4 + 4 * classes.len(), 0);
        for (class_def, class) in classes.iter().enumerate() {
            if !class.hidden_api_flags.is_empty() {
                let offset = out.len() as u32;
                set_u32(out, 4 + 4 * class_def, offset);
            }
            for &flags in &class.hidden_api_flags {
                push_uleb128(out, flags);
            }
        }
        let size = out.len() as u32;
        set_u32(out, 0, size);
        items.end_item(None);
    }
}
