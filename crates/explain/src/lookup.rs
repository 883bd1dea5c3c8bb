//! Finds the method that a name stands for.

use dexalloc_dex::{Container, class_name, printable};
use std::collections::BTreeMap;

/// Sets the original signature off in a list of matches.
const COMMENT: &str = "  # ";

/// Where a method is.
pub struct Place {
    /// With control characters escaped.
    pub signature: String,
    /// The signature in the source, if a mapping gives another.
    pub original: Option<String>,
    pub entry: String,
    /// Into the files of the entry's container.
    pub file: usize,
    /// Into the methods of that file.
    pub position: usize,
}

/// How well a name fits a method, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It occurs anywhere in the method's full name, with package and class, in any letter case.
    Part,
    /// It lacks only the package, or the class too.
    Unqualified,
    Whole,
}

pub struct Lookup {
    /// As by [`dotted`].
    name: String,
    lower_case: String,
    best: Fit,
    /// The methods that fit best, by signature. Of two definitions of a class, a device loads the first.
    found: BTreeMap<String, Place>,
}

impl Lookup {
    pub fn new(name: &str) -> Lookup {
        let name = dotted(&printable(
            name.split(COMMENT).next().unwrap_or(name).trim(),
        ));
        Lookup {
            lower_case: name.to_lowercase(),
            name,
            best: Fit::Part,
            found: BTreeMap::new(),
        }
    }

    pub fn search(
        &mut self,
        entry: &str,
        container: &Container<'_>,
        original: &dyn Fn(&str) -> String,
    ) {
        for (file, dex) in container.files().iter().enumerate() {
            for (position, item) in dex.methods().iter().enumerate() {
                let signature = printable(&dex.method_signature(item.index));
                let original = Some(printable(&original(&signature))).filter(|it| *it != signature);
                let fits = [&signature]
                    .into_iter()
                    .chain(&original)
                    .map(|it| self.fit(it));
                let Some(fit) = fits.max().flatten().filter(|&fit| fit >= self.best) else {
                    continue;
                };
                if std::mem::replace(&mut self.best, fit) < fit {
                    self.found.clear();
                }
                let line = original
                    .iter()
                    .fold(signature.clone(), |line, it| line + COMMENT + it);
                let place = Place {
                    signature,
                    original,
                    entry: entry.to_owned(),
                    file,
                    position,
                };
                self.found.entry(line).or_insert(place);
            }
        }
    }

    /// The one method that is meant, or else the signatures of all that may be.
    pub fn finish(mut self) -> Result<Place, Vec<String>> {
        let is_clear = self.found.len() == 1 && self.best > Fit::Part;
        match self.found.first_entry() {
            Some(only) if is_clear => Ok(only.remove()),
            _ => Err(self.found.into_keys().collect()),
        }
    }

    fn fit(&self, signature: &str) -> Option<Fit> {
        let full = dotted(signature);
        let without_descriptor = full.rsplit_once('(').map_or(&full[..], |(name, _)| name);
        // A class that is only a parameter's type does not make its method a match.
        let searched = if self.name.contains('(') {
            &full
        } else {
            without_descriptor
        };
        match [&full, without_descriptor]
            .into_iter()
            .find_map(|name| name.strip_suffix(&self.name))
        {
            Some("") => Some(Fit::Whole),
            Some(qualifier) if qualifier.ends_with('.') && !qualifier.contains('(') => {
                Some(Fit::Unqualified)
            }
            _ => searched
                .to_lowercase()
                .contains(&self.lower_case)
                .then_some(Fit::Part),
        }
    }
}

/// `a.B.c(La.B;)V` for `La/B;->c(La/B;)V`, and likewise for any part of it.
fn dotted(name: &str) -> String {
    match name.split_once("->") {
        Some((class, member)) => format!(
            "{}.{member}",
            class_name(class.as_bytes()).trim_end_matches(';')
        ),
        None if name.contains('(') => name.to_owned(),
        None => class_name(name.as_bytes()),
    }
    .replace('/', ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_fit() {
        let fit = |name| Lookup::new(name).fit("Lcom/example/Foo$1;->run(Ljava/io/File;)V");
        let whole = [
            "Lcom/example/Foo$1;->run(Ljava/io/File;)V",
            "Lcom/example/Foo$1;->run",
            " com.example.Foo$1.run\r",
        ];
        whole
            .into_iter()
            .for_each(|name| assert_eq!(fit(name), Some(Fit::Whole), "{name}"));
        for name in [
            "run",
            "Foo$1.run",
            "Foo$1;->run",
            "example/Foo$1->run",
            "run(Ljava/io/File;)V",
        ] {
            assert_eq!(fit(name), Some(Fit::Unqualified), "{name}");
        }
        for name in [
            "un",
            "foo",
            "RUN",
            "Lcom/example/Foo$1;",
            "com.example",
            "run(Ljava",
        ] {
            assert_eq!(fit(name), Some(Fit::Part), "{name}");
        }
        ["File", "Foo.run", "run()V"]
            .into_iter()
            .for_each(|name| assert_eq!(fit(name), None, "{name}"));
    }
}
