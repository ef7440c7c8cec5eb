//! The command line and model files.
