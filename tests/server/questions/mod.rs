//! What the questions answer, beyond the recorded cases.
