//! Bytes that stay counted while anything holds them.

use bytes::Bytes;

/// The same bytes, which keep `guard` until their last copy is dropped, wherever that happens.
pub(crate) fn guarded(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
    struct Guarded<G> {
        bytes: Bytes,
        _guard: G,
    }
    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    Bytes::from_owner(Guarded { bytes, _guard: guard })
}
