//! Right rewrites in which one side could run ahead of the other, with the hints that the compiler gives for them.

use crate::{Case, edited};
use dexalloc_dex::NO_INDEX as GONE;

/// The rewrite is accepted, and with `wrong` applied to the new code it is not.
#[track_caller]
fn assert_followed(header: &str, original: &str, new: &str, hints: &[u32], wrong: (&str, &str)) {
    let case = Case {
        header,
        original,
        new,
        min_sdk: 29,
        device_rules: dexalloc_checker::DeviceRules::Release,
    };
    assert_eq!(case.check_with(hints), Ok(()));
    assert!(
        Case {
            new: &edited(new, wrong.0, wrong.1),
            ..case
        }
        .check_with(hints)
        .is_err()
    );
}

#[test]
fn two_switches_on_one_key_become_chains() {
    let original = ".registers 1  packed-switch p0, :first  goto :on  :one sput p0, LA;->s:I
        :on packed-switch p0, :second  :low return-void  :high sput p0, LD;->s:I  return-void
        :first .packed-switch 1 :one .end packed-switch  :second .packed-switch 3 :low :low :high .end packed-switch";
    let new = ".registers 2  const/4 v0, 1  if-ne p0, v0, :on  sput p0, LA;->s:I
        :on const/4 v0, 5  if-eq p0, v0, :high  return-void  :high sput p0, LD;->s:I  return-void";
    assert_followed(
        "static f(I)V",
        original,
        new,
        &[1, GONE, 2, 4, 5, 6, 7, GONE, GONE],
        ("v0, 5", "v0, 4"),
    );
}

#[test]
fn a_chain_starts_with_a_test_that_the_path_decides() {
    let original = ".registers 1  if-eqz p0, :end  packed-switch p0, :cases  add-int/lit8 p0, p0, 2
        :on add-int/lit8 p0, p0, 3  if-gtz p0, :end  sput p0, LA;->s:I  :end return-void
        :cases .packed-switch 0 :on .end packed-switch";
    let new = ".registers 1  if-eqz p0, :end  if-eqz p0, :on  add-int/lit8 p0, p0, 2
        :on add-int/lit8 p0, p0, 3  if-gtz p0, :end  sput p0, LA;->s:I  :end return-void";
    assert_followed(
        "static f(I)V",
        original,
        new,
        &[0, 1, 2, 3, 4, 5, 6, GONE, GONE],
        ("if-eqz p0, :on", "if-nez p0, :on"),
    );
}

#[test]
fn a_divisor_is_remembered_through_a_loop_with_two_entries() {
    let original = ".registers 5  const/4 v0, 2  :outer rem-int v1, p0, v0  const/4 v2, 2  if-nez p1, :middle
        :head sput v2, LA;->s:I  :middle add-int/lit8 v2, v2, -1  if-gtz v2, :head
        rem-int v1, p0, v0  sput v1, LA;->s:I  add-int/lit8 v0, v0, -1  if-nez p0, :outer  return-void";
    let new = edited(original, "rem-int v1, p0, v0  sput", "sput");
    let hints = [GONE, 1, GONE, 3, 4, 5, 6, GONE, 7, 8, 9, 10];
    assert_followed(
        "static f(II)V",
        original,
        &new,
        &hints,
        ("add-int/lit8 v2, v2, -1", "add-int/lit8 v1, v1, -1"),
    );
}

#[test]
fn a_loop_is_entered_at_two_points_while_the_new_code_stands_still() {
    let original = ".registers 2  if-gez p0, :b  :a if-ltz p1, :c  xor-int p0, p0, p1  :b add-int/lit8 p0, p1, 1
        :c if-gtz p0, :d  :d goto :a";
    let new = ".registers 2  :a nop  if-ltz p1, :a  goto :a";
    assert_followed(
        "static f(II)V",
        original,
        new,
        &[GONE, 1, GONE, GONE, GONE, GONE],
        ("goto :a", "return-void"),
    );
}

#[test]
fn a_switch_that_no_run_comes_to_is_passed_over() {
    let start = ".registers 2  if-nez p0, :end  div-int p1, p1, p0";
    let rest = "sput p0, LD;->s:I  :zero sput p1, LA;->s:I  :end return-void";
    let original = format!(
        "{start}  packed-switch p0, :cases  {rest}  :cases .packed-switch 0 :zero .end packed-switch"
    );
    let new = format!("{start}  if-eqz p0, :zero  {rest}");
    assert_followed(
        "static f(II)V",
        &original,
        &new,
        &[0, 1, 2, 3, 4, 5, GONE, GONE],
        ("div-int p1, p1, p0", ""),
    );
}

#[test]
fn a_branch_that_no_run_comes_to_may_go_either_way() {
    let original =
        ".registers 2  if-nez p0, :end  div-int p1, p1, p0  if-eqz p0, :zero  sput p0, LD;->s:I
        :zero sput p1, LA;->s:I  :end return-void";
    let new = edited(original, "if-eqz p0, :zero  sput p0, LD;->s:I", "");
    assert_followed(
        "static f(II)V",
        original,
        &new,
        &[0, 1, GONE, GONE, 2, 3],
        ("div-int p1, p1, p0", ""),
    );
}
