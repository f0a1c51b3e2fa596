//! From a request's bytes to a batch. One bad span is counted, and the rest are kept.

use std::borrow::Cow;

use bytes::Bytes;
use hopscope_model::{Hints, IdError, Span, SpanId, TraceId, stable_hash, stable_hash_after};

use crate::batch::{Batch, Item, Source};
use crate::dialect::Reading;
use crate::normalise::{self, Sender};
use crate::otlp::schema::{RESOURCE, RESOURCE_SPANS, SCOPE, SCOPE_SPANS, Schema};
use crate::otlp::{self, CHILDREN, Damage, DecodeError, Encoding, RESOURCES, Record, Signal};
use crate::redact::{RedactionSettings, Redactor, SettingsError};
use crate::storage::{Flags, Piece, spans};

/// A resource and a scope are stored with every run that uses them, so they must be small.
const MAX_HEADER_BYTES: usize = 64 << 10;

/// Given the receiving agent and a payload, says why the payload is invalid, if it is.
pub type PayloadCheck = Box<dyn Fn(&str, &str) -> Option<String> + Send + Sync>;

/// Decodes requests, on any number of threads at once.
pub struct Decoder {
    redactor: Redactor,
    check: Option<PayloadCheck>,
}

impl Decoder {
    pub fn new(settings: &RedactionSettings, check: Option<PayloadCheck>) -> Result<Self, SettingsError> {
        Ok(Self { redactor: Redactor::new(settings)?, check })
    }

    /// `body` is already decompressed.
    pub fn decode(&self, signal: Signal, encoding: Encoding, body: Bytes) -> Result<Batch, DecodeError> {
        let request = match encoding {
            Encoding::Protobuf => body,
            Encoding::Json => otlp::transcode(&body, signal)?.into(),
        };
        let (resources, unknown) = otlp::split_list(&request, RESOURCES)?;
        if resources.is_empty() && !unknown.is_empty() {
            return Err(DecodeError::NotOtlp(signal.request().0[0].name));
        }
        let mut builder = Builder::new(self);
        for resource in resources {
            let (scopes, resource) = otlp::split_list(resource, CHILDREN)?;
            let resource = self.resource(&resource);
            for scope in scopes {
                let (records, scope) = otlp::split_list(scope, CHILDREN)?;
                let records = records.into_iter().map(|record| (request.slice_ref(record), Flags::of(signal)));
                builder.add_scope(&resource, &scope, records);
            }
        }
        Ok(builder.batch)
    }

    /// Redacts text that does not come as telemetry, such as a note or a judge's reason.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.redactor.text(text)
    }

    pub(crate) fn resource(&self, envelope: &[u8]) -> Result<Resource, Refusal> {
        let (encoded, redacted) = self.header(envelope, &RESOURCE_SPANS)?;
        let sender = Sender::new(&Record::parse_header(&encoded, &RESOURCE)?);
        Ok(Resource { hash: stable_hash(&encoded), encoded, redacted, sender })
    }

    fn header(&self, envelope: &[u8], schema: &Schema) -> Result<(Bytes, bool), Refusal> {
        if envelope.len() > MAX_HEADER_BYTES {
            return Err(Refusal::HeaderTooLarge(envelope.len()));
        }
        let (clean, redacted) = self.redactor.message(envelope, schema)?;
        Ok((clean.into(), redacted))
    }
}

pub(crate) struct Resource {
    encoded: Bytes,
    hash: u64,
    redacted: bool,
    sender: Sender,
}

/// What the records of one scope share.
struct Context<'a> {
    source: usize,
    hash: u64,
    sender: &'a Sender,
    scope: &'a str,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("a span or log record, or its resource or scope, is malformed")]
    Malformed,
    #[error("an attribute nests more than 64 levels deep")]
    TooDeep,
    #[error("a resource or scope of {0} bytes is over the limit of {MAX_HEADER_BYTES}")]
    HeaderTooLarge(usize),
    #[error("the trace id of {0:?} {1}")]
    TraceId(hopscope_model::Text, IdError),
    #[error("the span id of {0:?} {1}")]
    SpanId(hopscope_model::Text, IdError),
    /// Not final: the record is rewritten and tried again.
    #[error("a span or log record could not be cleaned")]
    Unclean,
}

impl Refusal {
    fn reason(&self) -> &'static str {
        match self {
            Self::Malformed | Self::Unclean => "malformed",
            Self::TooDeep => "too_deep",
            Self::HeaderTooLarge(_) => "resource_too_large",
            Self::TraceId(..) => "invalid_trace_id",
            Self::SpanId(..) => "invalid_span_id",
        }
    }
}

impl From<Damage> for Refusal {
    fn from(damage: Damage) -> Self {
        match damage {
            Damage::Malformed => Self::Malformed,
            Damage::TooDeep => Self::TooDeep,
            Damage::BrokenText => Self::Unclean,
        }
    }
}

fn names(span: &Span) -> [u64; 4] {
    let (tool, model) =
        (span.tool.as_ref().map(|tool| &tool.name), span.call.as_ref().and_then(|it| it.model.as_ref()));
    [span.workflow.as_ref(), span.agent.as_ref(), tool, model].map(|name| name.map_or(0, |it| stable_hash(it.as_str())))
}

