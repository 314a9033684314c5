//! `${VARIABLE}` in settings, and keeping passwords out of errors.

use crate::files::{Problem, SourceFile};
use regex::{Captures, Regex};
use std::sync::{Arc, LazyLock};

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Replaces `${NAME}` and `${NAME:-default}`; `$${` is a literal `${`. A variable without a value stays as it is
/// written, and its name is listed beside the text.
pub fn expand(mut text: &str, environment: Environment) -> Result<(String, Vec<String>), &'static str> {
    const MALFORMED: &str = "a variable is written `${NAME}` or `${NAME:-default}`, and a literal `${` as `$${`";
    let (mut expanded, mut unset) = (String::new(), Vec::new());
    while let Some((before, after)) = text.split_once("${") {
        expanded += before;
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let (inside, rest) = after.split_once('}').ok_or(MALFORMED)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(MALFORMED);
        }
        match environment(name).filter(|value| !value.is_empty()).as_deref().or(default) {
            Some(value) => expanded += value,
            None => {
                expanded += &format!("${{{name}}}");
                unset.push(name.to_owned());
            }
        }
        text = rest;
    }
    Ok((expanded + text, unset))
}

/// A problem is shown with its line, which may hold a password.
pub fn censor(mut problems: Vec<Problem>) -> Vec<Problem> {
    for in_one_file in problems.chunk_by_mut(|a, b| Arc::ptr_eq(&a.file, &b.file)) {
        let file = &in_one_file[0].file;
        let masked = Arc::new(SourceFile::new(&file.name, mask(&file.text)));
        for problem in in_one_file {
            (problem.file, problem.message) = (masked.clone(), mask(&problem.message));
        }
    }
    problems
}

/// Keeps the length in bytes, so that spans stay right.
fn mask(text: &str) -> String {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(://[^:/\s]*:)([^\r\n]*)(@)|(?i)(password\s*[=:])([^\r\n]*)()").expect("a valid pattern")
    });
    let hide = |found: &Captures| {
        let (_, [before, password, after]) = found.extract();
        format!("{before}{}{after}", "*".repeat(password.len()))
    };
    PASSWORD.replace_all(text, hide).into_owned()
}
