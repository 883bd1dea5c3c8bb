//! The checker against damaged output and faulty passes, with ART as the judge. It lives here because the checker
//! needs the compiler's hints. `DEXALLOC_MUTANT_PROGRAMS` sets the length of the run, and `DEXALLOC_ACCEPTED_MUTANTS`
//! names a file in which to list the mutants that the checker accepts.
//!
//! A mutant that the checker accepts must verify on ART and print what the original does. It is typically harmless for
//! one of these reasons:
//!
//! | Reason | Example |
//! |---|---|
//! | No run comes to the change. | The back edge of a loop that runs once; the handler of a division by 5. |
//! | The value is the same. | A repeated load with only a cast between; `x % 1` for `x % -1`; swapped operands of `if-eq`. |
//! | The registers are renamed throughout, or the one written is dead. | A pair moved into a free register. |
//! | Nothing there can throw. | A try range stretched over arithmetic; a cast after `instance-of`. |
//! | The order or the way does not matter. | Two handlers with one target; a jump into an equal tail. |
//!
//! The mutants are also given to `optimize`, which must skip the invalid ones and rewrite the rest.

use crate::verify::{Severity, Verification};
use crate::{Effort, Options, Pass};
use dexalloc_checker::{Checker, DeviceRules, Line, Lines, Rewrite};
use dexalloc_compile::{Compiler, Route, Settings, Source};
use dexalloc_dex::{Body, Container, DebugInfo, NO_INDEX};
use dexalloc_emit::lines::LineTable;
use dexalloc_linking::{ClassTable, Method, Origin, Symbols};
use dexalloc_testkit::{
    Generator, Mutation, Oracle, Random, Victim, debug_info, generated_case, replace_methods,
    scratch,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::{env, fs};

const SETTINGS: Settings = Settings {
    min_sdk: 26,
    effort: Effort::Default,
    enabled: [true; Pass::ALL.len()],
    reserved: 0,
    debuggable: false,
};
const ROUNDS_PER_PROGRAM: usize = 3;

/// New code for a method, with the compiler's hints.
struct Candidate {
    code: Victim,
    stands_for: Vec<u32>,
}

struct Mutant {
    signature: String,
    mutation: &'static str,
    body: Body,
    debug: DebugInfo,
    is_accepted: bool,
    /// The method before and after the damage.
    listing: String,
}

#[derive(Default)]
struct Workshop {
    compiler: Compiler,
    checker: Checker,
    /// How many mutants each kind of fault has made.
    made: HashMap<&'static str, usize>,
}

impl Workshop {
    fn compile(&mut self, method: Method<'_>, input: &Victim) -> Option<Candidate> {
        self.checker.verify(&method, &input.body).ok()?;
        let source = Source {
            method,
            body: &input.body,
            lines: &input.lines,
            locals: None,
            anchors: &[],
            goal: None,
        };
        let new = self
            .compiler
            .compile(source, &SETTINGS, Route::Plain, &mut ())
            .ok()?
            .code;
        let line = |&origin: &u32| {
            input.lines[if origin == NO_INDEX {
                0
            } else {
                origin as usize
            }]
        };
        let code = Victim {
            body: new.body.clone(),
            lines: new.origins.iter().map(line).collect(),
        };
        Some(Candidate {
            code,
            stands_for: new.stands_for.clone(),
        })
    }

    /// `None` if the candidate cannot be encoded.
    fn accepts(
        &mut self,
        method: Method<'_>,
        original: &Victim,
        candidate: &mut Candidate,
    ) -> Option<bool> {
        let (mut code_item, mut debug_item) = (Vec::new(), Vec::new());
        candidate.code.body.encode(&mut code_item).ok()?;
        debug_info(&candidate.code.body, candidate.code.lines.iter().copied())
            .encode(&mut debug_item);
        let lines: Vec<Line> = original.lines.iter().copied().map(Line::from).collect();
        let rewrite = Rewrite {
            original: &original.body,
            code_item: &code_item,
            lines: Lines::Same {
                original: &lines,
                debug_item: Some(&debug_item),
            },
            stands_for: &candidate.stands_for,
            token: None,
            min_sdk: SETTINGS.min_sdk,
            device_rules: DeviceRules::Off,
        };
        self.checker
            .verify(&method, &original.body)
            .expect("generated code is valid");
        Some(self.checker.check(&method, &rewrite).is_ok())
    }

    /// `None` if the fault finds no place, or leaves no trace in the output.
    fn mutant(
        &mut self,
        mutation: Mutation,
        method: Method<'_>,
        original: &Victim,
        sound: &Candidate,
        random: &mut Random,
    ) -> Option<Mutant> {
        let is_of_output = Mutation::OF_OUTPUT
            .iter()
            .any(|other| other.name == mutation.name);
        let before = if is_of_output { &sound.code } else { original };
        let after = mutation.apply(before, random)?;
        let mut candidate = match is_of_output {
            true => Candidate {
                code: after.clone(),
                stands_for: sound.stands_for.clone(),
            },
            false => self
                .compile(method, &after)
                .filter(|new| new.code.body != sound.code.body)?,
        };
        let is_accepted = self.accepts(method, original, &mut candidate)?;
        *self.made.entry(mutation.name).or_default() += 1;
        let Victim { body, lines } = candidate.code;
        Some(Mutant {
            signature: String::new(),
            mutation: mutation.name,
            debug: debug_info(&body, lines),
            body,
            is_accepted,
            listing: if is_accepted {
                format!("--- before\n{}--- after\n{}", before.body, after.body)
            } else {
                String::new()
            },
        })
    }

    /// For each round, a mutant of nearly every generated method, by its position in the file.
    fn mutants(&mut self, program: &[u8], random: &mut Random) -> Vec<BTreeMap<usize, Mutant>> {
        let container = Container::parse(program).unwrap();
        let (dex, mut classes) = (&container.files()[0], ClassTable::default());
        classes.add_dex(dex, Origin::App(0), false);
        let symbols = Symbols::of(dex, &classes).unwrap();
        let mut rounds: Vec<_> = (0..ROUNDS_PER_PROGRAM).map(|_| BTreeMap::new()).collect();
        for (position, item) in dex.methods().iter().enumerate() {
            let signature = dex.method_signature(item.index);
            if generated_case(&signature).is_none() {
                continue;
            }
            let method = Method {
                symbols: &symbols,
                index: item.index,
                access: item.access,
            };
            let (mut body, mut table) = (Body::default(), LineTable::default());
            body.decode(dex.code(item)).unwrap();
            table.read(&body, dex.debug_item(item), false).unwrap();
            let original = Victim {
                body,
                lines: table.lines().to_vec(),
            };
            let mut sound = self
                .compile(method, &original)
                .expect("generated code compiles");
            // To refuse a mutant shows nothing unless the sound code is accepted.
            if self.accepts(method, &original, &mut sound) != Some(true) {
                continue;
            }
            for round in &mut rounds {
                // The rarest first, since some faults find a place in few methods.
                let mut mutations = [Mutation::OF_OUTPUT, Mutation::OF_PASSES].concat();
                mutations.sort_by_key(|mutation| self.made.get(mutation.name).copied());
                let mutant = mutations
                    .into_iter()
                    .find_map(|mutation| self.mutant(mutation, method, &original, &sound, random));
                round.extend(mutant.map(|mutant| {
                    (
                        position,
                        Mutant {
                            signature: signature.clone(),
                            ..mutant
                        },
                    )
                }));
            }
        }
        rounds
    }
}

#[derive(Default)]
struct Counts {
    mutants: usize,
    refused_by_art: usize,
    accepted: usize,
}

#[derive(Default)]
struct Findings {
    counts: BTreeMap<&'static str, Counts>,
    /// How often ART refuses one class in place of another and `verify` does not, by what the object is used as.
    beyond_verify: BTreeMap<&'static str, usize>,
    accepted_listings: String,
    faults: Vec<String>,
}

fn with_mutants(
    program: &[u8],
    mutants: &BTreeMap<usize, Mutant>,
    wanted: impl Fn(&Mutant) -> bool,
) -> Vec<u8> {
    replace_methods(program, |position| {
        mutants
            .get(&position)
            .filter(|mutant| wanted(mutant))
            .map(|mutant| (mutant.body.clone(), mutant.debug.clone()))
    })
}

fn role_of_wrong_class(message: &str) -> Option<&'static str> {
    match message.matches("Reference: ").count() {
        1 if message.contains("cannot access instance field") => Some("the holder of a field"),
        2 if message.contains("'this' argument") => Some("a receiver"),
        2 => Some("a value"),
        _ => None,
    }
}

