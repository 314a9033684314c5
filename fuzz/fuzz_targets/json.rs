#![no_main]

#[expect(dead_code, reason = "each target checks one kind of input")]
#[path = "../../tests/feel/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    invariants::json(input);
});
