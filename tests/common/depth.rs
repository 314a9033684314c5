//! How far the slowest tests go. `.ci/run` sets `CORRELAY_THOROUGH`; without it they try fewer seeds and sizes.

pub fn by_depth<T>(quick: T, thorough: T) -> T {
    if std::env::var_os("CORRELAY_THOROUGH").is_some() { thorough } else { quick }
}