impl Findings {
    /// As input, the invalid mutants are skipped and all others rewritten.
    fn judge_containment(&mut self, dex: &[u8], verification: &Verification) {
        let mut options = Options::default();
        options.force_rewrite = true;
        let report = crate::optimize(dex, &options).unwrap().report;
        let invalid = verification
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Invalid);
        let invalid: BTreeSet<_> = invalid.map(|finding| &finding.method).collect();
        let (skipped, valid): (Vec<_>, Vec<_>) = report
            .skipped
            .iter()
            .partition(|kept| invalid.contains(&kept.method));
        assert_eq!(skipped.len(), invalid.len());
        let kept = valid.into_iter().chain(&report.rejected);
        self.faults.extend(kept.map(|kept| {
            format!(
                "{} is valid but not rewritten: {}",
                kept.method, kept.reason
            )
        }));
    }

    /// Compares the checker and `verify` with ART's verifier. Mutants that ART refuses no longer count as accepted.
    fn judge_verdicts(
        &mut self,
        art: &Oracle,
        program: &[u8],
        mutants: &mut BTreeMap<usize, Mutant>,
    ) {
        let (folder, all) = (scratch(), with_mutants(program, mutants, |_| true));
        let file = folder.path().join("all.dex");
        fs::write(&file, &all).unwrap();
        let verdict = art.verify(&file);
        let by_art: HashMap<_, _> = verdict
            .findings
            .iter()
            .map(|finding| (&finding.method[..], finding))
            .collect();
        assert!(
            !by_art.contains_key("-"),
            "ART does not open the file: {:?}",
            by_art["-"]
        );
        let verification = crate::verify(&all, &Options::default()).unwrap();
        self.judge_containment(&all, &verification);
        let by_us: HashMap<_, _> = verification
            .findings
            .iter()
            .map(|finding| (&finding.method[..], finding))
            .collect();
        for mutant in mutants.values_mut() {
            let (theirs, ours) = (
                by_art.get(&mutant.signature[..]),
                by_us.get(&mutant.signature[..]),
            );
            let what = format!("{} ({})", mutant.signature, mutant.mutation);
            match (
                theirs.map(|finding| (&finding.kind[..], &finding.message)),
                ours.map(|finding| finding.severity),
            ) {
                (None | Some(("SOFT", _)), None) => {}
                (Some(("HARD", _)), Some(Severity::Invalid))
                | (Some(("LOCK", _)), Some(Severity::Lock)) => {}
                (Some(("HARD", message)), None)
                    if let Some(role) = role_of_wrong_class(message) =>
                {
                    *self.beyond_verify.entry(role).or_default() += 1
                }
                _ => self
                    .faults
                    .push(format!("{what}: ART says {theirs:?}, and verify {ours:?}")),
            }
            if mutant.is_accepted && theirs.is_some() {
                self.faults.push(format!(
                    "{what} is accepted, but ART says {theirs:?}\n{}",
                    mutant.listing
                ));
                mutant.is_accepted = false;
            }
            let counts = self.counts.entry(mutant.mutation).or_default();
            counts.mutants += 1;
            counts.refused_by_art += usize::from(theirs.is_some());
            counts.accepted += usize::from(mutant.is_accepted);
            if mutant.is_accepted {
                write!(self.accepted_listings, "=== {what}\n{}", mutant.listing).unwrap();
            }
        }
    }

    fn judge_output(
        &mut self,
        expected: &[String],
        actual: &[String],
        mutants: &BTreeMap<usize, Mutant>,
    ) {
        for case in (0..expected.len()).filter(|&case| expected[case] != actual[case]) {
            let suspects = mutants.values().filter(|mutant| {
                mutant.is_accepted && generated_case(&mutant.signature) == Some(case)
            });
            let suspects: Vec<_> = suspects
                .map(|mutant| format!("({})\n{}", mutant.mutation, mutant.listing))
                .collect();
            self.faults.push(format!(
                "Case{case} prints something else with what is accepted: {}",
                suspects.concat()
            ));
        }
    }
}

