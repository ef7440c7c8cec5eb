//! The proxy, between real sockets. Each test plays the server behind it as well as its callers.

mod admission;
mod grpc;
mod limits;
mod models;
mod operations;
mod peers;
mod protocol;
mod rest;
mod rig;
mod streams;
