//! Seeded whole programs, and the devices that they run on.
//!
//! A *program* is a dozen classes in two packages: interfaces with default methods, overrides of every access,
//! initialisers that have effects, fail or run on a second thread, and a few users of all that. It leans on classes
//! of a made-up platform. A *world* is one version of that platform. The newest has every class and serves as
//! `--classpath`; each of the others lacks some, and may have its own copy of a class that the program bundles. As
//! real apps do, the program tests the world before it uses what may be missing.
//!
//! A *batch* is many programs in one DEX file, so that starting dexalloc and ART costs each of them little. A program
//! depends on its seed alone.

mod assembler;
mod bodies;
mod declare;
mod file;
mod hierarchy;
mod judge;
mod statements;
mod values;

pub use hierarchy::WORLDS;
pub use judge::{Difference, Judge, Mode, Tally};

use crate::Random;
use file::{Definition, Symbol};
use hierarchy::{ClassId, Hierarchy, Home, SHARED};
use std::ops::Range;

/// The DEX files of some programs.
#[derive(Debug, PartialEq, Eq)]
pub struct Batch {
    pub app: Vec<u8>,
    pub worlds: [Vec<u8>; WORLDS],
    /// A line for each program, with its classes as Java names them.
    pub class_lists: String,
}

impl Batch {
    pub fn generate(seeds: Range<u64>) -> Batch {
        let (mut app, mut class_lists) = (Vec::new(), String::new());
        let mut worlds: [Vec<Definition>; WORLDS] = Default::default();
        for seed in seeds {
            let mut random = Random::new(seed);
            let program = declare::declare(seed, &mut random);
            let classes = app_classes(&program, &mut random);
            let names = classes
                .iter()
                .map(|class| class.name[1..].replace('/', ".").replace(';', " "));
            class_lists.extend(names.chain(["\n".to_owned()]));
            app.extend(classes);
            for (world, classes) in worlds.iter_mut().enumerate() {
                classes.extend(world_classes(&program, world, &mut random));
            }
        }
        Batch {
            class_lists,
            app: file::write(&app),
            worlds: worlds.map(|classes| file::write(&classes)),
        }
    }
}

fn define(program: &Hierarchy, id: ClassId, variant: i32, random: &mut Random) -> Definition {
    let class = &program.classes[id];
    let name = |&class: &ClassId| program.classes[class].name.clone();
    let fields = class.fields.iter();
    let methods = class.methods.iter().map(|method| {
        let code = bodies::body(program, id, method, variant, random);
        (program.method_of(id, method), method.access, code)
    });
    Definition {
        name: name(&id),
        access: class.access,
        superclass: name(&class.superclass),
        interfaces: class.interfaces.iter().map(name).collect(),
        fields: fields
            .map(|field| (program.field_of(id, field), field.access))
            .collect(),
        methods: methods.collect(),
    }
}

fn app_classes(program: &Hierarchy, random: &mut Random) -> Vec<Definition> {
    let in_app = |&id: &ClassId| matches!(program.classes[id].home, Home::App | Home::Bundled(_));
    let others = (SHARED + 1..program.classes.len()).filter(in_app);
    let mut classes: Vec<_> = others.map(|id| define(program, id, 0, random)).collect();
    // Most outlines are never called, and would only cost time.
    let mut shared = define(program, SHARED, 0, random);
    let bodies = classes
        .iter()
        .flat_map(|class| &class.methods)
        .flat_map(|method| &method.2);
    let symbols: Vec<&Symbol> = bodies.flat_map(|code| &code.symbols).collect();
    shared
        .methods
        .retain(|method| symbols.contains(&&Symbol::Method(method.0.clone())));
    classes.push(shared);
    classes
}

/// The classes of one device. Each lacks the supertypes that the device does not have.
fn world_classes(program: &Hierarchy, world: usize, random: &mut Random) -> Vec<Definition> {
    let is_there = |home: Home| match home {
        Home::CoreLibrary => true,
        Home::Platform(worlds) | Home::Bundled(worlds) => worlds >> world & 1 != 0,
        Home::App => false,
    };
    let mut device = program.clone();
    let mut classes = Vec::new();
    for id in SHARED + 1..program.classes.len() {
        let above = device.classes[id].superclass;
        if !is_there(program.classes[above].home) {
            device.classes[id].superclass = device.classes[above].superclass;
        }
        device.classes[id]
            .interfaces
            .retain(|&above| is_there(program.classes[above].home));
        if is_there(program.classes[id].home) {
            classes.push(define(&device, id, 1 + world as i32, random));
        }
    }
    classes
}
