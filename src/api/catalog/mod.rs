//! The calls that store, list and delete. They compute on the caller's thread, so run them on a worker.

mod context;
mod create;
mod delete;
mod import;
mod limits;
mod list;
mod models;
mod replaced;
mod rows;
mod signatures;
mod summary;

pub(crate) use context::Context;
pub(crate) use create::{NewTensor, create_tensor, prepare_batch};
pub(crate) use delete::{delete_signature, delete_tensor, purge_tensors};
pub(crate) use import::{ImportPart, OpenImport};
pub(crate) use limits::reported_limits;
pub(crate) use list::{PageRequest, list_signatures, list_tensors};
pub(crate) use models::{StoredModel, model_name};
pub(crate) use signatures::{NewSignature, get_signature, put_signature};
pub(crate) use summary::{check_summary_bytes, summarize_tensors};
