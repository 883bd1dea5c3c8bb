//! For each device rule, a rewrite that does the same as the original, and that only this rule refuses.

use crate::{Case, edited};
use dexalloc_checker::{DeviceRules, FaultKind, device_rule_names};

/// The rule, the method's header, the original, and the places that the mutant changes.
type Mutant = (
    &'static str,
    &'static str,
    &'static str,
    &'static [(&'static str, &'static str)],
);

#[rustfmt::skip]
const MUTANTS: &[Mutant] = &[
    ("switch-max-key", "static f(I)I",
        ".registers 2  const v0, 0x7fffffff  if-eq p0, v0, :a  return p0  :a const/4 v0, 0  return v0",
        &[("if-eq p0, v0, :a", "sparse-switch p0, :keys"),
          ("return v0", "return v0\n :keys .sparse-switch 0x7fffffff -> :a .end sparse-switch")]),
    ("not", "static f(I)I",
        ".registers 1  xor-int/lit8 p0, p0, -1  return p0",
        &[("xor-int/lit8 p0, p0, -1", "not-int p0, p0")]),
    ("compare-two-branches", "static f(JJ)V",
        ".registers 5  cmp-long v0, p0, p2  if-ltz v0, :a  cmp-long v0, p0, p2  if-gtz v0, :a
         invoke-static {}, LA;->g()V  :a return-void",
        &[("cmp-long v0, p0, p2  if-gtz", "if-gtz")]),
    ("fresh-double", "static f(ID)D",
        ".registers 5  int-to-double v0, p0  invoke-static {}, LA;->g()V  add-double/2addr v0, p1  return-wide v0",
        &[("int-to-double v0, p0", ""), ("add-double", "int-to-double v0, p0  add-double")]),
    ("final-throw", "static f(ILjava/lang/Throwable;)V",
        ".registers 2  :a add-int/lit8 p0, p0, -1  if-nez p0, :a  goto :c  :b throw p1  :c goto :b",
        &[("goto :c  :b throw p1  :c goto :b", "throw p1")]),
    ("this-overwritten", "f()I",
        ".registers 2  iget v0, p0, LA;->f:I  return v0",
        &[("iget v0", "iget p0"), ("return v0", "return p0")]),
    ("compare-over-operand", "static f(JJ)I",
        ".registers 5  cmp-long v0, p0, p2  return v0",
        &[("cmp-long v0", "cmp-long p3"), ("return v0", "return p3")]),
    ("long-to-int-in-place", "static f(J)I",
        ".registers 3  long-to-int v0, p0  return v0",
        &[("long-to-int v0", "long-to-int p0"), ("return v0", "return p0")]),
    ("mul-2addr", "static f(II)I",
        ".registers 2  mul-int p0, p0, p1  return p0",
        &[("mul-int p0, p0", "mul-int/2addr p0")]),
    ("mul-over-second", "static f(II)I",
        ".registers 2  mul-int p0, p0, p1  return p0",
        &[("p0, p0, p1", "p0, p1, p0")]),
    ("constant-after-compare", "static f(JJ)I",
        ".registers 6  const/4 v1, 5  cmp-long v0, p0, p2  if-ltz v0, :a  return v0  :a return v1",
        &[("const/4 v1, 5", ""), ("if-ltz", "const/4 v1, 5  if-ltz")]),
    ("moved-constant", "static f()V",
        ".registers 2  const/16 v0, 99  const/16 v1, 99  invoke-static {v0, v1}, LA;->g(II)V  return-void",
        &[("const/16 v1, 99", "move v1, v0")]),
    ("handler-at-loop-test", "static f(I)V",
        ".registers 1  :test if-eqz p0, :done  :a invoke-static {}, LA;->g()V  :b goto :test  :done return-void
         :caught nop  goto :test  .catchall {:a .. :b} :caught",
        &[("nop", "")]),
    ("stale-handler", "static f(I)I",
        ".registers 2  if-eqz p0, :in  :a invoke-static {}, LA;->g()V  :in const/4 v0, 1  invoke-static {}, LA;->g()V
         :b return v0  :caught move-exception v0  return p0  .catchall {:a .. :b} :caught",
        &[("move-exception v0", "")]),
    ("forwarding-constructor", "constructor <init>(DDLB;)V",
        ".registers 7  const/4 v0, 0  invoke-direct/range {p0 .. p5}, LA;-><init>(DDLB;)V  return-void",
        &[(".registers 7  const/4 v0, 0", ".registers 6")]),
    ("mul-long-at-target", "static f(JI)J",
        ".registers 5  if-nez p2, :a  return-wide p0  :a const-wide/16 v0, 10  mul-long v0, v0, p0
         add-long/2addr v0, p0  return-wide v0",
        &[("const-wide/16 v0, 10", ""), ("if-nez", "const-wide/16 v0, 10  if-nez")]),
    ("goto-next", "static f()V",
        ".registers 0  return-void",
        &[("return-void", "goto :a  :a return-void")]),
    ("filler", "static f()V",
        ".registers 0  return-void",
        &[("return-void", "return-void  return-void")]),
    ("unsure-handler", "static f()V",
        r#".registers 1  :a invoke-static {}, LA;->g()V  :b const-string v0, "unused"  :c return-void
           :caught move-exception v0  return-void
           .catch LModern; {:a .. :b} :caught  .catch Ljava/lang/Error; {:b .. :c} :caught"#,
        &[(r#"const-string v0, "unused""#, ""), (".catch Ljava/lang/Error; {:b .. :c} :caught", "")]),
    ("aget-wide-over-array", "static f([JI)J",
        ".registers 4  aget-wide v0, p0, p1  return-wide v0",
        &[("aget-wide v0", "aget-wide p0"), ("return-wide v0", "return-wide p0")]),
    ("copied-new-string", "static f()Ljava/lang/String;",
        ".registers 2  new-instance v0, Ljava/lang/String;  invoke-direct {v0}, Ljava/lang/String;-><init>()V
         return-object v0",
        &[("invoke-direct {v0}", "move-object v1, v0  invoke-direct {v1}")]),
    ("shared-move-exception", "static f()V",
        ".registers 1  :a invoke-static {}, LA;->g()V  :b return-void  :one move-exception v0  throw v0
         :two move-exception v0  throw v0
         .catch Ljava/lang/Error; {:a .. :b} :one  .catch Ljava/lang/Exception; {:a .. :b} :two",
        &[(":two move-exception v0  throw v0", ""), ("} :two", "} :one")]),
    ("doubt-in-try", "static f(LModern;)LA;",
        ".registers 2  :a invoke-static {}, LA;->g()V  :b return-object p0  :c move-exception v0  throw v0
         .catchall {:a .. :b} :c",
        &[("{:a .. :b}", "{:a .. :c}")]),
    ("half-overlap", "static f(J)J",
        ".registers 4  neg-long v0, p0  return-wide v0",
        &[("neg-long v0", "neg-long v1"), ("return-wide v0", "return-wide v1")]),
];

fn mutated(original: &str, changes: &[(&str, &str)]) -> String {
    let change = |text: String, &(from, to): &(&str, &str)| edited(&text, from, to);
    changes.iter().fold(original.to_owned(), change)
}

#[test]
fn each_rule_refuses_its_mutant_up_to_its_level() {
    for (name, last_level) in device_rule_names() {
        let mutant = MUTANTS.iter().find(|mutant| mutant.0 == name);
        let &(_, header, original, changes) =
            mutant.unwrap_or_else(|| panic!("no mutant for {name}"));
        let new = &mutated(original, changes);
        let case = Case {
            header,
            original,
            new,
            min_sdk: last_level.min(99),
            device_rules: DeviceRules::Release,
        };
        let verdict = |case: Case<'_>| case.verdicts(&[], |_| {}).remove(0);
        let fault = verdict(case).expect_err(name);
        assert!(
            fault.kind == FaultKind::Device && fault.message.contains(name),
            "{name}: {fault}"
        );
        assert_eq!(
            verdict(Case {
                original: new,
                ..case
            }),
            Ok(()),
            "{name} in the original"
        );
        assert_eq!(
            verdict(Case {
                device_rules: DeviceRules::Off,
                ..case
            }),
            Ok(()),
            "{name} turned off"
        );
        if let Some(min_sdk) = last_level.checked_add(1) {
            assert_eq!(
                verdict(Case { min_sdk, ..case }),
                Ok(()),
                "{name} on later devices"
            );
        }
    }
}

#[test]
fn a_debugger_needs_this_on_every_device() {
    let mutant = MUTANTS.iter().find(|mutant| mutant.0 == "this-overwritten");
    let &(_, header, original, changes) = mutant.unwrap();
    let case = Case {
        header,
        original,
        new: &mutated(original, changes),
        min_sdk: 35,
        device_rules: DeviceRules::Debuggable,
    };
    case.expect_fault(FaultKind::Device, "`this`");
    assert_eq!(
        Case {
            device_rules: DeviceRules::Release,
            ..case
        }
        .check(),
        Ok(())
    );
}

#[test]
fn one_instance_in_the_original_does_not_allow_two() {
    let original = ".registers 2  mul-int/2addr p0, p1  mul-int p0, p0, p1  return p0";
    let case = Case {
        header: "static f(II)I",
        original,
        new: &edited(original, "mul-int p0, p0", "mul-int/2addr p0"),
        min_sdk: 22,
        device_rules: DeviceRules::Release,
    };
    case.expect_fault(FaultKind::Device, "mul-2addr");
}
