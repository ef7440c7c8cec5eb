//! What the runtime asks of a file's versions, imports and names.

use foldhash::HashSet;

use super::doubt::Doubt;
use super::table::{DEFAULT_DOMAIN, TABLE};
use crate::engine::onnx::model::{Graph, Imports, Model, Node};
use crate::engine::wording::quoted;

pub(super) fn check<'m>(model: &'m Model<'m>) -> Result<(), Doubt<'m>> {
    if model.ir_version > TABLE.newest_ir_version {
        let (version, runtime, newest) = (model.ir_version, &TABLE.runtime, TABLE.newest_ir_version);
        return Err(Doubt::of_model(format!("the file has IR version {version}, and {runtime} reads up to {newest}")));
    }
    check_versions(&model.imports)?;
    // The main graph gets the runtime's own domains without asking.
    let is_imported = |domain: &str| model.imports.contains_key(domain) || TABLE.newest_opset(domain).is_some();
    check_nodes(model, &model.graph, &is_imported)?;
    for function in &model.functions {
        check_versions(&function.imports)?;
        check_nodes(model, &function.body, &|domain| function.imports.contains_key(domain))?;
    }
    Ok(())
}

fn check_versions(imports: &Imports) -> Result<(), Doubt<'static>> {
    for (&domain, &version) in imports {
        if let Some(newest) = TABLE.newest_opset(domain)
            && version > newest
        {
            let (domain, runtime) = (name_of(domain), &TABLE.runtime);
            let cause = format!("the file imports opset {version} of {domain}, and {runtime} has up to {newest}");
            return Err(Doubt::of_model(cause));
        }
    }
    Ok(())
}

/// Checks the names and domains of a graph's nodes, and of those in its subgraphs.
fn check_nodes<'m>(
    model: &'m Model<'m>,
    graph: &'m Graph<'m>,
    is_imported: &dyn Fn(&str) -> bool,
) -> Result<(), Doubt<'m>> {
    let mut names = HashSet::default();
    for node in &graph.nodes {
        if !is_imported(node.domain) {
            let cause = format!("its domain {} is not imported", quoted(name_of(node.domain)));
            return Err(Doubt::of_node(model, node, cause));
        }
        if has_own_name(node) && !names.insert(node.name) {
            return Err(Doubt::of_node(model, node, "another node has the same name".into()));
        }
        node.subgraphs().try_for_each(|inner| check_nodes(model, inner, is_imported))?;
    }
    Ok(())
}

/// The runtime turns a `Constant` into an initializer, which is named after its output.
fn has_own_name(node: &Node) -> bool {
    !node.name.is_empty() && node.op != "Constant"
}

fn name_of(domain: &str) -> &str {
    if domain.is_empty() { DEFAULT_DOMAIN } else { domain }
}
