//! Signatures as a mapping writes them, and descriptors as a DEX file does.

const PRIMITIVES: [(&str, &str); 9] = [
    ("V", "void"),
    ("Z", "boolean"),
    ("B", "byte"),
    ("S", "short"),
    ("C", "char"),
    ("I", "int"),
    ("J", "long"),
    ("F", "float"),
    ("D", "double"),
];

/// The format has no way to quote a name, and a DEX file allows more in one than a retracer can read.
pub(super) fn is_writable(name: &str) -> bool {
    let is_unreadable = |letter: char| {
        letter.is_whitespace() || letter.is_control() || "(),:#\u{fffd}".contains(letter)
    };
    !name.starts_with(|first: char| first.is_ascii_digit())
        && !name.contains(is_unreadable)
        && !name.contains("->")
}

/// `int run(a.B[],long)` for `run` and `([La/B;J)I`. Each class passes through `translate`.
pub(super) fn signature(
    method: &str,
    descriptor: &str,
    translate: impl Fn(String) -> String,
) -> String {
    let mut types = Vec::new();
    let mut rest = descriptor.trim_start_matches(['(', ')']);
    while !rest.is_empty() {
        let element = rest.trim_start_matches('[');
        let brackets = "[]".repeat(rest.len() - element.len());
        let primitive = PRIMITIVES
            .iter()
            .find_map(|&(letter, name)| Some((name.to_owned(), element.strip_prefix(letter)?)));
        let class = || {
            let (class, after) = element.strip_prefix('L')?.split_once(';')?;
            Some((translate(class.replace('/', ".")), after))
        };
        let Some((name, after)) = primitive.or_else(class) else {
            break;
        };
        types.push(name + &brackets);
        rest = after.trim_start_matches(')');
    }
    let result = types.pop().unwrap_or_else(|| "void".to_owned());
    format!("{result} {method}({})", types.join(","))
}
