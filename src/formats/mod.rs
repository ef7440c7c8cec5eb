//! Model files as descriptors and signatures, one file per format.
