//! Methods whose objects may have a finaliser.
//!
//! A *tangle* is a seeded method that does little but get, copy and drop such objects, in any control flow. Real code
//! seldom needs a keeper, and tangles need one in every kind of place.

use crate::method;
use dexalloc_testkit::Random;

/// `$a` and `$b` are registers with objects, `$n` is one with a number, and `$t` is a temporary. `$to` is any label,
/// `$next` that of the next statement, and `$own` one that no other statement has.
const STATEMENTS: [&str; 24] = [
    "sget-object $a, LA;->any:Ljava/lang/Object;",
    "sget-object $a, LD;->some:LD;",
    "invoke-static {}, LA;->get()Ljava/lang/Object; | move-result-object $a",
    "new-instance $t, LD; | invoke-direct {$t}, LD;-><init>()V | move-object $a, $t",
    "new-array $a, $n, [I",
    "sget-object $a, LD;->all:[LD; | aget-object $a, $a, $n",
    "check-cast $b, LD; | iget-object $a, $b, LD;->next:LD;",
    "move-object $a, $b",
    "const/4 $a, 0",
    "const-string $a, \"x\"",
    "check-cast $a, Ljava/lang/String;",
    "invoke-static {}, LA;->run()V",
    "invoke-static {$a}, LA;->use(Ljava/lang/Object;)V",
    "if-eqz $n, $to",
    "if-eqz $a, $to",
    "if-eq $a, $b, $to",
    "const/4 $t, 0 | if-eqz $t, $to",
    "instance-of $t, $a, LD; | if-eqz $t, $to",
    "move-object $a, $b | instance-of $t, $a, LD; | if-nez $t, $to",
    "sget $t, LA;->s:I | if-eqz $t, $own | instance-of $t, $a, LD; | $own | if-nez $t, $to",
    "if-eqz $n, $next | invoke-static {}, LA;->run()V | goto $to",
    "if-eqz $n, $next | invoke-static {}, LA;->run()V | return-void",
    "if-nez $n, $next | sget-object $a, LA;->error:Ljava/lang/Throwable; | throw $a",
    "packed-switch $n, $own",
];

fn tangle(random: &mut Random) -> String {
    let (length, objects) = (4 + random.below(20), 2 + random.below(4));
    let mut lines = vec![".locals 7 | sget v5, LA;->s:I".to_owned()];
    lines.extend((0..objects).map(|register| format!("const/4 v{register}, 0")));
    let mut ending = vec![format!(
        ":at{length} | invoke-static {{}}, LA;->run()V | return-void"
    )];
    for at in 0..length {
        // No branch may lead to itself.
        let to = match random.below(length + 1) {
            to if to < at && random.percent(40) => to,
            _ => at + 1 + random.below(length - at),
        };
        let statement = random.pick(&STATEMENTS);
        if statement.contains("switch") {
            ending.push(format!(
                ":own{at} | .packed-switch 0 | :at{to} | .end packed-switch"
            ));
        }
        let statement = (statement.replace("$to", &format!(":at{to}")))
            .replace("$next", &format!(":at{}", at + 1))
            .replace("$own", &format!(":own{at}"))
            .replace("$a", &format!("v{}", random.below(objects)))
            .replace("$b", &format!("v{}", random.below(objects)))
            .replace("$n", "v5")
            .replace("$t", "v6");
        lines.push(format!(":at{at} | {statement}"));
    }
    if random.percent(50) {
        let (start, handler) = (random.below(length), random.below(length + 1));
        let end = start + 1 + random.below(length - start);
        ending.push(format!(".catchall {{:at{start} .. :at{end}}} :at{handler}"));
    }
    [lines, ending].concat().join("|")
}

/// `compile` fails if the method is skipped, or if the checker refuses its new code.
#[test]
fn each_tangle_gets_code_that_the_checker_accepts() {
    for seed in 0..3000 {
        let code = method("static m()V", &tangle(&mut Random::new(seed))).with_finaliser();
        code.at([15, 21, 30][seed as usize % 3]).compile();
    }
}

/// The test overwrites the object in v1, whose keeper must not be cleared on the path that skips the test.
#[test]
fn a_keeper_is_cleared_before_a_branch_that_other_paths_share() {
    let code = method(
        "static m(I)V",
        ".locals 3 | sget-object v1, LA;->any:Ljava/lang/Object; | :a | sget-object v0, LA;->any:Ljava/lang/Object;
         if-eqz p0, :b | :b | move-object v1, v0 | :caught | sget v2, LA;->s:I | if-eqz v2, :shared | instance-of v1, v1, LB;
         :shared | if-nez p0, :end | invoke-static {}, LA;->run()V | :end | return-void | .catchall {:a .. :b} :caught",
    );
    code.with_finaliser().has(1, "if-nez");
}

/// Without the keeper's null, the default arm is empty and the switch does nothing.
#[test]
fn a_switch_stays_if_a_keeper_is_cleared_in_its_default_arm() {
    let code = method(
        "static m(I)V",
        ".locals 1 | sget-object v0, LA;->any:Ljava/lang/Object; | packed-switch p0, :cases | const/4 v0, 0
         :join | invoke-static {}, LA;->run()V | return-void | :cases | .packed-switch 0 | :join | .end packed-switch",
    );
    code.has(0, "packed-switch");
    code.with_finaliser().has(1, "packed-switch");
}

/// If the two loads shared one instruction, the second round would overwrite the object of the first load.
#[test]
fn a_load_before_a_loop_is_not_shared_with_the_one_in_it() {
    let code = method(
        "static m()V",
        ".locals 3 | sget-object v0, LA;->any:Ljava/lang/Object;
         :again | sget-object v1, LA;->any:Ljava/lang/Object; | const/4 v2, 0 | if-eqz v2, :again | return-void",
    );
    code.at(15).has(1, "sget-object");
    code.at(15).with_finaliser().has(2, "sget-object");
}

/// The branch needs the object gone, and the handler of the test before it needs the object held.
#[test]
fn no_null_goes_before_a_type_test_whose_handler_needs_the_object() {
    let code = method(
        "static m()V",
        ".locals 2 | :again | sget-object v1, LA;->any:Ljava/lang/Object; | sget-object v0, LA;->o:LA;
         :a | instance-of v1, v0, LB; | if-nez v1, :again | :b | invoke-static {}, LA;->run()V | return-void
         .catchall {:a .. :b} :b",
    );
    code.with_finaliser().has(1, "instance-of");
}
