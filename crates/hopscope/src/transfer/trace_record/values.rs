//! JSON values as OTLP's, and back. Both decoders limit how deep a value nests.

use base64::prelude::{BASE64_STANDARD, Engine};
use hopscope_model::Attributes;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Otlp;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, KeyValueList};
use serde_json::{Number, Value};

/// A number, quoted or not.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

/// A string's content, or any other value as JSON. Null is nothing.
pub fn text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

pub fn to_pairs(attributes: Attributes) -> Vec<KeyValue> {
    attributes
        .into_iter()
        .map(|(key, value)| KeyValue { key, value: Some(to_any(value)), ..KeyValue::default() })
        .collect()
}

fn to_any(value: Value) -> AnyValue {
    let value = match value {
        Value::Null => None,
        Value::Bool(flag) => Some(Otlp::BoolValue(flag)),
        Value::Number(number) if number.is_f64() => number.as_f64().map(Otlp::DoubleValue),
        Value::Number(number) => {
            Some(number.as_i64().map_or_else(|| Otlp::StringValue(number.to_string()), Otlp::IntValue))
        }
        Value::String(text) => Some(Otlp::StringValue(text)),
        Value::Array(items) => Some(Otlp::ArrayValue(ArrayValue { values: items.into_iter().map(to_any).collect() })),
        Value::Object(members) => Some(Otlp::KvlistValue(KeyValueList { values: to_pairs(members) })),
    };
    AnyValue { value }
}

pub fn from_pairs(pairs: Vec<KeyValue>) -> Attributes {
    pairs.into_iter().map(|pair| (pair.key, from_any(pair.value.unwrap_or_default()))).collect()
}

pub fn from_any(value: AnyValue) -> Value {
    match value.value {
        None | Some(Otlp::StringValueStrindex(_)) => Value::Null,
        Some(Otlp::BoolValue(flag)) => flag.into(),
        Some(Otlp::IntValue(int)) => int.into(),
        Some(Otlp::DoubleValue(double)) => {
            Number::from_f64(double).map_or_else(|| double.to_string().into(), Value::Number)
        }
        Some(Otlp::StringValue(text)) => text.into(),
        Some(Otlp::BytesValue(bytes)) => BASE64_STANDARD.encode(bytes).into(),
        Some(Otlp::ArrayValue(array)) => array.values.into_iter().map(from_any).collect(),
        Some(Otlp::KvlistValue(map)) => from_pairs(map.values).into(),
    }
}