#[test]
fn every_mutant_that_art_refuses_or_that_prints_something_else_is_refused() {
    let Some(art) = Oracle::find() else { return };
    let programs: u64 =
        env::var("DEXALLOC_MUTANT_PROGRAMS").map_or(1, |count| count.parse().unwrap());
    let (generator, folder) = (Generator::new(&art, 400), scratch());
    let run = |dex: &[u8]| {
        let file = folder.path().join("program.dex");
        fs::write(&file, dex).unwrap();
        generator.run(&file, true)
    };
    let (mut workshop, mut findings) = (Workshop::default(), Findings::default());
    for seed in 0..programs {
        let program = generator.program(seed);
        let expected = run(&program);
        for mut mutants in workshop.mutants(&program, &mut Random::new(seed)) {
            findings.judge_verdicts(&art, &program, &mut mutants);
            let actual = run(&with_mutants(&program, &mutants, |mutant| {
                mutant.is_accepted
            }));
            findings.judge_output(&expected, &actual, &mutants);
        }
    }

    println!(
        "| Fault | Mutants | ART's verifier refuses | The checker accepts |\n|---|---:|---:|---:|"
    );
    for (
        name,
        Counts {
            mutants,
            refused_by_art,
            accepted,
        },
    ) in &findings.counts
    {
        println!("| {name} | {mutants} | {refused_by_art} | {accepted} |");
    }
    let total: usize = findings.counts.values().map(|counts| counts.mutants).sum();
    println!(
        "{total} mutants. ART alone finds a wrong class in: {:?}",
        findings.beyond_verify
    );
    if let Some(file) = env::var_os("DEXALLOC_ACCEPTED_MUTANTS") {
        fs::write(file, &findings.accepted_listings).unwrap();
    }
    assert!(
        findings.faults.is_empty(),
        "{} faults:\n{}",
        findings.faults.len(),
        findings.faults.join("\n")
    );
    assert!(
        total > programs as usize * generator.methods_per_program() * ROUNDS_PER_PROGRAM * 9 / 10
    );
    assert_eq!(
        findings.counts.len(),
        Mutation::OF_OUTPUT.len() + Mutation::OF_PASSES.len()
    );
}

#[test]
fn each_pass_has_mutants_aimed_at_it() {
    // `recolour`, `names` and `window` only choose registers, which the faults of an allocator cover. `inline` and
    // `private-calls` have their mutants in `tests/misled_compiler.rs`.
    for pass in Pass::ALL.iter().filter(|pass| {
        !matches!(
            pass,
            Pass::Recolour | Pass::Names | Pass::Window | Pass::Inline | Pass::PrivateCalls
        )
    }) {
        assert!(
            Mutation::OF_PASSES
                .iter()
                .any(|mutation| mutation.name == pass.name()),
            "{pass:?} has none"
        );
    }
}
