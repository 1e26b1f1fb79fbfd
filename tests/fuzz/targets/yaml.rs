#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hostwright_fuzz::yaml(data));
