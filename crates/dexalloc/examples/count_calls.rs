//! Makes every method of a DEX file call a counter with a number of its own, and prints the numbers.
//!
//! ```text
//! cargo run -p dexalloc --example count_calls -- IN.dex OUT.dex 'Lcom/example/Counter;->hit(I)V'
//! ```
//!
//! The counter is a static method that the file already names. The methods of its class are left alone.

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, Write};
use std::{env, fs};

/// Returns the new file, and the signatures of its methods by number.
pub fn instrument(dex: &[u8], counter: &str) -> Result<(Vec<u8>, Vec<String>), Box<dyn Error>> {
    let (counter_class, _) = counter
        .split_once("->")
        .ok_or("the counter must be written as CLASS->NAME(I)V")?;

    // Methods are edited on several threads and in no fixed order, so a first run numbers them.
    let mut listing = dexalloc::Options::default();
    listing.list_methods = true;
    listing.exclude = vec!["*".to_owned()];
    let methods = dexalloc::optimize(dex, &listing)?
        .report
        .method_list
        .into_iter()
        .map(|listed| listed.method);
    let methods: Vec<String> = methods
        .filter(|method| !method.starts_with(counter_class))
        .collect();
    let numbers: HashMap<String, usize> = methods.iter().cloned().zip(0..).collect();

    let counter = counter.to_owned();
    let mut options = dexalloc::Options::default();
    options.edit_methods(move |method| {
        if let Some(number) = numbers.get(&method.signature()) {
            let new = method.registers();
            method.prepend(format!(
                "const v{new}, {number} \n invoke-static {{v{new}}}, {counter}"
            ));
        }
    });
    let output = dexalloc::optimize(dex, &options)?;
    match output
        .report
        .skipped
        .iter()
        .chain(&output.report.rejected)
        .next()
    {
        Some(kept) => Err(format!("{}: {}", kept.method, kept.reason).into()),
        None => Ok((output.bytes, methods)),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, input, output, counter] = <[String; 4]>::try_from(env::args().collect::<Vec<_>>())
        .map_err(|_| "usage: count_calls IN.dex OUT.dex 'Lcom/example/Counter;->hit(I)V'")?;
    let (dex, methods) = instrument(&fs::read(input)?, &counter)?;
    fs::write(output, dex)?;
    for (number, method) in methods.iter().enumerate() {
        writeln!(io::stdout(), "{number}\t{}", dexalloc::printable(method))?;
    }
    Ok(())
}
