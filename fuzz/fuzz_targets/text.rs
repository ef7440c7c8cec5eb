//! Any text gets an answer or an error, and an answer reads back. See docs/testing.md.

#![no_main]

use tensormeta::{Descriptor, Reason};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(tensor) = text.parse::<Descriptor>() else { return };
    let printed = tensor.to_string();
    match printed.parse::<Descriptor>() {
        Ok(again) => assert_eq!(again, tensor, "{printed}"),
        // A view's byte count is worked out only when it is asked for, and may be too long.
        Err(error) => assert_eq!(error.reason(), Reason::LimitExceeded, "{printed}: {error}"),
    }
});
