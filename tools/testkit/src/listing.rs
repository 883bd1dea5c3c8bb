//! The throwing instructions of a DEX file and their lines, as `dexdump` sees them.

use crate::succeed;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

/// An instruction that can throw.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Throwing {
    /// The operation and what it refers to, the same in every encoding: `invoke-static method12`.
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
    let reference = text
        .rsplit_once("// ")
        .map(|(_, comment)| comment)
        .filter(|comment| comment.contains('@'));
    let (kind, index) = reference
        .and_then(|it| it.split_once('@'))
        .unwrap_or_default();
    STARTS
        .split(' ')
        .any(|start| operation.starts_with(start))
        .then_some(Throwing {
            what: format!("{operation} {kind}{}", index.trim_start_matches('0')),
            pc: u32::from_str_radix(pc, 16).ok()?,
            line: None,
        })
}
