//! Gathers what is read into full requests.

use std::io::{BufReader, BufWriter, Read, Seek, Write};

use hopscope_ingest::{Encoding, Signal};
use tempfile::SpooledTempFile;

use super::{Item, ReadError, Result, Sink};
use crate::transfer::annotations::RunAnnotations;
use crate::transfer::request::{Headers, Request};

const SPOOL_MEMORY: usize = 8 << 20;
const ANNOTATION_BYTES: usize = 512 << 10;

pub struct Batcher<'a> {
    sink: Sink<'a>,
    /// At most one for each signal and encoding.
    filling: Vec<Request>,
    annotations: Vec<RunAnnotations>,
    annotation_bytes: usize,
}

impl<'a> Batcher<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Self { sink, filling: Vec::new(), annotations: Vec::new(), annotation_bytes: 0 }
    }

    pub fn emit(&mut self, item: Item) -> Result<()> {
        (self.sink)(item).map_err(ReadError::Sink)
    }

    pub fn add(&mut self, signal: Signal, encoding: Encoding, headers: &Headers, record: Vec<u8>) -> Result<()> {
        let known = self.filling.iter().position(|request| (request.signal, request.encoding) == (signal, encoding));
        let at = known.unwrap_or_else(|| {
            self.filling.push(Request::new(signal, encoding));
            self.filling.len() - 1
        });
        self.filling[at].push(headers, record).map_or(Ok(()), |full| self.emit(Item::Request(full)))
    }

    pub fn annotate(&mut self, annotations: RunAnnotations, bytes: usize) -> Result<()> {
        if self.annotation_bytes + bytes > ANNOTATION_BYTES {
            self.flush_annotations()?;
        }
        self.annotations.push(annotations);
        self.annotation_bytes += bytes;
        Ok(())
    }

    fn flush_annotations(&mut self) -> Result<()> {
        self.annotation_bytes = 0;
        let annotations = std::mem::take(&mut self.annotations);
        if annotations.is_empty() { Ok(()) } else { self.emit(Item::Annotations(annotations)) }
    }

    pub fn finish(mut self) -> Result<()> {
        std::mem::take(&mut self.filling).into_iter().try_for_each(|request| self.emit(Item::Request(request)))?;
        self.flush_annotations()
    }
}

/// One resource's records. Its attributes and its scopes' may come after them, so they wait: on disk if they are many.
pub struct Spool {
    records: BufWriter<SpooledTempFile>,
    /// Each scope's other fields, and how many records it has.
    scopes: Vec<(Vec<u8>, u64)>,
    in_open_scope: u64,
}

impl Spool {
    pub fn new() -> Self {
        Self { records: BufWriter::new(SpooledTempFile::new(SPOOL_MEMORY)), scopes: Vec::new(), in_open_scope: 0 }
    }

    pub fn add(&mut self, record: &[u8]) -> Result<()> {
        self.in_open_scope += 1;
        self.records.write_all(&record.len().to_ne_bytes())?;
        Ok(self.records.write_all(record)?)
    }

    pub fn close_scope(&mut self, header: Vec<u8>) {
        self.scopes.push((header, std::mem::take(&mut self.in_open_scope)));
    }

    pub fn drain(
        mut self,
        signal: Signal,
        encoding: Encoding,
        resource: Vec<u8>,
        batcher: &mut Batcher<'_>,
    ) -> Result<()> {
        self.records.rewind()?;
        let mut records = BufReader::new(self.records.get_mut());
        let mut headers = Headers { resource: resource.into(), ..Headers::default() };
        for (scope, count) in self.scopes {
            headers.scope = scope.into();
            for _ in 0..count {
                let mut length = [0; size_of::<usize>()];
                records.read_exact(&mut length)?;
                let mut record = vec![0; usize::from_ne_bytes(length)];
                records.read_exact(&mut record)?;
                batcher.add(signal, encoding, &headers, record)?;
            }
        }
        Ok(())
    }
}
