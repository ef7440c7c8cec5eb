//! Finds the name in a JSON message that the contract lacks, and the one that its writer meant.

use std::cell::OnceCell;
use std::fmt;

use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::spec::encode_dtype;
use crate::engine::{meant, quoted};

/// What is wrong with the first unknown field or enum value, if there is one. Call it once parsing has failed:
/// prost-reflect's own error does not say which message lacks the field, so no name can be suggested from it.
pub(crate) fn unknown_name<'de>(message: MessageDescriptor, json: impl Deserializer<'de>) -> Option<String> {
    let complaint = OnceCell::new();
    // A fault of any other kind is for the real parser to report.
    let _ = Walk { kind: Kind::Message(message), is_map: false, complaint: &complaint }.deserialize(json);
    complaint.into_inner()
}

/// Reads one JSON value and keeps none of it.
#[derive(Clone)]
struct Walk<'a> {
    /// Of the value, or of the items of a list or a map.
    kind: Kind,
    is_map: bool,
    complaint: &'a OnceCell<String>,
}

impl Walk<'_> {
    fn for_field(&self, field: &FieldDescriptor) -> Self {
        let kind = match field.kind() {
            Kind::Message(entry) if field.is_map() => entry.map_entry_value_field().kind(),
            kind => kind,
        };
        Self { kind, is_map: field.is_map(), complaint: self.complaint }
    }

    fn stop<E: Error>(&self, complaint: String) -> E {
        E::custom(self.complaint.get_or_init(|| complaint))
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        match &self.kind {
            _ if self.is_map => {
                while entries.next_key::<IgnoredAny>()?.is_some() {
                    entries.next_value_seed(Self { is_map: false, ..self.clone() })?;
                }
            }
            // Protobuf's own types have JSON forms that are not their fields.
            Kind::Message(message) if message.package_name() != "google.protobuf" => {
                while let Some(key) = entries.next_key::<String>()? {
                    match message.get_field_by_json_name(&key).or_else(|| message.get_field_by_name(&key)) {
                        Some(field) => entries.next_value_seed(self.for_field(&field))?,
                        None => return Err(self.stop(no_field(message, &key))),
                    }
                }
            }
            _ => {
                IgnoredAny.visit_map(entries)?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.clone())?.is_some() {}
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        match &self.kind {
            Kind::Enum(values) if values.get_value_by_name(text).is_none() => Err(self.stop(no_value(values, text))),
            _ => Ok(()),
        }
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        Ok(())
    }
}

fn no_field(message: &MessageDescriptor, key: &str) -> String {
    let fields: Vec<_> = message.fields().collect();
    let lead = format!("{} has no field {}", message.name(), quoted(key));
    let nearest = meant(&snake_case(key), fields.iter().map(FieldDescriptor::name));
    let Some(nearest) = nearest.and_then(|name| message.get_field_by_name(name)) else {
        return format!("{lead}, nor any other");
    };
    // Both spellings are valid, so the advice keeps to the writer's.
    let spelling = if key.contains('_') { FieldDescriptor::name } else { FieldDescriptor::json_name };
    let all: Vec<_> = fields.iter().map(spelling).collect();
    format!("{lead}; did you mean {}? Its fields are {}", quoted(spelling(&nearest)), all.join(", "))
}

fn no_value(values: &EnumDescriptor, text: &str) -> String {
    let lead = format!("{} has no value {}", values.name(), quoted(text));
    let names: Vec<_> = values.values().map(|value| value.name().to_owned()).collect();
    let nearest = match text.parse() {
        // As `f32` or `torch.half`, which are far from their names here.
        Ok(dtype) if values.name() == "Dtype" => values.get_value(encode_dtype(dtype)),
        _ => {
            // People leave out the enum's own name, with which every value starts.
            let prefix = snake_case(values.name()) + "_";
            let whole = format!("{prefix}{}", text.to_ascii_lowercase().trim_start_matches(&prefix));
            meant(&whole, names.iter().map(String::as_str)).and_then(|name| values.get_value_by_name(name))
        }
    };
    nearest.map_or(lead.clone(), |nearest| format!("{lead}; did you mean {}?", quoted(nearest.name())))
}

/// `sym_shape` for `symShape`, `SymShape` and `sym-shape`.
fn snake_case(name: &str) -> String {
    let mut words = String::new();
    let mut follows_lower_case = false;
    for letter in name.trim().chars() {
        if follows_lower_case && letter.is_ascii_uppercase() {
            words.push('_');
        }
        words.push(if matches!(letter, '-' | ' ') { '_' } else { letter.to_ascii_lowercase() });
        follows_lower_case = letter.is_ascii_lowercase();
    }
    words
}
