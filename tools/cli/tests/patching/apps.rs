//! Real apps and libraries, patched and repaired.

use crate::{assert_still_the_users_text, dexalloc, raised_frame, read_tree, repair, write_tree};
use dexalloc_testkit::{Driver, Oracle, Smali, corpus, is_thorough, run, scratch, succeed, tool};
use std::fs;
use std::path::Path;
use std::process::Command;

/// Raises every `.locals`, but where a range spans the last local and `p0`: that would change its meaning.
fn raise_locals(class: &str, extra: u32) -> String {
    let raise = |method: &str| {
        let Some((line, (locals, raised))) = method
            .lines()
            .find_map(|line| Some((line, raised_frame(line, extra)?)))
        else {
            return method.to_owned();
        };
        let range_end = |line: &str| {
            line.split_once(" .. v")?
                .1
                .split_once('}')?
                .0
                .parse::<u32>()
                .ok()
        };
        let is_spanned = method
            .lines()
            .filter_map(range_end)
            .any(|last| last >= locals);
        if is_spanned {
            method.to_owned()
        } else {
            method.replacen(line, &raised, 1)
        }
    };
    class.split_inclusive("\n.end method").map(raise).collect()
}

/// Writes a temporary at the start of each method, and once more before each `return-void`.
fn add_scratch_local(class: &str) -> String {
    let patch = |line: &str| match raised_frame(line, 0) {
        Some(_) => format!("{line}    const-wide/16 $scratch, 0x7\n"),
        None if line.trim() == "return-void" => format!("    neg-long $scratch, $scratch\n{line}"),
        None => line.to_owned(),
    };
    class.split_inclusive('\n').map(patch).collect()
}

/// Disassembles a file of the corpus, which must need no repair, and then raises its frames by 16 and by 300.
fn raise_and_repair(name: &str, driver: Option<Driver>) {
    let (Some(art), Some(smali), Some(app)) = (Oracle::find(), Smali::find(), corpus(name)) else {
        return;
    };
    let folder = scratch();
    let sources = folder.path().join("smali");
    smali.disassemble(&app, &sources, &["--use-locals"]);
    let classes = read_tree(&sources);
    repair(&sources);
    assert!(read_tree(&sources) == classes, "a repair changes {name}");
    let [slightly, far] = [16, 300].map(|extra| {
        let dex = folder.path().join(format!("raised-by-{extra}.dex"));
        write_tree(&sources, &classes, |class| raise_locals(class, extra));
        let complaints = smali.try_assemble(&[&sources], 28, &dex).unwrap_err();
        assert!(
            complaints.contains("Invalid register")
                || complaints.contains("maximum allowed register")
        );
        repair(&sources);
        for ((_, class), (_, repaired)) in classes.iter().zip(read_tree(&sources)) {
            assert_still_the_users_text(class, &repaired);
        }
        smali.try_assemble(&[&sources], 28, &dex).unwrap();
        art.assert_verifies(&dex);
        dex
    });
    // By default a repair may also move locals down, which a frame that is raised a little calls for.
    let lowered = folder.path().join("lowered.dex");
    write_tree(&sources, &classes, |class| {
        add_scratch_local(&raise_locals(class, 3))
    });
    let outcome = dexalloc(&[&"smali", &"-q", &sources]);
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    smali.try_assemble(&[&sources], 28, &lowered).unwrap();
    art.assert_verifies(&lowered);
    if let Some(driver) = driver {
        driver.assert_same_output(&app, &[&slightly, &far, &lowered]);
    }
}

#[test]
fn raised_frames_of_dx() {
    raise_and_repair("com.teleca.jamendo_35.apk", None);
    if is_thorough() {
        raise_and_repair("com.example.android.tvleanback.apk", None);
        raise_and_repair("commons-math3.dx.dex", Driver::commons_math());
    }
}

#[test]
fn raised_frames_of_d8() {
    raise_and_repair(
        if is_thorough() {
            "com.test.intent_filter.apk"
        } else {
            "okhttp.d8.039.dex"
        },
        None,
    );
}

#[test]
fn raised_frames_of_r8() {
    raise_and_repair("gson.r8-api21.dex", Driver::gson());
    if is_thorough() {
        raise_and_repair("commons-math3.r8.dex", Driver::commons_math());
        raise_and_repair("expense-tracker.apk", None);
    }
}

/// Adds a log call in two new registers to the first `onCreate` of an activity that then no longer assembles.
fn add_logging(sources: &Path) {
    let patch = ".locals 17\n    const-string v15, \"patch\"\n    const-string v16, \"created\"\n    \
                 invoke-static {v15, v16}, Landroid/util/Log;->d(Ljava/lang/String;Ljava/lang/String;)I\n";
    let patched = read_tree(sources).into_iter().find_map(|(path, class)| {
        let (head, method) = class.split_once(" onCreate(Landroid/os/Bundle;)V\n    .locals ")?;
        let (locals, rest) = method.split_once('\n')?;
        (locals.len() == 1).then(|| {
            (
                path,
                format!("{head} onCreate(Landroid/os/Bundle;)V\n    {patch}{rest}"),
            )
        })
    });
    write_tree(sources, &[patched.expect("an activity")], str::to_owned);
}

fn patch_with_apktool(name: &str) {
    let (Some(art), Some(app), Some(apktool)) = (Oracle::find(), corpus(name), tool("apktool"))
    else {
        return;
    };
    let (Some(keytool), Some(zipalign), Some(apksigner)) =
        (tool("keytool"), tool("zipalign"), tool("apksigner"))
    else {
        return;
    };
    let folder = scratch();
    let command = |program: &Path, arguments: &str| {
        let mut command = Command::new(program);
        command
            .current_dir(&folder)
            .env("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")
            .args(arguments.split(' '));
        command
    };
    succeed(command(&apktool, "d -p framework -o app").arg(app));
    add_logging(&folder.path().join("app/smali"));
    let mut build = command(&apktool, "b -p framework -o built.apk app");
    let failed = run(&mut build);
    assert!(
        failed.status != Some(0) && failed.stderr.contains("Invalid register: v16"),
        "{failed:?}"
    );
    repair(&folder.path().join("app"));
    succeed(&mut build);
    fs::write(folder.path().join("password"), "throwaway").unwrap();
    succeed(&mut command(
        &keytool,
        "-genkeypair -keystore key.p12 -storepass:file password -keyalg RSA -dname CN=test",
    ));
    succeed(&mut command(&zipalign, "4 built.apk patched.apk"));
    succeed(&mut command(
        &apksigner,
        "sign --ks key.p12 --ks-pass file:password patched.apk",
    ));
    succeed(&mut command(&apksigner, "verify patched.apk"));
    art.assert_verifies(&folder.path().join("patched.apk"));
}

#[test]
fn apktool_builds_a_patched_app_after_the_repair() {
    patch_with_apktool("com.teleca.jamendo_35.apk");
    if is_thorough() {
        patch_with_apktool("a2dp.Vol_137.apk");
        patch_with_apktool("hello-world.apk");
    }
}
