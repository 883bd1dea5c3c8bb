//! Small methods through the whole compiler, judged by the code that comes out. The checker has accepted each result.

mod allocator;
mod analyses;
mod device_scan;
mod devices;
mod lifetimes;
mod locals;
mod optimum;
mod passes;

use dexalloc::{Options, Pass, allocate_method};
use dexalloc_filetests::CLASSES;
use dexalloc_smali::Program;

/// No rule for old devices applies at this level.
const MODERN: u32 = 30;

/// A method of the class `A`. In the body, `|` ends a line too.
#[derive(Clone)]
struct Method {
    text: String,
    options: Options,
}

fn method(header: &str, body: &str) -> Method {
    let text = format!(
        "{CLASSES}.method {header}\n{}\n.end method\n",
        body.replace('|', "\n")
    );
    Method {
        text,
        options: Options::default(),
    }
    .at(MODERN)
}

impl Method {
    fn at(&self, min_sdk: u32) -> Method {
        self.with(|options| options.min_sdk = Some(min_sdk))
    }

    fn without(&self, pass: Pass) -> Method {
        self.with(|options| options.disabled.push(pass))
    }

    fn with(&self, change: impl FnOnce(&mut Options)) -> Method {
        let mut method = self.clone();
        change(&mut method.options);
        method
    }

    /// The class `D` gets a finaliser, so that any `Object` may have one.
    fn with_finaliser(&self) -> Method {
        let finaliser = ".method protected native finalize()V | .end method";
        self.edited(
            ".class public LA;",
            &format!("{finaliser} | .class public LA;"),
        )
    }

    /// The one place that holds `from` is changed.
    #[track_caller]
    fn edited(&self, from: &str, to: &str) -> Method {
        assert_eq!(
            self.text.matches(from).count(),
            1,
            "`{from}` must occur once in {}",
            self.text
        );
        Method {
            text: self.text.replace(from, &to.replace('|', "\n")),
            ..self.clone()
        }
    }

    #[track_caller]
    fn compile(&self) -> Code {
        match allocate_method(&self.text, &self.options) {
            Ok(text) => Code(text.lines().map(|line| line.trim().to_owned()).collect()),
            Err(error) => panic!("{error}\n{}", self.text),
        }
    }

    /// Requires `count` lines that begin with `start`.
    #[track_caller]
    fn has(&self, count: usize, start: &str) -> &Method {
        let code = self.compile();
        assert_eq!(
            code.all(start).len(),
            count,
            "lines with `{start}` in {code:#?}"
        );
        self
    }
}

#[derive(Debug)]
struct Code(Vec<String>);

impl Code {
    fn all(&self, start: &str) -> Vec<&str> {
        self.0
            .iter()
            .map(String::as_str)
            .filter(|line| line.starts_with(start))
            .collect()
    }

    /// The registers of the first line that begins with `start`.
    #[track_caller]
    fn registers(&self, start: &str) -> Vec<u32> {
        registers_of(
            self.all(start)
                .first()
                .unwrap_or_else(|| panic!("no `{start}` in {self:#?}")),
        )
    }

    fn opcodes(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter(|line| !line.starts_with(['.', ':']))
            .filter_map(|line| line.split(' ').next())
            .collect()
    }

    fn frame_size(&self) -> u32 {
        self.0[0]
            .strip_prefix(".registers ")
            .unwrap()
            .parse()
            .unwrap()
    }

    fn units(&self) -> u32 {
        let text = format!(
            ".class LA;\n.method static m()V\n{}\n.end method",
            self.0.join("\n")
        );
        Program::parse(text).unwrap().methods[0].body.units
    }
}

fn registers_of(line: &str) -> Vec<u32> {
    line.split([' ', ',', '{', '}'])
        .filter_map(|word| word.strip_prefix('v')?.parse().ok())
        .collect()
}

/// Two pieces of code that keep `count` ints alive between them, in v100 and up. Each is read three times.
fn pressure(count: u32) -> (String, String) {
    let each =
        |line: &dyn Fn(u32) -> String| (100..100 + count).map(line).collect::<Vec<_>>().join("|");
    let take =
        each(&|register| format!("invoke-static {{v{register}, v{register}}}, LA;->take(II)V"));
    let make =
        each(&|register| format!("invoke-static {{}}, LA;->make()I|move-result v{register}"));
    (format!("{make}|{take}"), format!("{take}|{take}"))
}
