#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| crdhook_fuzz::rules_files::check(input));