pub(crate) struct Builder<'a> {
    decoder: &'a Decoder,
    pub batch: Batch,
}

impl<'a> Builder<'a> {
    pub fn new(decoder: &'a Decoder) -> Self {
        Self { decoder, batch: Batch::default() }
    }

    pub fn add_scope(
        &mut self,
        resource: &Result<Resource, Refusal>,
        scope: &[u8],
        records: impl ExactSizeIterator<Item = (Bytes, Flags)>,
    ) {
        let count = records.len();
        let added =
            resource.as_ref().map_err(Refusal::clone).and_then(|resource| self.try_scope(resource, scope, records));
        if let Err(refusal) = added {
            self.batch.reject(refusal.reason(), count, &refusal);
        }
    }

    fn try_scope(
        &mut self,
        resource: &Resource,
        scope: &[u8],
        records: impl Iterator<Item = (Bytes, Flags)>,
    ) -> Result<(), Refusal> {
        let (scope, redacted) = self.decoder.header(scope, &SCOPE_SPANS)?;
        let context = Context {
            source: self.batch.sources.len(),
            hash: stable_hash_after(resource.hash, &scope),
            sender: &resource.sender,
            scope: Record::parse_header(&scope, &SCOPE)?.name,
        };
        self.batch.sources.push(Source { resource: resource.encoded.clone(), scope: scope.clone() });
        for (raw, mut flags) in records {
            flags.redacted |= redacted || resource.redacted;
            if let Err(refusal) = self.add(&context, &raw, flags) {
                self.batch.reject(refusal.reason(), 1, &refusal);
            }
        }
        Ok(())
    }

    fn add(&mut self, context: &Context, raw: &Bytes, mut flags: Flags) -> Result<(), Refusal> {
        let redactor = &self.decoder.redactor;
        if !redactor.has_requests() {
            match self.try_add(context, raw, flags, true) {
                Err(Refusal::Unclean) => {}
                done => return done,
            }
        }
        let (clean, redacted) = redactor.message(raw, flags.signal.record())?;
        flags.redacted |= redacted;
        self.try_add(context, &clean.into(), flags, false)
    }

    fn try_add(&mut self, context: &Context, raw: &Bytes, flags: Flags, screen: bool) -> Result<(), Refusal> {
        let record = Record::parse(raw, flags.signal.record())?;
        let reading = Reading::new(&record, flags.signal, context.scope);
        if flags.signal == Signal::Logs && !normalise::is_worth_keeping(&reading) {
            return Ok(());
        }
        let digest = stable_hash_after(context.hash, raw);
        let (trace_id, span_id) = self.ids(&reading, digest)?;

        let cuts = &mut self.batch.cuts;
        let start = cuts.mark();
        cuts.add(raw, &reading)?;
        let end = cuts.mark();
        let redactor = &self.decoder.redactor;
        let is_suspect = |piece: &Piece| redactor.piece_may_hold_credential(piece.hash, &raw[piece.range.clone()]);
        if screen
            && (redactor.may_hold_credential(&cuts.skeletons[start.skeleton..])
                || redactor.may_hold_credential(&cuts.recipes[start.recipe..])
                || cuts.pieces[start.piece..].iter().any(is_suspect))
        {
            cuts.rewind(start);
            return Err(Refusal::Unclean);
        }

        let mut span = normalise::span(span_id, &reading, context.sender, self.decoder.check.as_ref());
        span.digest = digest;
        span.hints.set(Hints::REDACTED, flags.redacted);
        let (names, particulars) = (names(&span), self.batch.spans.len());
        spans::take_particulars(&mut span, &mut self.batch.spans).toggle(&mut cuts.skeletons[start.skeleton..]);
        let template = self.batch.spans.len();
        postcard::to_io(&span, &mut self.batch.spans).map_err(|_| Refusal::Malformed)?;
        self.batch.items.push(Item {
            trace_id,
            digest,
            source: context.source,
            flags: Flags { has_bodies: end.recipe > start.recipe, ..flags },
            names,
            raw: raw.clone(),
            particulars: particulars..template,
            template: template..self.batch.spans.len(),
            skeleton: start.skeleton..end.skeleton,
            recipe: start.recipe..end.recipe,
            pieces: start.piece..end.piece,
        });
        Ok(())
    }

    fn ids(&self, reading: &Reading, digest: u64) -> Result<(TraceId, SpanId), Refusal> {
        let record = reading.record;
        let name = || hopscope_model::Text::shortened(&self.decoder.redact(record.name), 80);
        let trace_id = TraceId::try_from(record.trace_id).or_else(|error| {
            reading.stand_in.map(|stand_in| stand_in.trace_id).ok_or_else(|| Refusal::TraceId(name(), error))
        })?;
        let span_id = match reading.signal {
            Signal::Traces => SpanId::try_from(record.span_id),
            Signal::Logs => {
                reading.stand_in.and_then(|stand_in| stand_in.id).or(SpanId::new(digest)).ok_or(IdError::Zero)
            }
        };
        Ok((trace_id, span_id.map_err(|error| Refusal::SpanId(name(), error))?))
    }
}
