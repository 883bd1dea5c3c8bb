//! Rewrites that compute the right values, but that some device would refuse or slow down.

use crate::{Case, accepts, edited};
use dexalloc_checker::{DeviceRules, FaultKind};

#[test]
fn an_unknown_class_is_used_only_as_the_original_used_it() {
    let original = ".registers 2  move-object v0, p0  check-cast v0, LY;
        invoke-static {p0}, LX;->g(LZ;)V  return-void";
    let case = accepts("static f(LX;)V", original, original);
    Case {
        new: &edited(original, "{p0}", "{v0}"),
        ..case
    }
    .expect_fault(FaultKind::Invalid, "LY; is used as LZ;");
}

#[test]
fn assignments_of_the_original_may_be_chained_only_through_sure_classes() {
    let original = ".registers 3  iput-object p1, p0, LA;->o:LA;  iget-object v0, p0, LA;->o:LA;
        invoke-static {v0}, LX;->g(Ljava/util/List;)V  return-void";
    let new = ".registers 2  iput-object p1, p0, LA;->o:LA;  invoke-static {p1}, LX;->g(Ljava/util/List;)V  return-void";
    let case = accepts("f(LB;)V", original, new);
    Case {
        header: "f(LModern;)V",
        ..case
    }
    .expect_fault(FaultKind::Invalid, "LModern; is used as");
}

#[test]
fn arrays_of_two_classes_do_not_merge_to_their_interface() {
    let original = ".registers 3  if-eqz p0, :c  return-object p1  :c return-object p2";
    let new = ".registers 3  if-eqz p0, :c  move-object p2, p1  :c return-object p2";
    let case = accepts("static f(I[LB;[LC;)[LA;", original, new);
    Case {
        header: "static f(I[LB;[LC;)[LI;",
        ..case
    }
    .expect_fault(FaultKind::Invalid, "is used as [LI;");
}

#[test]
fn dalvik_does_not_narrow() {
    let original = ".registers 2  instance-of v0, p0, LA;  if-eqz v0, :b  check-cast p0, LA;  iget v0, p0, LA;->f:I  :b return v0";
    let new = edited(original, "check-cast p0, LA;", "");
    let case = accepts("static f(Ljava/lang/Object;)I", original, &new);
    Case {
        min_sdk: 20,
        ..case
    }
    .expect_fault(FaultKind::Invalid, "is used as LA;");
}

#[test]
fn locks_verify_if_the_original_s_did() {
    let original = ".registers 2  monitor-enter p0  monitor-exit p0  return-void";
    let new = ".registers 2  move-object v0, p0  monitor-enter p0  monitor-exit v0  return-void";
    let apart = edited(new, "monitor-enter", "nop monitor-enter");
    Case {
        new: &apart,
        ..accepts("f()V", original, new)
    }
    .expect_fault(FaultKind::Lock, "last monitor");
    accepts("f()V", &apart, &apart);
}

#[test]
fn old_devices_copy_no_conflict() {
    let original = ".registers 3  const/4 v0, 1  if-nez p0, :a  :b return-void  :a const-string v0, \"\"  goto :b";
    let new = edited(original, "return-void", "move v1, v0  return-void");
    let case = accepts("static f(I)V", original, &new);
    Case {
        min_sdk: 22,
        ..case
    }
    .expect_fault(FaultKind::TypeConflict { register: 0 }, "API 22");
    assert_eq!(
        Case {
            min_sdk: 22,
            original: &new,
            ..case
        }
        .check(),
        Ok(())
    );
}

#[test]
fn instance_of_spares_the_source_of_the_move_before_it() {
    let original = ".registers 2  move-object v0, p0  nop  instance-of p0, v0, LA;  if-eqz p0, :b  :b return p0";
    let new = edited(original, "nop", "");
    let case = accepts("static f(Ljava/lang/Object;)I", original, &new);
    Case {
        min_sdk: 28,
        ..case
    }
    .expect_fault(FaultKind::Invalid, "API 28");
}

#[test]
fn dalvik_fixes_the_type_of_a_constant_at_its_first_use() {
    let original = ".registers 2  const/4 v0, 0  const/4 v1, 0  invoke-static {v0, v1}, LX;->g(FI)V  return-void";
    let new = edited(original, "{v0, v1}", "{v0, v0}");
    let case = accepts("static f()V", original, &new);
    Case {
        min_sdk: 20,
        ..case
    }
    .expect_fault(FaultKind::TypeConflict { register: 0 }, "a float");
}

