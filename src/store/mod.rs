//! Where descriptors and signatures are kept.
