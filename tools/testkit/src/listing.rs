//! The throwing instructions of a DEX file and their lines, as `dexdump` sees them.

use crate::succeed;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

/// An instruction that can throw.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Throwing {
    /// The operation and what it refers to, the same in every encoding: `sget La/B;.c:I`.
    pub what: String,
    pub pc: u32,
    /// `None` if no entry of a debug item covers it.
    pub line: Option<u32>,
}

/// By method, as in `a.b.C.name:(I)V`.
pub fn throwing_instructions(dexdump: &Path, dex: &Path) -> BTreeMap<String, Vec<Throwing>> {
    let mut methods = BTreeMap::<String, Vec<Throwing>>::new();
    let mut method = String::new();
    for line in succeed(Command::new(dexdump).arg("-d").arg(dex)).lines() {
        let code = line
            .split_once('|')
            .filter(|_| !line.starts_with(' '))
            .map(|(_, code)| code);
        if let Some((_, name)) = code.and_then(|code| code.strip_prefix('[')?.split_once("] ")) {
            method = name.to_owned();
        } else if let Some(instruction) = code.and_then(throwing) {
            methods.entry(method.clone()).or_default().push(instruction);
        } else if let Some((pc, number)) = line
            .strip_prefix("        0x")
            .and_then(|it| it.split_once(" line="))
        {
            let pc = u32::from_str_radix(pc, 16).expect("an address");
            let covered = methods
                .get_mut(&method)
                .into_iter()
                .flatten()
                .filter(|instruction| instruction.pc >= pc);
            covered.for_each(|instruction| instruction.line = number.parse().ok());
        }
    }
    methods
}

fn throwing(code: &str) -> Option<Throwing> {
    const STARTS: &str = "aget aput array-length check-cast const-class const-method const-string div-int div-long \
        fill-array filled-new iget instance-of invoke iput monitor new- rem-int rem-long sget sput throw";
    let (pc, text) = code.split_once(": ")?;
    let operation = text.split([' ', '/']).next()?;
    // Indices change when ids are dropped, so the reference is taken as it is spelt, after the registers.
    let operands = text
        .rsplit_once(" // ")
        .filter(|(_, comment)| comment.contains('@'));
    let mut parts = operands
        .into_iter()
        .flat_map(|(operands, _)| operands.split(", "));
    let is_register = |part: &str| part.starts_with('v') || part.starts_with(operation);
    let reference = parts.find(|part| !is_register(part)).unwrap_or_default();
    STARTS
        .split(' ')
        .any(|start| operation.starts_with(start))
        .then_some(Throwing {
            what: format!("{operation} {reference}"),
            pc: u32::from_str_radix(pc, 16).ok()?,
            line: None,
        })
}