#[test]
fn android_6_forgets_a_lock_at_a_cast() {
    let original = ".registers 2  monitor-enter p0  move-object v0, p0  check-cast v0, LX;  monitor-exit p0  return-void";
    let new = edited(original, "monitor-exit p0", "monitor-exit v0");
    Case {
        min_sdk: 23,
        ..accepts("f()V", original, &new)
    }
    .expect_fault(FaultKind::Lock, "last monitor");
}

#[test]
fn the_padding_before_try_items_is_zero() {
    let body =
        ".registers 1  :a throw p0  :b nop  :caught return-void  .catchall {:a .. :b} :caught";
    let case = accepts("static f(Ljava/lang/Throwable;)V", body, body);
    let padding = 16 + 2 * 3;
    let fault = case
        .verdicts(&[], |code_item| code_item[padding] = 1)
        .remove(0)
        .expect_err("ART refuses the file");
    assert!(fault.message.contains("padding"), "{fault}");
}

#[test]
fn a_test_for_an_unrelated_class_may_cost_a_register_its_own() {
    let original = ".registers 3  move-object v1, p0  nop  instance-of v0, v1, LD;  if-eqz v0, :b
        iget v0, p0, LA;->f:I  :b return v0";
    let case = accepts("static f(LA;)I", original, original);
    let new = edited(original, "iget v0, p0", "iget v0, v1");
    Case { new: &new, ..case }.expect_fault(FaultKind::Invalid, "LA; is used as LA;");
    accepts(
        "static f(LA;)I",
        &edited(original, "LD;", "LB;"),
        &edited(&new, "LD;", "LB;"),
    );
}

#[test]
fn dalvik_narrows_a_right_shift_only_by_a_literal() {
    for (shift, distance, ty) in [
        ("shr", 24, "B"),
        ("shr", 16, "S"),
        ("ushr", 16, "C"),
        ("ushr", 25, "B"),
    ] {
        let literal = format!("{shift}-int/lit8 p0, p0, {distance}");
        let original =
            format!(".registers 2  {literal}  invoke-static {{p0}}, LD;->g({ty})V  return-void");
        let in_register = format!("const/16 v0, {distance}  {shift}-int/2addr p0, v0");
        let new = edited(&original, &literal, &in_register);
        Case {
            min_sdk: 20,
            ..accepts("static f(I)V", &original, &new)
        }
        .expect_fault(FaultKind::TypeConflict { register: 1 }, "an int");
    }
}

#[test]
fn dalvik_has_an_edge_from_monitor_exit() {
    let original = ".registers 3  monitor-enter p0  const/4 v0, 1  :a invoke-static {}, LA;->g()V  const-string v1, \"\"
        monitor-exit p0  :b return-void  :c monitor-exit p0  return-void  .catchall {:a .. :b} :c";
    let new = edited(original, "\"\"", "\"\"  move-object v0, v1");
    let new = edited(&new, ":c monitor-exit", ":c move v1, v0  monitor-exit");
    let case = accepts("f()V", original, &new);
    assert_eq!(
        Case {
            min_sdk: 21,
            device_rules: DeviceRules::Off,
            ..case
        }
        .check(),
        Ok(())
    );
    Case {
        min_sdk: 20,
        ..case
    }
    .expect_fault(
        FaultKind::TypeConflict { register: 0 },
        "differ between paths",
    );
}

#[test]
fn dalvik_takes_the_length_of_a_new_array_for_an_int() {
    let original = ".registers 2  const/4 v0, 5  const/4 v1, 5  new-array v0, v0, [I
        invoke-static {v1}, LD;->g(F)V  return-void";
    let new = edited(original, "v0, v0, [I", "v0, v1, [I");
    Case {
        min_sdk: 20,
        ..accepts("static f()V", original, &new)
    }
    .expect_fault(FaultKind::TypeConflict { register: 1 }, "a float");
}

#[test]
fn android_4_0_takes_an_element_of_null_for_an_int() {
    let original = ".registers 2  const/4 v0, 0  check-cast v0, [F  aget v0, v0, p0  return v0";
    let new = edited(original, "check-cast v0, [F", "");
    let case = accepts("static f(I)F", original, &new);
    assert_eq!(
        Case {
            min_sdk: 16,
            ..case
        }
        .check(),
        Ok(())
    );
    Case {
        min_sdk: 15,
        ..case
    }
    .expect_fault(FaultKind::TypeConflict { register: 0 }, "a float");
}
