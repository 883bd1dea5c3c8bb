//! How long objects live: each right rewrite stands beside the nearest one that leaks, or frees too early.

use crate::*;

const FINALISER: &str = "return-void
    .end method
    .class LHandle; .super Ljava/lang/Object;
    .method protected finalize()V
        .locals 0";

impl Case<'_> {
    /// The same change to the new code alone must break a rule on lifetimes.
    #[track_caller]
    fn breaks(self, from: &str, to: &str, words: &str) -> Self {
        let new = &self.new.replace(from, to);
        Case { new, ..self }.expect_fault(FaultKind::Lifetime, words);
        self
    }
}

const TOO_LONG: &str = "still holds an object that the original has let go";
const TOO_SHORT: &str = "may have a finaliser";

#[test]
fn a_dead_object_is_overwritten_before_each_kind_of_safepoint() {
    for safepoint in [
        "invoke-static {}, LA;->work()V",
        "new-instance v2, LA;",
        "new-array v2, p0, [I",
        "filled-new-array {p0}, [I",
        "monitor-enter p1\n monitor-exit p1",
        ":spin\n add-int/lit8 p0, p0, -1\n if-nez p0, :spin",
    ] {
        let code = format!(
            ".locals 3
            sget-object v0, LA;->big:[B
            sput-object v0, LA;->other:[B
            sget v0, LA;->count:I
            sput v0, LA;->total:I
            {safepoint}
            return-void"
        );
        let elsewhere = "v1, LA;->count:I\n sput v1";
        let here = "v0, LA;->count:I\n            sput v0";
        accepts("static f(ILA;)V", &code, &code).breaks(here, elsewhere, TOO_LONG);
    }
}

#[test]
fn each_source_of_an_object_counts_but_for_parameters_and_constants() {
    let method = |source: &str, overwritten: &str| {
        format!(
            ".locals 2\n {source}\n const/4 {overwritten}, 0\n invoke-static {{}}, LA;->work()V\n return-void"
        )
    };
    for source in [
        "sget-object v0, LA;->big:[B",
        "iget-object v0, p1, LA;->next:LA;",
        "aget-object v0, p2, p0",
        "new-array v0, p0, [I",
        "invoke-static {}, LA;->load()[B\n move-result-object v0",
    ] {
        let code = method(source, "v0");
        accepts("static f(ILA;[LA;)V", &code, &code).breaks("const/4 v0", "const/4 v1", TOO_LONG);
    }
    for exempt in [
        "move-object v0, p1",
        "const-string v0, \"x\"",
        "const-class v0, LA;",
    ] {
        accepts(
            "static f(ILA;[LA;)V",
            &method(exempt, "v0"),
            &method(exempt, "v1"),
        );
    }
}

#[test]
fn an_object_may_stay_on_the_paths_on_which_the_original_holds_it_in_any_register() {
    let original = ".locals 3
        if-eqz p0, :other
        sget-object v0, LA;->big:[B
        goto :join
        :other
        sget-object v1, LA;->other:[B
        move-object v2, v1
        const/4 v1, 0
        :join
        invoke-static {}, LA;->work()V
        return-void";
    let new = ".locals 1
        if-eqz p0, :other
        sget-object v0, LA;->big:[B
        goto :join
        :other
        sget-object v0, LA;->other:[B
        :join
        invoke-static {}, LA;->work()V
        return-void";
    let case = accepts("static f(I)V", original, new);
    let original = &edited(original, "move-object v2, v1", "");
    Case { original, ..case }.expect_fault(FaultKind::Lifetime, TOO_LONG);
}

#[test]
fn a_handler_counts_as_a_path() {
    let code = ".locals 2
        sget-object v0, LA;->big:[B
        :start
        invoke-static {}, LA;->work()V
        :end
        return-void
        .catchall {:start .. :end} :caught
        :caught
        move-exception v0
        invoke-static {}, LA;->work()V
        return-void";
    accepts("static f()V", code, code).breaks("move-exception v0", "move-exception v1", TOO_LONG);
}

/// The verdict on new code that overwrites v0 before a call, where the original leaves the result of `source` there.
fn frees_early(source: &str, has_finaliser: bool) -> Result<(), Fault> {
    frees_early_with("[Ljava/lang/Object;", source, has_finaliser)
}

/// The same in a method whose first parameter has the type `array`.
fn frees_early_with(array: &str, source: &str, has_finaliser: bool) -> Result<(), Fault> {
    let method = |register: &str| {
        format!(
            ".locals 2\n {source}\n const/4 {register}, 1\n invoke-static {{{register}}}, LA;->read(I)V\n return-void"
        )
    };
    let class = if has_finaliser { FINALISER } else { "" };
    let text = format!(
        ".class LOwner; .super Ljava/lang/Object;
        .method static f({array}I)V\n {}\n .end method
        .method static g({array}I)V\n {}\n .end method
        .method static h()V\n .locals 0\n {class}\n return-void\n .end method
        .class LSubHandle; .super LHandle; .implements LResource;",
        method("v1"),
        method("v0"),
    );
    let mut program = Program::parse(&text).unwrap_or_else(|fault| panic!("{fault}\n{text}"));
    let mut code_item = Vec::new();
    program.methods[1].body.encode(&mut code_item).unwrap();
    let (symbols, original) = (program.symbols(), &program.methods[0]);
    let rewrite = Rewrite {
        original: &original.body,
        token: None,
        code_item: &code_item,
        lines: Lines::Ignore,
        stands_for: &[],
        min_sdk: 29,
        device_rules: DeviceRules::Release,
    };
    Checker::default().check(&original.method(&symbols), &rewrite)
}

#[test]
fn an_object_that_may_have_a_finaliser_is_held_as_long_as_in_the_original() {
    for source in [
        "sget-object v0, LOwner;->held:LHandle;",
        "sget-object v0, LOwner;->held:LSubHandle;",
        "sget-object v0, LOwner;->held:LResource;",
        "sget-object v0, LOwner;->held:Ljava/lang/Object;",
        "aget-object v0, p0, p1",
        "new-instance v0, LSubHandle;",
        "aget-object v0, p0, p1\n check-cast v0, LResource;",
    ] {
        let fault = frees_early(source, true).expect_err(source);
        assert!(fault.message.contains(TOO_SHORT), "{fault}");
        assert_eq!(frees_early(source, false), Ok(()));
    }
    for source in [
        "sget-object v0, LOwner;->held:LOwner;",
        "sget-object v0, LOwner;->held:Ljava/lang/String;",
        "new-instance v0, Ljava/lang/Object;",
        "aget-object v0, p0, p1\n check-cast v0, LOwner;",
    ] {
        assert_eq!(frees_early(source, true), Ok(()), "{source}");
    }
}

#[test]
fn an_element_may_have_a_finaliser_if_any_array_type_of_the_method_allows_it() {
    let load = "aget-object v0, p0, p1";
    for array in ["[LOwner;", "[[Ljava/lang/String;", "[[I"] {
        assert_eq!(frees_early_with(array, load, true), Ok(()), "{array}");
    }
    for (array, source) in [
        ("[LResource;", load),
        (
            "Ljava/lang/Object;",
            "instance-of v0, p0, [LHandle;\n if-nez v0, :load\n return-void\n :load\n aget-object v0, p0, p1",
        ),
        (
            "[[LHandle;",
            "aget-object v0, p0, p1\n aget-object v0, v0, p1",
        ),
        (
            "Ljava/lang/Object;",
            "check-cast p0, [LHandle;\n aget-object v0, p0, p1",
        ),
        (
            "[LOwner;",
            "sget-object v0, LOwner;->all:[LHandle;\n aget-object v0, v0, p1",
        ),
        (
            "[LOwner;",
            "invoke-static {}, LOwner;->all()[LHandle;\n move-result-object v0\n aget-object v0, v0, p1",
        ),
    ] {
        let fault = frees_early_with(array, source, true).expect_err(source);
        assert!(fault.message.contains(TOO_SHORT), "{fault}");
    }
}

#[test]
fn neither_a_dead_copy_nor_an_endless_loop_excuses_a_leak() {
    let call = "invoke-static {}, LA;->work()V\n move-object v1, v0\n return-void";
    for rest in [call, ":spin\n nop\n goto :spin"] {
        let code = format!(".locals 2\n sget-object v0, LA;->big:[B\n const/4 v0, 0\n {rest}");
        accepts("static f()V", &code, &code).breaks("const/4 v0, 0", "const/4 v1, 0", TOO_LONG);
    }
}
