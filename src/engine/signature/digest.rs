//! A fingerprint of all that decides whether a model runs on a request, and what shapes it gives.

use sha2::{Digest, Sha256};

/// Two models with one digest fail on the same requests, also where no analysis can say which those are.
#[derive(Clone)]
pub(crate) struct GraphDigest(Sha256);

impl GraphDigest {
    /// `format` keeps different kinds of model apart. Change it along with what goes into their digest.
    pub fn new(format: &str) -> Self {
        let mut digest = Self(Sha256::new());
        digest.add_bytes(format);
        digest
    }

    pub fn add_number(&mut self, number: i64) {
        self.0.update(number.to_le_bytes());
    }

    pub fn add_count(&mut self, count: usize) {
        self.add_number(count as i64);
    }

    pub fn add_numbers(&mut self, numbers: impl ExactSizeIterator<Item = i64>) {
        self.add_count(numbers.len());
        numbers.for_each(|number| self.add_number(number));
    }

    pub fn add_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.add_count(bytes.as_ref().len());
        self.0.update(bytes);
    }

    /// Its first 128 bits, in hexadecimal.
    pub fn finish(self) -> String {
        self.0.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }
}
