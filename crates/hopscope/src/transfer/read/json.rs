//! JSON documents, alone, in a list or one to a line: OTLP requests, trace records and annotations.

use std::io::BufRead;

use hopscope_ingest::{Encoding, Signal};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::batcher::{Batcher, Spool};
use super::scanner::Scanner;
use super::{Item, ReadError, Result, invalid, unknown_format};
use crate::transfer::annotations::RunAnnotations;
use crate::transfer::trace_record;

pub fn read(input: &mut dyn BufRead, batcher: &mut Batcher<'_>) -> Result<()> {
    let mut scanner = Scanner::new(input);
    let mut has_read_one = false;
    while let Some(opening) = scanner.next_document()? {
        let first_line = scanner.line;
        let outcome = match opening {
            b'{' => document(&mut scanner, batcher),
            b'[' => scanner.items(|scanner| document(scanner, batcher)),
            _ if !has_read_one => unknown_format(),
            _ => invalid("it is not JSON"),
        };
        match outcome {
            Ok(()) if has_read_one => {}
            Ok(()) => (has_read_one, scanner.one_per_line) = (true, scanner.line == first_line),
            Err(ReadError::Content(problem)) => {
                batcher.emit(problem_at(scanner.line, problem))?;
                scanner.recover()?;
            }
            Err(fatal) => return Err(fatal),
        }
    }
    Ok(())
}

fn problem_at(line: u64, problem: String) -> Item {
    Item::Problem(if line == 1 { problem } else { format!("line {line}: {problem}") })
}

fn document(scanner: &mut Scanner<'_>, batcher: &mut Batcher<'_>) -> Result<()> {
    let (mut is_otlp, mut may_be_ours, mut rest, line) = (false, false, vec![b'{'], scanner.line);
    scanner.members(|scanner, key| {
        match &plain(key)[..] {
            b"resourcespans" => scanner.items(|scanner| resource(scanner, Signal::Traces, batcher))?,
            b"resourcelogs" => scanner.items(|scanner| resource(scanner, Signal::Logs, batcher))?,
            b"resourcemetrics" => {
                scanner.items(|scanner| scanner.value(&mut Vec::new()))?;
                batcher.emit(Item::Metrics)?;
            }
            name => {
                may_be_ours |= matches!(name, b"traceid" | b"error");
                return keep(scanner, key, &mut rest);
            }
        }
        is_otlp = true;
        Ok(())
    })?;
    // `{}` is an empty request.
    if is_otlp || rest.pop() == Some(b'{') {
        return Ok(());
    }
    rest.push(b'}');
    // A tree takes many times the memory of its text, so none is built for other programs' files.
    let outcome = if may_be_ours { other_document(&rest, batcher) } else { unknown_format() };
    match outcome {
        // Its end was found, so the next can be read.
        Err(ReadError::Content(problem)) => batcher.emit(problem_at(line, problem)),
        outcome => outcome,
    }
}

fn other_document(text: &[u8], batcher: &mut Batcher<'_>) -> Result<()> {
    let fields: Map<String, Value> = serde_json::from_slice(text).or_else(|error| {
        // Its position counts from this copy of the text.
        invalid(format!("it is not valid JSON: {}", error.to_string().split(" at line").next().unwrap_or_default()))
    })?;
    if trace_record::is_trace_record(&fields) {
        let mut spans = trace_record::to_otlp(fields).or_else(invalid)?.into_iter();
        return spans.try_for_each(|(headers, span)| batcher.add(Signal::Traces, Encoding::Protobuf, &headers, span));
    }
    if fields.contains_key("trace_id") && fields.contains_key("annotations") {
        return batcher.annotate(RunAnnotations::deserialize(Value::Object(fields)).or_else(invalid)?, text.len());
    }
    match fields.get("error") {
        // How the server's export says that it could not read a run.
        Some(Value::String(error)) if fields.len() == 1 => invalid(error),
        _ => unknown_format(),
    }
}

fn resource(scanner: &mut Scanner<'_>, signal: Signal, batcher: &mut Batcher<'_>) -> Result<()> {
    let (scopes, records): (&[u8], &[u8]) = match signal {
        Signal::Traces => (b"scopespans", b"spans"),
        Signal::Logs => (b"scopelogs", b"logrecords"),
    };
    let (mut spool, mut record) = (Spool::new(), Vec::new());
    let header = split(scanner, scopes, |scanner| {
        let header = split(scanner, records, |scanner| {
            record.clear();
            scanner.value(&mut record)?;
            spool.add(&record)
        })?;
        spool.close_scope(header);
        Ok(())
    })?;
    spool.drain(signal, Encoding::Json, header, batcher)
}

/// Visits the items of an object's list, and gives all its other members.
fn split<'a>(
    scanner: &mut Scanner<'a>,
    list: &[u8],
    mut item: impl FnMut(&mut Scanner<'a>) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut rest = Vec::new();
    scanner.members(
        |scanner, key| if plain(key) == list { scanner.items(&mut item) } else { keep(scanner, key, &mut rest) },
    )?;
    Ok(rest)
}

fn keep(scanner: &mut Scanner<'_>, key: &[u8], members: &mut Vec<u8>) -> Result<()> {
    members.extend_from_slice(key);
    members.push(b':');
    scanner.value(members)?;
    members.push(b',');
    Ok(())
}

/// Generic protobuf printers write `resource_spans` for `resourceSpans`.
fn plain(key: &[u8]) -> Vec<u8> {
    key.iter().filter(|byte| !b"\"_".contains(byte)).map(u8::to_ascii_lowercase).collect()
}
