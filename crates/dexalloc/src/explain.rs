//! What each stage of the compiler makes of one method.

use crate::run::on_threads;
use crate::{App, Error, ErrorKind, Options};
use dexalloc_explain::study;
pub use dexalloc_explain::{Format, Stage};
use dexalloc_pipeline::inspect;

/// The result of [`explain`]. Control characters from the app are escaped in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// The name is that of one method, and this is its explanation.
    Explained(String),
    /// The name is partial or ambiguous. These are the signatures that it matches, sorted; there may be none.
    /// If a mapping gives one another name, that follows as a comment: `La;->b()V  # LFoo;->run()V`.
    Matches(Vec<String>),
}

/// Rewrites the DEX file of one method as [`optimize`](crate::optimize) does, and shows `stages` of that method.
///
/// `method` is a signature such as `Lcom/example/Foo;->run(I)V`, or `com.example.Foo.run`, `Foo.run` or `run`, with
/// the descriptor behind it if there are overloads. A method that is invalid is an error.
///
/// With [`Options::mapping`], or a bundle's own, the original names work too, and are those that are shown.
pub fn explain(
    app: &App<'_>,
    method: &str,
    stages: &[Stage],
    format: Format,
    options: &Options,
) -> Result<Answer, Error> {
    answer(app, method, None, stages, format, options)
}

/// As [`explain`], and lists each new instruction that writes, moves or reads one value.
///
/// `value` is a name from the explanation, such as `%7` or `p1`. It is an error if the new code has no such value.
pub fn follow(
    app: &App<'_>,
    method: &str,
    value: &str,
    stages: &[Stage],
    format: Format,
    options: &Options,
) -> Result<Answer, Error> {
    let stages = [stages, &[Stage::Result]].concat();
    answer(app, method, Some(value), &stages, format, options)
}

fn answer(
    app: &App<'_>,
    method: &str,
    value: Option<&str>,
    stages: &[Stage],
    format: Format,
    options: &Options,
) -> Result<Answer, Error> {
    on_threads(options, || {
        let document = match inspect(app, method, options, |it| study(it, stages, value))? {
            Ok(document) => document,
            Err(matches) => return Ok(Answer::Matches(matches)),
        };
        if let (Some(value), false) = (value, document.has_followed()) {
            let fault =
                format!("the new code has no value '{value}'; values have names such as %7 and p1");
            return Err(Error::of(ErrorKind::InvalidOptions, fault));
        }
        let text = document.render(format);
        text.map(Answer::Explained)
            .map_err(|error| Error::of(ErrorKind::Internal, error))
    })
}
