//! No headers verify without the secret, under any scheme. Each line is one header's value.
#![no_main]

use hookseal_fuzz::{BUILT_IN, NOW};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let url = String::from_utf8_lossy(input);
    for (_, verifier) in BUILT_IN.iter() {
        let names: Vec<_> = verifier.scheme().header_names().collect();
        let headers: Vec<_> = names
            .iter()
            .cycle()
            .zip(input.split(|&byte| byte == b'\n'))
            .collect();
        assert!(verifier.verify_at("{}", &headers, NOW, Some(&url)).is_err());
        verifier.subscription(&url);
    }
});
