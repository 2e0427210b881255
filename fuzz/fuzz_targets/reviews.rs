#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| crdhook_fuzz::reviews::check(input));
