//! The calls that change or list what is stored.
