//! The analysis that a watch list drives gives its sites the same types as the full one.

use dexalloc_dex::Opcode;
use dexalloc_ir::{BlockId, Cfg, Function, Lifter, Renamer, Renaming};
use dexalloc_linking::TypeId;
use dexalloc_smali::Program;
use dexalloc_testkit::Random;
use dexalloc_typeflow::{Site, Type, TypeFlow};

const CLASSES: &str = "
    .class public interface abstract LI; .super Ljava/lang/Object;
    .class public LB; .super LA; .implements LI;
    .class public LC; .super LA; .implements LI;
    .class public LD; .super LB;
    .class public LE; .super LB;
    .class public LOrphan; .super LMissing;
    .class public LA; .super Ljava/lang/Object;
";
const TYPES: [&str; 12] = [
    "LA;",
    "LB;",
    "LC;",
    "LD;",
    "LD;",
    "LE;",
    "LE;",
    "LI;",
    "LOrphan;",
    "LMissing;",
    "[LD;",
    "[[LE;",
];
const REGISTERS: u32 = 4;

/// Branches, loops and a handler over references. The analysis does not ask that it verifies.
fn random_method(random: &mut Random) -> String {
    let length = random.between(4, 40);
    let mut text = format!("{CLASSES}.method static f(LB;)V\n.locals {REGISTERS}\n");
    text.extend((0..REGISTERS).map(|register| format!("const/4 v{register}, 0\n")));
    for position in 0..length {
        let (a, b, ty) = (
            random.below(REGISTERS),
            random.below(REGISTERS),
            random.pick(&TYPES),
        );
        let label = random.below(length);
        let statement = match random.below(12) {
            0 if ty.starts_with('L') => format!("new-instance v{a}, {ty}"),
            0 | 1 => format!("sget-object v{a}, LA;->field:{ty}"),
            2 => format!("move-object v{a}, p0"),
            3 | 4 => format!("move-object v{a}, v{b}"),
            5 => format!("aget-object v{a}, v{b}, v0"),
            6 | 7 => format!("if-eqz v{a}, :at{label}"),
            8 if random.percent(30) => format!("goto/32 :at{label}"),
            _ => format!("check-cast v{a}, {ty}"),
        };
        text += &format!(":at{position}\n{statement}\n");
    }
    let (start, handler) = (random.below(length), random.below(length));
    text + &format!(
        ":end\nreturn-void\n.catchall {{:at{start} .. :end}} :at{handler}\n.end method\n"
    )
}

fn cast_sites(function: &Function, cfg: &Cfg) -> Vec<Site> {
    let indices = cfg
        .order()
        .iter()
        .flat_map(|&block| function.inst_range(block).map(move |at| (block, at)));
    let casts = indices.filter(|&(_, at)| function.inst(at).op == Opcode::CHECK_CAST);
    casts
        .map(|(block, at)| Site::new(block, at, function.args(function.inst(at))[0]))
        .collect()
}

fn in_ssa_form(program: &Program, fold_copies: bool) -> (Function, Cfg) {
    let (mut function, mut cfg, text) = (Function::default(), Cfg::default(), &program.methods[0]);
    Lifter::default().lift(text.method(&program.symbols()), &text.body, &mut function);
    cfg.compute(&function);
    let renaming = Renaming {
        threshold: 0,
        count: text.body.registers,
        fold_copies,
        record: false,
    };
    Renamer::default()
        .rename(&mut function, &cfg, renaming)
        .unwrap();
    (function, cfg)
}

fn sorted(mut sites: Vec<Site>) -> Vec<Site> {
    sites.sort_by_key(|site| site.inst);
    sites
}

