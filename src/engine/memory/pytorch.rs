//! What an exported program takes in PyTorch. Its analysis has worked out the figures, in `exported/eager`.

use crate::engine::{Diagnostic, DiagnosticCode};

pub(crate) fn heap_holes() -> Diagnostic {
    let message = "for eager execution on a CPU without gradients; MALLOC_MMAP_THRESHOLD_=65536 saves the heap's holes, \
                   which count up to 768 MiB";
    Diagnostic::new(DiagnosticCode::HeapHoles, "", message)
}
