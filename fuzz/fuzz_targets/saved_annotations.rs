#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| crdhook_fuzz::saved_annotations::check(input));
