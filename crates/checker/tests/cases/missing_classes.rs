//! Rewrites that are right on a device with every class, and wrong on one that lacks some.

use crate::{Case, accepts, edited, parse};
use dexalloc_checker::{Checker, FaultKind};

const CAST: &str = "check-cast p0, LA;";

#[test]
fn an_upcast_stays_if_the_class_may_not_load() {
    for usage in [
        "return-object p0",
        "iget-object p0, p0, LA;->o:LA;  return-object p0",
        "invoke-static {p0}, LD;->g(LA;)V  const/4 p0, 0  return-object p0",
    ] {
        let original = format!(".registers 1  {CAST}  {usage}");
        let new = edited(&original, CAST, "");
        let case = accepts("static f(LB;)LA;", &original, &new);
        Case {
            header: "static f(LModern;)LA;",
            ..case
        }
        .expect_fault(FaultKind::Invalid, "LModern; is used as LA;");
    }
}

#[test]
fn a_class_of_the_platform_is_sure_from_its_own_level() {
    let original = ".registers 1  const/4 v0, 0  check-cast v0, Ljava/util/Optional;  return-void";
    let case = accepts("static f()V", original, ".registers 0  return-void");
    assert_eq!(
        Case {
            min_sdk: 24,
            ..case
        }
        .check(),
        Ok(())
    );
    Case {
        min_sdk: 23,
        ..case
    }
    .expect_fault(FaultKind::Differs, "check-cast");
}

#[test]
fn an_argument_does_not_vouch_for_a_returned_value() {
    let original = ".registers 2  if-eqz p1, :a  invoke-static {p0}, LD;->g(LA;)V  :a check-cast p0, LA;  return-object p0";
    let case = accepts("static f(LModern;I)LA;", original, original);
    Case {
        new: &edited(original, CAST, ""),
        ..case
    }
    .expect_fault(FaultKind::Invalid, "LModern; is used as LA;");
}

#[test]
fn a_doubt_stays_at_its_instruction() {
    let original = ".registers 3  move-object v0, p0  check-cast v0, LA;  if-eqz p1, :a
        invoke-static {p0}, LD;->first(LA;)V  return-object p0  :a invoke-static {v0}, LD;->second(LA;)V  return-object v0";
    let case = accepts("static f(LModern;I)LA;", original, original);
    Case {
        new: &edited(original, ":a invoke-static {v0}", ":a invoke-static {p0}"),
        ..case
    }
    .expect_fault(FaultKind::Invalid, "the original does not");
    Case {
        new: &edited(original, "invoke-static {p0}", "invoke-static {v0}"),
        ..case
    }
    .expect_fault(FaultKind::Invalid, "now sees the code behind");
}

#[test]
fn a_tested_register_still_passes_for_its_declared_class() {
    let original =
        ".registers 3  move-object v1, p0  nop  instance-of v0, p0, LNewer;  if-eqz v0, :a
        invoke-static {v1}, LD;->g(LModern;)V  :a return-void";
    let tested = edited(original, "{v1}", "{p0}");
    accepts("static f(LModern;)V", original, &tested);
    accepts("static f(LModern;)V", &tested, original);
}

#[test]
fn the_handler_of_a_missing_class_keeps_its_move_exception() {
    let original = ".registers 1  :a invoke-static {}, LA;->g()V  :b return-void  :c move-exception v0  return-void
        .catch Ljava/lang/ReflectiveOperationException; {:a .. :b} :c";
    let new = edited(original, "move-exception v0", "");
    let case = accepts("static f()V", original, &new);
    Case {
        min_sdk: 18,
        ..case
    }
    .expect_fault(FaultKind::Invalid, "move-exception");
}

#[test]
fn an_element_of_a_filled_array_keeps_its_cast() {
    let original = ".registers 1  check-cast p0, LA;  filled-new-array {p0}, [LA;  return-void";
    let case = accepts("static f(LB;)V", original, original);
    let case = Case {
        new: &edited(original, CAST, ""),
        ..case
    };
    assert_eq!(
        Case {
            min_sdk: 35,
            ..case
        }
        .check(),
        Ok(())
    );
    Case {
        min_sdk: 34,
        ..case
    }
    .expect_fault(FaultKind::Invalid, "LB; is used as LA;");
}

#[test]
fn only_a_static_method_shows_its_class_to_be_initialised() {
    let original =
        ".registers 4  iget v0, p0, LA;->f:I  sget v1, LA;->s:I  iget v2, p0, LA;->f:I  return v2";
    let new = edited(original, "iget v2, p0, LA;->f:I", "move v2, v0");
    let case = accepts("static f(LA;)I", original, &new);
    Case {
        header: "f()I",
        ..case
    }
    .expect_fault(FaultKind::Differs, "");
}

#[test]
fn an_edit_may_do_more_but_must_verify_everywhere() {
    let verdict = |header, edit: &str| {
        let edit = format!(".registers 1  {edit}  return-void");
        let program = parse(header, &[".registers 1  return-void", &edit]);
        let (symbols, [original, edit]) = (program.symbols(), &program.methods[..]) else {
            panic!("two methods")
        };
        let method = original.method(&symbols);
        let verdict =
            Checker::default().check_edit(&method, (&original.body, None), &edit.body, 21);
        verdict.map(drop).map_err(|fault| fault.kind)
    };
    let call = "invoke-static {p0}, LD;->g(LA;)V";
    assert_eq!(verdict("static f(LB;)V", call), Ok(()));
    assert_eq!(
        verdict("static f(LModern;)V", call),
        Err(FaultKind::Invalid)
    );
    assert_eq!(
        verdict("static f(LB;)V", "monitor-enter p0"),
        Err(FaultKind::Lock)
    );
    let to_context = "invoke-static {p0}, LD;->g(Landroid/content/Context;)V";
    assert_eq!(
        verdict("static f(Landroid/app/Activity;)V", to_context),
        Ok(())
    );
}
