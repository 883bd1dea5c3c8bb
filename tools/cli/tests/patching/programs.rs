//! Repaired programs, on ART.

use crate::{
    assert_programs_run, assert_still_the_users_text, programs_in, raised_frame, read_tree, repair,
    write_tree,
};
use dexalloc_testkit::{Oracle, Smali, scratch};
use std::fs;

#[test]
fn overflowing_programs_run_after_the_repair_with_either_line_end() {
    let (Some(art), Some(smali)) = (Oracle::find(), Smali::find()) else {
        return;
    };
    let programs = [programs_in("overflow"), programs_in("repair")].concat();
    for line_end in ["\n", "\r\n"] {
        let folder = scratch();
        let (sources, dex) = (
            folder.path().join("smali"),
            folder.path().join("classes.dex"),
        );
        write_tree(&sources, &programs, |text| text.replace('\n', line_end));
        let complaints = smali.try_assemble(&[&sources], 26, &dex).unwrap_err();
        for (path, _) in &programs {
            assert!(
                complaints.contains(path.to_str().unwrap()),
                "{path:?} assembles as it is"
            );
        }
        repair(&sources);
        for (path, text) in read_tree(&sources) {
            assert_eq!(
                text.lines().collect::<Vec<_>>().join(line_end) + line_end,
                text,
                "{path:?}"
            );
        }
        smali.assemble(&[&sources], &dex);
        assert_programs_run(&art, &dex, &programs);
    }
}

#[test]
fn a_repaired_file_can_be_patched_and_repaired_again() {
    let (Some(art), Some(smali)) = (Oracle::find(), Smali::find()) else {
        return;
    };
    let folder = scratch();
    let (sources, dex) = (
        folder.path().join("smali"),
        folder.path().join("classes.dex"),
    );
    let programs = &programs_in("overflow")[..1];
    write_tree(&sources, programs, str::to_owned);
    repair(&sources);
    let patch = "    int-to-long v30, p1\n    invoke-static {v30, v31}, Loverflow/LocalsRaised;->say(J)V\n    .line 21\n";
    let patched = |text: &str| {
        text.replace(".locals 15", ".locals 32")
            .replace("    .line 21\n", patch)
    };
    write_tree(&sources, &read_tree(&sources), patched);
    repair(&sources);
    assert_still_the_users_text(&patched(&programs[0].1), &read_tree(&sources)[0].1);
    smali.assemble(&[&sources], &dex);
    assert_eq!(art.run(&[&dex], "overflow.LocalsRaised", &[]), "3\n12\n");
}

/// Values of each kind that fill the lowest registers: register, prototype letter, and the instruction that sets it.
fn ballast(count: u32) -> Vec<(u32, &'static str, String)> {
    let value = |register: u32| match register % 4 {
        0 if register + 1 < count => Some((
            register,
            "J",
            format!("const-wide v{register}, {}L", 7 << 40 | u64::from(register)),
        )),
        1 => None,
        2 => Some((
            register,
            "Ljava/lang/String;",
            format!("const-string v{register}, \"{register}\""),
        )),
        _ => Some((register, "I", format!("const/16 v{register}, {register}"))),
    };
    (0..count).filter_map(value).collect()
}

/// Moves every register of a program up by `count`, and keeps those below live until each return, where they are checked.
fn under_pressure(text: &str, count: u32) -> String {
    let values = ballast(count);
    let mut lines = Vec::new();
    for line in text.lines() {
        if let Some((_, raised)) = raised_frame(line, count) {
            lines.push(raised);
            lines.extend(values.iter().map(|(.., definition)| definition.clone()));
            continue;
        }
        if line.trim_start().starts_with("return") {
            for (register, ty, _) in &values {
                let last = register + u32::from(*ty == "J");
                lines.push(format!(
                    "invoke-static/range {{v{register} .. v{last}}}, LBallast;->is{register}({ty})V"
                ));
            }
        }
        let (code, string) = line.split_at(line.find('"').unwrap_or(line.len()));
        let shift = |word: &str| {
            let name = word.trim_end_matches([' ', ',', '{', '}']);
            let number = name
                .strip_prefix('v')
                .and_then(|number| number.parse::<u32>().ok());
            number.map_or(word.to_owned(), |number| {
                format!("v{}{}", number + count, &word[name.len()..])
            })
        };
        lines.push(
            code.split_inclusive([' ', ',', '{', '}'])
                .map(shift)
                .collect::<String>()
                + string,
        );
    }
    lines.join("\n")
}

/// The class whose methods end the program if a value of the ballast has changed.
fn ballast_checks(count: u32) -> String {
    let check = |(register, ty, definition): (u32, &str, String)| {
        let expected = definition.replace(&format!("v{register},"), "v0,");
        let compare = if ty == "J" {
            "cmp-long v0, v0, p0 if-eqz v0, :same"
        } else {
            "if-eq v0, p0, :same"
        };
        format!(
            ".method public static is{register}({ty})V .locals 2 {expected} {compare}
                 const/4 v0, 0x3 invoke-static {{v0}}, Ljava/lang/System;->exit(I)V
                 :same return-void
             .end method\n"
        )
    };
    format!(
        ".class public LBallast; .super Ljava/lang/Object;\n{}",
        ballast(count).into_iter().map(check).collect::<String>()
    )
}

#[test]
fn hazards_run_when_no_register_in_reach_is_free() {
    let (Some(art), Some(smali)) = (Oracle::find(), Smali::find()) else {
        return;
    };
    let mut programs = programs_in("hazards");
    // It prints the address of an instruction, which any added code changes.
    programs.retain(|(path, _)| !path.ends_with("24-pc-based-lines.smali"));
    for count in [13, 16, 256] {
        let folder = scratch();
        let (sources, dex) = (
            folder.path().join("smali"),
            folder.path().join("classes.dex"),
        );
        write_tree(&sources, &programs, |text| under_pressure(text, count));
        repair(&sources);
        for ((_, written), (_, repaired)) in programs.iter().zip(read_tree(&sources)) {
            assert_still_the_users_text(&under_pressure(written, count), &repaired);
        }
        fs::write(sources.join("Ballast.smali"), ballast_checks(count)).unwrap();
        smali.assemble(&[&sources], &dex);
        assert_programs_run(&art, &dex, &programs);
    }
}
