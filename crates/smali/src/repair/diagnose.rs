//! The verifier's faults in the terms of the text: where the register stands, and what to do.

use crate::MethodText;
use crate::fault::Problem;
use crate::parse::InsnLayout;
use dexalloc_checker::{Fault, FaultKind};

/// Each register that an instruction's text names: its offset, its name and its number.
fn registers<'t>(
    text: &'t [u8],
    layout: &InsnLayout,
    locals: u32,
) -> impl Iterator<Item = (usize, &'t str, u32)> {
    let mut offset = layout.registers.start;
    let words = text[layout.registers.clone()]
        .chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
    words.filter_map(move |word| {
        offset += word.len();
        let name = str::from_utf8(word).ok()?;
        let number: u32 = name.strip_prefix(['v', 'p'])?.parse().ok()?;
        Some((
            offset - word.len(),
            name,
            if name.starts_with('p') {
                number.checked_add(locals)?
            } else {
                number
            },
        ))
    })
}

pub(super) fn diagnose(text: &[u8], method: &MethodText, fault: &Fault) -> Box<Problem> {
    let Some(layout) = method.layout.insns.get(fault.position as usize) else {
        return Problem::new(
            method.layout.start,
            &fault.message,
            "a device would refuse this method",
        );
    };
    let (ins, locals) = (method.body.ins, method.body.registers - method.body.ins);
    let (FaultKind::OutsideFrame { register }
    | FaultKind::Undefined { register }
    | FaultKind::TypeConflict { register }) = fault.kind
    else {
        let hint = match fault.kind {
            FaultKind::ArgumentCount if layout.has_dots => {
                "a range takes in all registers between its ends, so raising `.locals` stretches one that ends in a `p` \
                 register; list the arguments with commas"
            }
            FaultKind::ArgumentCount => {
                "list the receiver and each argument; a long or double takes two registers in a row"
            }
            FaultKind::WorkLimit => "split the method",
            _ => "a device would refuse this method",
        };
        return Problem::new(layout.mnemonic.start, &fault.message, hint);
    };
    // The high half of a pair, and the middle of a range, have no name in the text.
    let named = registers(text, layout, locals).filter(|&(.., number)| number <= register);
    let (offset, written, number) = named
        .min_by_key(|&(.., number)| register - number)
        .unwrap_or((layout.registers.start, "v", 0));
    let name = if written.starts_with('p') {
        format!("p{}", register - locals)
    } else {
        format!("v{register}")
    };
    let (cause, hint) = match fault.kind {
        FaultKind::OutsideFrame { .. } => {
            let half = if number < register && !layout.has_dots { format!(", the high half of {written},") } else { String::new() };
            let hint = match written.starts_with('p') {
                true => format!("the parameters take {ins} registers, counted from p0"),
                false => format!("write `.locals {}`, or `.registers {}`", register + 1, register + 1 + ins),
            };
            (format!("{name}{half} is outside the frame of {} registers", method.body.registers), hint)
        }
        FaultKind::Undefined { .. } => (
            format!("{name} is read before any write, on at least one path"),
            "write it on every path that leads here; raising `.locals` moves the parameters, so call those by `p` names"
                .to_owned(),
        ),
        _ => (
            format!("type conflict: {}", fault.message.replace(&format!("v{register} "), &format!("{name} "))),
            format!("find what is written to {name} on the paths that lead here; a patch is safest in a new register"),
        ),
    };
    Problem::new(
        offset,
        cause,
        torn_range_hint(method, fault, register).unwrap_or(hint),
    )
}

/// Baksmali prints a range from the last local into the parameters with `v` names, which a larger frame takes for locals.
fn torn_range_hint(method: &MethodText, fault: &Fault, register: u32) -> Option<String> {
    let (body, position) = (&method.body, fault.position as usize);
    let words = method.layout.insns[position]
        .has_dots
        .then(|| body.args_of(&body.insns[position]))?;
    let parameters = (words.last()? + 1).checked_sub(register)?;
    if register <= words[0]
        || parameters > body.ins
        || matches!(fault.kind, FaultKind::OutsideFrame { .. })
    {
        return None;
    }
    let names = (words[0]..register)
        .map(|word| format!("v{word}"))
        .chain((0..parameters).map(|word| format!("p{word}")));
    Some(format!(
        "if this range spanned the last local and p0, raising `.locals` changed its meaning; write it as {{{}}}",
        names.collect::<Vec<_>>().join(", ")
    ))
}
