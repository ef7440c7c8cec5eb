//! The `tensormeta` program.

fn main() {}
