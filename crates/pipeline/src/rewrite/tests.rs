//! The stages from placing on, with faults put in where only a bug could put them.

use super::*;
use dexalloc_dex::{Body, Opcode};
use outcome::DebugItem;

/// Compiles the sample app, and shows it to `test` as the first placing would get it.
fn with_compiled(
    debug_info: DebugInfo,
    test: impl FnOnce(&Rewriter<'_>, &Container<'_>, FileInWork<'_>),
) {
    let options = Options {
        debug_info,
        // The window's search starts from the registers that it finds, so a second placing would give other bytes.
        disabled: vec![crate::Pass::Window],
        ..Options::default()
    };
    let apk = std::fs::read(dexalloc_testkit::testdata("sample/sample.apk")).unwrap();
    let mut files = Vec::new();
    dexalloc_input::for_each_dex(&apk, |_, bytes| {
        files.push(bytes.to_vec());
        Ok(())
    })
    .unwrap();
    let input = dexalloc_input::parse("", &files[0]).unwrap();
    let mut program = Program::new(&options).unwrap();
    program.add("", &input);
    let rewriter = Rewriter::new(program, &options, None, false);
    let dex = &input.files()[0];
    let symbols = Symbols::of(dex, rewriter.program.classes()).unwrap();
    let always: &CanFollow<'_> = &|_, _, _| true;
    let can_follow = (debug_info == DebugInfo::Addresses).then_some(always);
    let context = rewriter.context(None, dex, &symbols, None, can_follow);
    test(&rewriter, &input, rewriter.compile(context.unwrap()));
}

/// Makes the first method with new code that returns an object throw it instead, and gives its position.
fn spoil(file: &mut FileInWork<'_>) -> usize {
    const HEADER_BYTES: usize = 16;
    let mut body = Body::default();
    for (position, outcome) in file.outcomes.iter_mut().enumerate() {
        let Ok(new) = &mut outcome.new else { continue };
        body.decode(&new.code).unwrap();
        if let Some(insn) = body
            .insns
            .iter()
            .find(|insn| insn.op == Opcode::RETURN_OBJECT)
        {
            new.code[HEADER_BYTES + 2 * insn.pc as usize] = 0x27;
            return position;
        }
    }
    panic!("no new code returns an object");
}

#[test]
fn a_refused_method_leaves_no_trace_in_the_file_or_the_mapping() {
    for debug_info in [DebugInfo::Keep, DebugInfo::Addresses] {
        let [refused, never_new] = [false, true].map(|is_undone_first| {
            let mut result = None;
            with_compiled(debug_info, |rewriter, input, mut file| {
                let position = spoil(&mut file);
                if is_undone_first {
                    file.outcomes[position].undo(WhyKept::Rejected(String::new()));
                }
                let model = rewriter.model(input).unwrap();
                let done = rewriter
                    .place_and_check("", input, model, vec![file], Default::default())
                    .unwrap();
                let is_rejected = |it: &Outcome| matches!(it.new, Err(WhyKept::Rejected(_)));
                assert!(is_rejected(&done.outcomes[0][position]));
                assert_eq!(
                    done.outcomes[0].iter().filter(|it| is_rejected(it)).count(),
                    1
                );
                let moved: Vec<_> = done
                    .moved_lines
                    .into_iter()
                    .flat_map(|it| it.methods)
                    .collect();
                result = Some((done.files.bytes, moved));
            });
            result
        });
        assert!(refused == never_new);
    }
}

#[test]
fn the_check_sees_the_ranges_of_the_mapping() {
    with_compiled(DebugInfo::Addresses, |_, _, mut file| {
        file.numbering = Numbering::new(&file.context, &file.groups, &file.outcomes);
        assert_eq!(check::check(&file).unwrap(), []);
        let groups = &mut file.numbering.moved.as_mut().unwrap().methods;
        let mut lines = groups
            .iter_mut()
            .flat_map(|it| &mut it.overloads)
            .flat_map(|it| &mut it.lines);
        lines.next().unwrap().0 += 1;
        assert_ne!(check::check(&file).ok(), Some(Vec::new()));
    });
}

#[test]
fn wrong_lines_on_original_code_are_an_error() {
    with_compiled(DebugInfo::Keep, |_, _, mut file| {
        for outcome in &mut file.outcomes {
            outcome.undo(WhyKept::NoShorter);
            outcome.old_debug = DebugItem::Remove;
        }
        assert_eq!(
            check::check(&file).unwrap_err().kind(),
            crate::ErrorKind::Internal
        );
    });
}