#[test]
fn watched_sites_get_the_types_of_the_full_analysis() {
    let (mut full, mut watch) = (TypeFlow::default(), TypeFlow::default());
    let (mut kept, mut dropped, mut retyped) = (0, 0, 0);
    for seed in 0..3000 {
        let random = &mut Random::new(seed);
        let text = random_method(random);
        let program = Program::parse(&text).unwrap();
        let (symbols, (mut function, cfg)) =
            (&program.symbols(), in_ssa_form(&program, seed % 2 == 0));

        let bound = symbols
            .classes
            .find(
                random
                    .pick(&["LA;", "LB;", "Ljava/lang/Object;"])
                    .as_bytes(),
            )
            .unwrap();
        let is_wanted = |site: &Site| site.ty.is_within(bound, symbols.classes);
        let mut all = cast_sites(&function, &cfg);
        all.retain(|_| random.percent(50));
        let mut expected = |function: &Function, sites: &[Site]| {
            full.analyse(function, &cfg, symbols);
            let typed = sites.iter().map(|site| Site {
                ty: full.type_of(function, symbols, site.value),
                ..*site
            });
            sorted(typed.filter(is_wanted).collect())
        };
        let mut sites = all.clone();
        watch.watch(&function, &cfg, symbols, &mut sites, is_wanted);
        assert_eq!(
            sorted(sites.clone()),
            expected(&function, &all),
            "seed {seed}:\n{text}"
        );
        (kept, dropped) = (kept + sites.len(), dropped + all.len() - sites.len());

        // A cast gets another class, as the result of an inlined call may.
        let Some(changed) = random.pick_from(cast_sites(&function, &cfg)) else {
            continue;
        };
        let TypeId(class) = symbols.classes.find(b"LD;").unwrap();
        function.inst_mut(changed.inst as usize).imm = class.into();
        let cached = |site: &Site| {
            sites
                .iter()
                .find(|kept| kept.inst == site.inst)
                .map_or(Type::Unknown, |kept| kept.ty)
        };
        let mut updated: Vec<Site> = all
            .iter()
            .map(|site| Site {
                ty: cached(site),
                ..*site
            })
            .collect();
        let changed: [BlockId; 1] = [changed.block];
        watch.watch_downstream(&function, &cfg, symbols, &changed, &mut updated, is_wanted);
        assert_eq!(
            sorted(updated.clone()),
            expected(&function, &all),
            "seed {seed}, after a change:\n{text}"
        );
        retyped += usize::from(sorted(updated) != sorted(sites));
    }
    assert!(
        kept > 1000 && dropped > 1000 && retyped > 100,
        "{kept} kept, {dropped} dropped, {retyped} retyped"
    );
}

#[test]
fn only_blocks_that_lead_to_an_open_site_are_visited() {
    let diamond = |name: char| {
        format!(
            "new-instance v0, LD;
             if-eqz p0, :{name}
             new-instance v0, LE;
             :{name}
             check-cast v0, LB;\n"
        )
    };
    let body: String = ('a'..='j').map(diamond).collect();
    let program = Program::parse(format!(
        "{CLASSES}.method static f(LB;)V .locals 1\n{body}return-void\n.end method"
    ))
    .unwrap();
    let (symbols, (function, cfg)) = (&program.symbols(), &in_ssa_form(&program, true));
    let visits = |work: &mut dyn FnMut(&mut TypeFlow)| {
        let mut flow = TypeFlow::default();
        work(&mut flow);
        flow.visits
    };
    let mut sites = cast_sites(function, cfg);
    assert_eq!(
        visits(&mut |flow| flow.analyse(function, cfg, symbols)),
        cfg.order().len() as u64
    );
    let for_first =
        visits(&mut |flow| flow.watch(function, cfg, symbols, &mut vec![sites[0]], |_| true));
    assert_eq!(for_first, u64::from(cfg.rank(sites[0].block)) + 1);

    TypeFlow::default().watch(function, cfg, symbols, &mut sites, |_| true);
    let last = [sites.pop().unwrap().block];
    assert_eq!(
        visits(&mut |flow| flow.watch_downstream(
            function,
            cfg,
            symbols,
            &last,
            &mut sites,
            |_| true
        )),
        0
    );
    assert!(
        sites.len() == 9
            && sites
                .iter()
                .all(|site| site.ty.id() == symbols.classes.find(b"LB;"))
    );
}
