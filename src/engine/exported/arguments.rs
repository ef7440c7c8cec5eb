//! Finds the input of the graph that a guard refers to by a Python expression, such as `L['batch']['mask'].size()[1]`.

use std::collections::HashMap;

use serde::Deserialize;

use super::schema::{Argument, GraphModule};

/// How the arguments of `forward` nest. Their leaves, in order, are the user's inputs.
#[derive(Deserialize)]
struct Tree {
    #[serde(rename = "type")]
    kind: Option<String>,
    /// For a dict, its keys as JSON.
    context: serde_json::Value,
    children_spec: Vec<Tree>,
}

/// A path without its punctuation, such as `batch_mask`. PyTorch names the graph's inputs in this way.
fn plain(path: &str) -> String {
    let words: Vec<_> = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_")
}

impl Tree {
    /// The keys of a dict, the fields of a dataclass, or else the indices.
    fn keys(&self) -> impl Iterator<Item = String> {
        let context = self.context.as_str().and_then(|json| serde_json::from_str(json).ok());
        let keys: serde_json::Value = context.unwrap_or_default();
        let keys = if keys[0].is_array() { keys[0].clone() } else { keys };
        (0..).map(move |index: usize| match &keys[index] {
            serde_json::Value::String(key) => key.clone(),
            serde_json::Value::Number(key) => key.to_string(),
            _ => index.to_string(),
        })
    }

    fn add_leaves(&self, path: &str, leaves: &mut Vec<String>) {
        /// A longer path is cut, so that deep trees with long keys cost no more than their text.
        const LONGEST_PATH: usize = 256;
        if self.kind.is_none() {
            leaves.push(plain(path));
        }
        for (key, child) in self.keys().zip(&self.children_spec) {
            child.add_leaves(&format!("{path} {key}").chars().take(LONGEST_PATH).collect::<String>(), leaves);
        }
    }
}

/// The path of each leaf of the arguments of `forward`, in order.
fn leaf_paths(module: &GraphModule) -> Option<Vec<String>> {
    let call = module.module_call_graph.first()?.signature.as_ref()?;
    let (_version, tree): (u32, Tree) = serde_json::from_str(&call.in_spec).ok()?;
    let [positional, keywords] = &tree.children_spec[..] else { return None };
    let names = call.forward_arg_names.iter().flatten().cloned();
    let mut leaves = Vec::new();
    for (name, argument) in names.zip(&positional.children_spec).chain(keywords.keys().zip(&keywords.children_spec)) {
        argument.add_leaves(&name, &mut leaves);
    }
    Some(leaves)
}

pub(super) struct Arguments<'a> {
    /// The input at each path. It is `None` if the path is a constant, or if several inputs share it.
    by_path: HashMap<String, Option<&'a Argument>>,
}

impl<'a> Arguments<'a> {
    pub(super) fn of(module: &'a GraphModule) -> Self {
        let specs = module.signature.input_specs.iter();
        let given: Vec<_> = specs.filter(|spec| spec.user_input.is_some() || spec.constant_input.is_some()).collect();
        let argument = |index: usize| given[index].user_input.as_ref().map(|input| &input.arg);
        let mut by_path = HashMap::new();
        let paths = leaf_paths(module).filter(|paths| paths.len() == given.len());
        for (index, path) in paths.into_iter().flatten().enumerate() {
            by_path.entry(path).and_modify(|found| *found = None).or_insert(argument(index));
        }
        for (index, input) in (0..given.len()).filter_map(|index| Some((index, argument(index)?))) {
            let name = input.tensor().or(input.integer_name()).map(plain);
            for path in name.into_iter().chain([format!("flat_args_{index}")]) {
                by_path.entry(path).or_insert(Some(input));
            }
        }
        Self { by_path }
    }

    /// The input that a source names, and the dimension if it names a size.
    pub(super) fn find(&self, source: &str) -> Option<(&'a Argument, Option<usize>)> {
        let (path, dim) = match source.rsplit_once(".size()[") {
            Some((path, dim)) => (path, Some(dim.strip_suffix(']')?.parse().ok()?)),
            None => (source, None),
        };
        let path = plain(path.strip_prefix('L')?);
        // A guard puts the keywords that `**kwargs` gathers below `kwargs`, but the tree has them at its top.
        let found = self.by_path.get(&path).or_else(|| self.by_path.get(path.strip_prefix("kwargs_")?));
        Some(((*found?)?, dim))
    }
}
