//! Tests that start the real program and talk to it over a socket. One binary, so it links once.

mod cli;
mod comparisons;
mod conformance;
mod graphs;
mod library;
mod proxy;
mod questions;
mod serving;
mod sources;
mod stores;
mod support;
