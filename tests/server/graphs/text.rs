//! Writes ONNX models from text.
//!
//! ```text
//! input x f32[batch, 8]; weight w f32[8, 4]; value v f32[batch, 4]; output y f32[batch, 2]; output z;
//! v = MatMul(x, w); y, z = Split(v, [2, 2]) axis=1; u = If(c) then_branch={ output x; } ...;
//! function Double { input a; output b; b = Add(a, a); }
//! ```
//!
//! A number or a list among a node's inputs becomes a `Constant`, and `_` is an input that is left out. An op may start
//! with `ms.` or `local.`, for its domain. The opset is 21, unless a statement such as `opset 7;` gives another.

use std::collections::VecDeque;

use crate::cli::files::onnx::{FLOAT, INT64, field, integer, tensor, tensor_type};

const DOMAINS: [(&str, &str); 2] = [("ms", "com.microsoft"), ("local", "local")];
const DTYPES: [&str; 10] = ["f32", "u8", "i8", "u16", "i16", "i32", "i64", "string", "bool", "f16"];

pub fn model(text: &str) -> Vec<u8> {
    let spaced = text.chars().flat_map(|c| if "()[]{},=;".contains(c) { vec![' ', c, ' '] } else { vec![c] });
    let spaced: String = spaced.collect();
    let words = spaced.split_whitespace().collect();
    let mut writer = Writer { words, functions: Vec::new(), constants: 0, opset: 21 };
    let graph = [writer.graph(false), field(2, "test")].concat();
    [integer(1, 10), field(7, graph), opsets(8, writer.opset), writer.functions].concat()
}

fn opsets(number: u32, opset: i64) -> Vec<u8> {
    let imports = [("", opset), (DOMAINS[0].1, 1), (DOMAINS[1].1, 1)];
    imports
        .iter()
        .flat_map(|(domain, version)| field(number, [field(1, domain), integer(2, *version)].concat()))
        .collect()
}

/// A `TensorProto` of int64, or of float32 if any number has a point.
fn numbers(items: &[&str], dims: &[i64]) -> Vec<u8> {
    let (dtype, data): (_, Vec<u8>) = match items.iter().any(|item| item.contains('.')) {
        true => (FLOAT, items.iter().flat_map(|item| item.parse::<f32>().unwrap().to_le_bytes()).collect()),
        false => (INT64, items.iter().flat_map(|item| item.parse::<i64>().unwrap().to_le_bytes()).collect()),
    };
    [tensor("", dtype, dims), field(9, data)].concat()
}

struct Writer<'a> {
    words: VecDeque<&'a str>,
    functions: Vec<u8>,
    constants: usize,
    opset: i64,
}

impl<'a> Writer<'a> {
    fn next(&mut self) -> &'a str {
        self.words.pop_front().expect("the text ends early")
    }

    fn eat(&mut self, word: &str) -> bool {
        self.words.pop_front_if(|next| *next == word).is_some()
    }

    /// The words up to `end`, without commas.
    fn until(&mut self, end: &str) -> Vec<&'a str> {
        std::iter::from_fn(|| Some(self.next()).filter(|word| *word != end)).filter(|word| *word != ",").collect()
    }

    fn shaped(&mut self) -> (i64, Vec<&'a str>) {
        let dtype = self.next();
        assert!(self.eat("["), "{dtype} needs a shape");
        (DTYPES.iter().position(|known| *known == dtype).unwrap() as i64 + 1, self.until("]"))
    }

    fn kind(&mut self) -> Vec<u8> {
        match [("sequence", 4), ("optional", 9)].into_iter().find(|(word, _)| self.eat(word)) {
            Some((_, number)) => field(number, field(1, self.kind())),
            None if self.words[0] == ";" => Vec::new(),
            None => {
                let (dtype, dims) = self.shaped();
                tensor_type(dtype, &dims)
            }
        }
    }

    fn graph(&mut self, is_function: bool) -> Vec<u8> {
        let mut graph = Vec::new();
        while !self.words.is_empty() && !self.eat("}") {
            match ["input", "output", "value", "weight", "function", "opset"].into_iter().find(|word| self.eat(word)) {
                None => self.node(if is_function { 7 } else { 1 }, &mut graph),
                Some("opset") => self.opset = self.next().parse().unwrap(),
                Some("function") => {
                    let name = self.next();
                    let _ = self.next();
                    let body = self.graph(true);
                    self.functions
                        .extend(field(25, [field(1, name), field(10, "local"), opsets(9, self.opset), body].concat()));
                }
                Some("weight") => {
                    let name = self.next();
                    let (dtype, dims) = self.shaped();
                    let dims: Vec<_> = dims.iter().map(|size| size.parse().unwrap()).collect();
                    graph.extend(field(5, tensor(name, dtype, &dims)));
                }
                Some(role) if is_function => graph.extend(field(if role == "input" { 4 } else { 5 }, self.next())),
                Some(role) => {
                    let number = 11 + ["input", "output", "value"].iter().position(|known| *known == role).unwrap();
                    graph.extend(field(number as u32, [field(1, self.next()), field(2, self.kind())].concat()));
                }
            }
            self.eat(";");
        }
        graph
    }

    fn node(&mut self, number: u32, graph: &mut Vec<u8>) {
        let mut node: Vec<u8> = self.until("=").iter().flat_map(|output| field(2, output)).collect();
        let op = self.next();
        let _ = self.next();
        let (prefix, op) = op.split_once('.').unwrap_or(("", op));
        node.extend(field(4, op));
        node.extend(DOMAINS.iter().filter(|(short, _)| *short == prefix).flat_map(|(_, domain)| field(7, domain)));
        while !self.eat(")") {
            let constant = match self.next() {
                "," => continue,
                "[" => Some(self.until("]")).map(|items| numbers(&items, &[items.len() as i64])),
                word if word.parse::<f64>().is_ok() => Some(numbers(&[word], &[])),
                word => {
                    node.extend(field(1, if word == "_" { "" } else { word }));
                    None
                }
            };
            if let Some(constant) = constant {
                self.constants += 1;
                let name = format!("k{}", self.constants);
                let value = [field(1, "value"), field(5, constant), integer(20, 4)];
                graph.extend(field(number, [field(2, &name), field(4, "Constant"), field(5, value.concat())].concat()));
                node.extend(field(1, name));
            }
        }
        while self.words.get(1) == Some(&"=") {
            let name = self.next();
            let _ = self.next();
            node.extend(field(5, [field(1, name), self.attribute()].concat()));
        }
        graph.extend(field(number, node));
    }

    fn attribute(&mut self) -> Vec<u8> {
        if self.words.get(1) == Some(&"[") && DTYPES.contains(&self.words[0]) {
            let (dtype, dims) = self.shaped();
            let dims: Vec<_> = dims.iter().map(|size| size.parse().unwrap()).collect();
            return [field(5, tensor("", dtype, &dims)), integer(20, 4)].concat();
        }
        let (value, kind) = match self.next() {
            "{" => (field(6, self.graph(false)), 5),
            "[" if self.words[0].starts_with(char::is_alphabetic) => {
                (self.until("]").iter().flat_map(|text| field(9, *text)).collect(), 8)
            }
            "[" => (self.until("]").iter().flat_map(|item| integer(8, item.parse().unwrap())).collect(), 7),
            word if word.starts_with('@') => (field(21, &word[1..]), 2),
            // Commas are taken, so an equation has `+` between its terms.
            word => word.parse().map_or_else(|_| (field(4, word.replace('+', ",")), 3), |value| (integer(3, value), 2)),
        };
        [value, integer(20, kind)].concat()
    }
}
