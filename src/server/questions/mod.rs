//! The one path of a question: decode, resolve the tensor, call the engine, encode.
