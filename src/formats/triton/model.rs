//! Reads one model's config, and finds the version and the file that Triton would run.

use super::{config, layout};
use crate::engine::triton::Config;
use crate::formats::error::{Error, in_file, invalid};
use crate::formats::text::read_text;
use crate::source::Location;

const MAX_CONFIG_BYTES: u64 = 4 << 20;

pub(crate) struct TritonModel {
    pub(crate) folder: Location,
    /// Where the config is, or would be. Triton takes a missing config for an empty one.
    pub(crate) config_file: Location,
    pub(crate) config: Config,
    /// Whether the model has a folder for any version.
    pub(crate) has_versions: bool,
    /// The versions that the config's policy serves, oldest first.
    pub(crate) served_versions: Vec<i64>,
    /// The version that was asked for, or else the newest that is served.
    pub(crate) version: Option<i64>,
    /// That version's ONNX file, if Triton would run one.
    pub(crate) onnx_file: Option<Location>,
}

/// `location` is a model's folder or its config.
pub(crate) fn read(location: &Location, asked_version: Option<i64>) -> Result<TritonModel, Error> {
    let is_folder = location.is_folder();
    let folder = if is_folder { location.clone() } else { location.folder() };
    let config_file = if is_folder { location.join(layout::CONFIG) } else { location.clone() };
    in_file(&config_file, || {
        let config = if config_file.is_listed() {
            config::parse(&read_text(config_file.open()?.reader, MAX_CONFIG_BYTES)?)?
        } else {
            Config::default()
        };
        let versions = layout::versions(&folder);
        let has_versions = !versions.is_empty();
        let served_versions = config.version_policy.served(versions);
        if let Some(version) = asked_version
            && has_versions
            && !served_versions.contains(&version)
        {
            return invalid(format!("version {version} is not served"));
        }
        let version = asked_version.or(served_versions.last().copied());
        let onnx_file = match version {
            Some(version) => layout::onnx_file(&folder.join(&version.to_string()), &config)?,
            None => None,
        };
        let config_file = config_file.clone();
        Ok(TritonModel { folder, config_file, config, has_versions, served_versions, version, onnx_file })
    })
}
