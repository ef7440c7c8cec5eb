//! The `modules.json` of sentence-transformers, which lists the subfolders that a model's parts lie in.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::formats::error::{Error, in_file, invalid};
use crate::formats::json::without_infinities;
use crate::formats::shards::path_within;
use crate::formats::text::read_text;
use crate::source::Location;

pub(super) const LIST: &str = "modules.json";
const MAX_JSON_BYTES: u64 = 1 << 20;
const MAX_MODULES: usize = 1024;

/// The classes of sentence-transformers that cannot be loaded without weights.
#[rustfmt::skip]
const WITH_WEIGHTS: &[&str] = &[
    "CLIPModel", "CNN", "Dense", "LSTM", "LayerNorm", "MLMTransformer", "SparseAutoEncoder", "StaticEmbedding",
    "Transformer", "WeightedLayerPooling", "WordEmbeddings",
];

#[derive(Deserialize)]
pub(super) struct Module {
    /// From the model's folder.
    pub(super) path: String,
    /// Such as `sentence_transformers.models.Dense`.
    #[serde(rename = "type", default)]
    class: String,
}

/// A router holds further modules, each in a subfolder of its own.
#[derive(Deserialize)]
struct RouterConfig {
    /// The class of each subfolder.
    types: BTreeMap<String, String>,
}

impl Module {
    fn class_name(&self) -> &str {
        self.class.rsplit('.').next().unwrap_or_default()
    }

    pub(super) fn needs_weights(&self) -> bool {
        WITH_WEIGHTS.contains(&self.class_name())
    }
}

/// The modules that lie in subfolders, in the order of the list. Empty if the folder has no list.
pub(super) fn in_subfolders(folder: &Location) -> Result<Vec<Module>, Error> {
    let list = folder.join(LIST);
    if !list.is_listed() {
        return Ok(Vec::new());
    }
    let mut waiting: VecDeque<Module> = read_json(&list)?;
    let mut seen = BTreeSet::new();
    let mut modules = Vec::new();
    while let Some(mut module) = waiting.pop_front() {
        if seen.len() + waiting.len() >= MAX_MODULES {
            return in_file(&list, || invalid(format!("the model has more than the limit of {MAX_MODULES} modules")));
        }
        let Some(path) = path_within(&module.path) else {
            return in_file(&list, || invalid(format!("the module `{}` lies outside the model's folder", module.path)));
        };
        if !seen.insert(path.clone()) {
            continue;
        }
        module.path = path;
        if matches!(module.class_name(), "Router" | "Asym") {
            for routed in routed_by(folder, &module)?.into_iter().rev() {
                waiting.push_front(routed);
            }
        } else if !module.path.is_empty() {
            modules.push(module);
        }
    }
    Ok(modules)
}

fn routed_by(folder: &Location, router: &Module) -> Result<Vec<Module>, Error> {
    let own_folder = folder.join(&router.path);
    let newer = own_folder.join("router_config.json");
    let config: RouterConfig = read_json(&if newer.is_listed() { newer } else { own_folder.join("config.json") })?;
    let path_of = |name: String| Path::new(&router.path).join(name).display().to_string();
    Ok(config.types.into_iter().map(|(name, class)| Module { path: path_of(name), class }).collect())
}

fn read_json<T: DeserializeOwned>(file: &Location) -> Result<T, Error> {
    in_file(file, || {
        let text = read_text(file.open()?.reader, MAX_JSON_BYTES)?;
        serde_json::from_str(&without_infinities(&text, "null")).or_else(|error| {
            invalid(format!("this is not as sentence-transformers writes it ({error}); name a file to read that alone"))
        })
    })
}
