//! An OTLP request whose spans are still encoded, so that it can be cut to size without decoding them.

use bytes::Bytes;
use hopscope_ingest::{Encoding, Signal};
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

/// Below the 4 MiB that gRPC servers take by default.
const FULL_BYTES: usize = 3 << 20;
/// More than the framing of a record or of a scope takes, in either encoding.
const RECORD_FRAMING: usize = 6;
const SCOPE_FRAMING: usize = 64;
/// The field of a request that lists resources.
pub const RESOURCES: u32 = 1;
/// The field of a resource that lists scopes, and of a scope that lists spans or log records.
pub const CHILDREN: u32 = 2;

pub struct Request {
    pub signal: Signal,
    pub encoding: Encoding,
    records: Vec<(Headers, Vec<u8>)>,
    bytes: usize,
}

/// The fields of a resource and of a scope besides their lists. In JSON each ends with a comma.
#[derive(Clone, Default)]
pub struct Headers {
    pub resource: Bytes,
    pub scope: Bytes,
}

impl Headers {
    /// Records of one scope share their headers, so most comparisons end at the address.
    fn is(&self, other: &Self) -> bool {
        let same = |a: &[u8], b: &[u8]| std::ptr::eq(a, b) || a == b;
        same(&self.resource, &other.resource) && same(&self.scope, &other.scope)
    }
}

impl Request {
    pub fn new(signal: Signal, encoding: Encoding) -> Self {
        Self { signal, encoding, records: Vec::new(), bytes: 0 }
    }

    /// How many spans or log records it holds.
    pub fn count(&self) -> u64 {
        self.records.len() as u64
    }

    /// As in the path that it is posted to.
    pub fn signal_name(&self) -> &'static str {
        match self.signal {
            Signal::Traces => "traces",
            Signal::Logs => "logs",
        }
    }

    /// Adds a record. If there was no room for it, gives what the request held before.
    pub fn push(&mut self, headers: &Headers, record: Vec<u8>) -> Option<Self> {
        let header_bytes = headers.resource.len() + headers.scope.len() + SCOPE_FRAMING;
        let is_full = self.count() > 0 && self.bytes + header_bytes + record.len() + RECORD_FRAMING > FULL_BYTES;
        let full = is_full.then(|| std::mem::replace(self, Self::new(self.signal, self.encoding)));
        if !self.records.last().is_some_and(|(last, _)| last.is(headers)) {
            self.bytes += header_bytes;
        }
        self.bytes += record.len() + RECORD_FRAMING;
        self.records.push((headers.clone(), record));
        full
    }

    pub fn halves(mut self) -> [Self; 2] {
        let records = self.records.split_off(self.records.len() / 2);
        self.bytes /= 2;
        [Self { records, ..self }, self]
    }

    pub fn encode(&self) -> Vec<u8> {
        let scopes = self.records.chunk_by(|a, b| a.0.is(&b.0));
        let mut body = Vec::with_capacity(self.bytes);
        match self.encoding {
            Encoding::Protobuf => scopes.for_each(|scope| put_protobuf(&mut body, scope)),
            Encoding::Json => {
                let [resources, scope_list, records] = match self.signal {
                    Signal::Traces => [r#"{"resourceSpans":["#, r#""scopeSpans":[{"#, r#""spans":["#],
                    Signal::Logs => [r#"{"resourceLogs":["#, r#""scopeLogs":[{"#, r#""logRecords":["#],
                };
                body.extend(resources.bytes());
                for scope in scopes {
                    let Headers { resource, scope: header } = &scope[0].0;
                    body.extend([b"{", &resource[..], scope_list.as_bytes(), header, records.as_bytes()].concat());
                    for (_, record) in scope {
                        body.extend_from_slice(record);
                        body.push(b',');
                    }
                    body.pop();
                    body.extend(b"]}]},");
                }
                body.pop_if(|last| *last == b',');
                body.extend(b"]}");
            }
        }
        body
    }
}

fn put_protobuf(body: &mut Vec<u8>, records: &[(Headers, Vec<u8>)]) {
    let open = |body: &mut Vec<u8>, field, length: usize| {
        encode_key(field, WireType::LengthDelimited, body);
        encode_varint(length as u64, body);
    };
    let framed = |length: usize| 1 + encoded_len_varint(length as u64) + length;
    let Headers { resource, scope } = &records[0].0;
    let scope_length = scope.len() + records.iter().map(|(_, record)| framed(record.len())).sum::<usize>();
    open(body, RESOURCES, resource.len() + framed(scope_length));
    body.extend_from_slice(resource);
    open(body, CHILDREN, scope_length);
    body.extend_from_slice(scope);
    for (_, record) in records {
        open(body, CHILDREN, record.len());
        body.extend_from_slice(record);
    }
}
