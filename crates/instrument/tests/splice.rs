//! Where inserted code comes to stand. The tests of the editor show that such code verifies and runs.

use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_instrument::{Fragment, Place, blocks, splice};
use dexalloc_smali::{Program, body_text};

/// In the text of a method and in the results below, `|` ends a line.
fn program(method: &str) -> Program {
    let lines = method.replace('|', "\n");
    Program::parse(format!(".class LA;\n.method {lines}\n.end method")).unwrap()
}

/// A fragment of one instruction. It is easy to spot, since the methods here have no `nop` of their own.
fn nop() -> Fragment {
    fragment(Insn::default())
}

fn fragment(insn: Insn) -> Fragment {
    let mut fragment = Fragment::default();
    fragment.body.insns.push(insn);
    fragment
}

fn spliced(method: &str, edits: &[(Place, Fragment)]) -> Result<String, String> {
    let program = program(method);
    let (symbols, text) = (program.symbols(), &program.methods[0]);
    let edited = splice(&text.method(&symbols), &text.body, edits)?;
    assert_eq!(edited.origins.len(), edited.body.insns.len());
    let lines = body_text(&symbols, &edited.body);
    Ok(lines.lines().map(str::trim).collect::<Vec<_>>().join("|"))
}

const LOOP: &str =
    "static m(I)V|.locals 0|:top|add-int/lit8 p0, p0, -1|if-nez p0, :top|return-void";

#[test]
fn a_loop_runs_the_code_before_its_head_again_but_not_that_of_the_entry() {
    let rest = "add-int/lit8 v0, v0, -0x1";
    assert_eq!(
        spliced(LOOP, &[(Place::Entry, nop())]).unwrap(),
        format!(".registers 1|nop|:L1|{rest}|if-nez v0, :L1|return-void")
    );
    assert_eq!(
        spliced(LOOP, &[(Place::Before(0), nop())]).unwrap(),
        format!(".registers 1|:L0|nop|{rest}|if-nez v0, :L0|return-void")
    );
}

#[test]
fn the_code_of_a_taken_edge_stands_on_a_detour() {
    assert_eq!(
        spliced(LOOP, &[(Place::Edge(1, 0), nop())]).unwrap(),
        ".registers 1|:L0|add-int/lit8 v0, v0, -0x1|if-nez v0, :L3|goto/32 :L5|:L3|nop|goto/32 :L0|:L5|return-void"
    );
}

#[test]
fn nothing_comes_between_a_call_and_its_result() {
    let method = "static m()I|.locals 1|invoke-static {}, LA;->m()I|move-result v0|return v0";
    for place in [Place::After(0), Place::Before(1), Place::Edge(0, 1)] {
        assert_eq!(
            spliced(method, &[(place, nop())]).unwrap(),
            ".registers 1|invoke-static {}, LA;->m()I|move-result v0|nop|return v0"
        );
    }
}

#[test]
fn code_that_passes_this_on_waits_for_the_super_call() {
    let call = "invoke-direct {v0}, Ljava/lang/Object;-><init>()V";
    let method = format!("constructor <init>()V|.locals 0|{call}|return-void");
    let copies_this = fragment(Insn::new(Opcode::MOVE_OBJECT, [0; 3], 0));
    assert_eq!(
        spliced(
            &method,
            &[(Place::Entry, copies_this), (Place::Entry, nop())]
        )
        .unwrap(),
        format!(".registers 1|nop|{call}|move-object v0, v0|return-void")
    );
}

#[test]
fn fresh_registers_go_below_the_old_ones_with_room_for_a_pair() {
    let load = fragment(Insn::new(Opcode::CONST_WIDE_16, [900, 0, 0], 7));
    assert_eq!(
        spliced("static m(I)I|.locals 0|return p0", &[(Place::Return, load)]).unwrap(),
        ".registers 3|const-wide/16 v0, 0x7|return v2"
    );
}

#[test]
fn an_exception_that_leaves_runs_the_code_for_it_and_is_thrown_on() {
    let method = "static m(I)I|.locals 0|div-int/2addr p0, p0|return p0";
    assert_eq!(
        spliced(method, &[(Place::Throw, nop())]).unwrap(),
        ".registers 3|:L0|div-int/2addr v2, v2|:L1|return v2|:L2|move-exception v0|nop|throw v0|.catchall {:L0 .. :L1} :L2"
    );
}

#[test]
fn a_place_that_control_never_passes_is_refused() {
    for (place, error) in [
        (Place::Before(3), "3: the method has no such position"),
        (Place::After(2), "2: nothing runs after a return or a throw"),
        (
            Place::Edge(0, 2),
            "0: no branch and no next instruction leads to position 2",
        ),
    ] {
        let expected = format!("the insertion at position {error}");
        assert_eq!(spliced(LOOP, &[(place, nop())]), Err(expected));
    }
}

#[test]
fn a_replacement_has_its_own_edges() {
    let removed = || (Place::Instead(1), Fragment::default());
    assert_eq!(
        spliced(LOOP, &[(Place::Edge(1, 0), nop()), removed()]).unwrap_err(),
        "the insertion at position 1: the instruction is replaced or removed, and its new code never leads to position 0"
    );
    let add = "add-int/lit8 v0, v0, -0x1";
    for place in [Place::Edge(1, 2), Place::After(1)] {
        assert_eq!(
            spliced(LOOP, &[(place, nop()), removed()]).unwrap(),
            format!(".registers 1|{add}|nop|return-void")
        );
    }
    // The first instruction had no such edge before.
    let mut jump = fragment(Insn::new(Opcode::GOTO_32, [0; 3], 2));
    jump.originals.push(2);
    for place in [Place::Edge(0, 2), Place::After(0)] {
        assert_eq!(
            spliced(LOOP, &[(place, nop()), (Place::Instead(0), jump.clone())]).unwrap(),
            ".registers 1|goto/32 :L1|:L1|nop|goto/32 :L3|:L3|return-void"
        );
    }
}

#[test]
fn blocks_start_at_targets_and_behind_branches_and_leave_out_dead_code() {
    let method = "static m(I)V|.locals 0|const/4 p0, 1|if-eqz p0, :end|goto :end|const/4 p0, 2|:end|return-void";
    let found = blocks(&program(method).methods[0].body);
    let positions: Vec<_> = found.into_iter().map(|block| block.positions).collect();
    assert_eq!(positions, [0..2, 2..3, 4..5]);
    assert_eq!(blocks(&Body::default()), []);
}
