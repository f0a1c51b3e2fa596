//! Takes one OTLP request, whatever carried it, as far as its commit.

mod quota;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use hopscope_ingest::{Batch, Encoding, Signal};
use hopscope_model::{Origin, ProjectName};
use hopscope_store::StoreError;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use self::quota::{Excess, Quota};
use super::budget::{MemoryBudget, Reservation};
use super::writer::Writer;
use crate::app::App;
use crate::config::Limits;
use crate::operation::Counter;
use crate::project::Project;

/// Decoding so many bytes takes about as long as handing them to another thread.
const SMALL_REQUEST: usize = 8 << 10;
const INFLATE_STEP: u64 = 1 << 20;
/// A batch of real spans stays well within this many times its bytes. One of tiny spans reserves more.
const DECODED_PER_RESERVED: usize = 4;

pub struct Intake {
    /// Turns at opening a run, which compete with requests for memory.
    pub run_reads: Arc<Semaphore>,
    memory: MemoryBudget,
    decoders: Arc<Semaphore>,
    quotas: Mutex<BTreeMap<ProjectName, Arc<Mutex<Quota>>>>,
    writer: Writer,
}

pub struct Payload {
    pub signal: Signal,
    pub encoding: Encoding,
    pub compression: Compression,
    pub origin: Origin,
    pub body: Bytes,
    pub reservation: Reservation,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Deflate,
    Zstd,
}

/// The request is committed, less what was rejected.
#[derive(Default)]
pub struct Receipt {
    pub rejected: u64,
    pub message: String,
}

/// The request was not stored whole. Sending it again doubles nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the request is larger than limits.request_mb ({0} MB) allows; send smaller batches")]
    TooLarge(u16),
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Undecodable(String),
    #[error("the request's body did not arrive: {0}")]
    Unfinished(String),
    #[error("the server is at its memory limit for requests; retry shortly")]
    Overloaded,
    #[error("{0}")]
    NotStored(String),
}

impl Refusal {
    /// A label for counting.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::TooLarge(_) => "request_too_large",
            Self::Unsupported(_) => "request_unsupported",
            Self::Undecodable(_) => "request_undecodable",
            Self::Unfinished(_) => "request_unfinished",
            Self::Overloaded => "request_overloaded",
            Self::NotStored(_) => "request_not_stored",
        }
    }
}

impl Intake {
    pub fn start(limits: &Limits) -> Self {
        Self {
            run_reads: Arc::new(Semaphore::new(limits.run_reads.into())),
            memory: MemoryBudget::new(limits.request_bytes().max(64 << 20)),
            decoders: Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from))),
            quotas: Mutex::default(),
            writer: Writer::start(),
        }
    }

    pub async fn reserve(&self, bytes: usize) -> Result<Reservation, Refusal> {
        self.memory.reserve(bytes).await
    }

    pub fn is_idle(&self) -> bool {
        self.reserved_bytes() == 0
    }

    pub fn reserved_bytes(&self) -> usize {
        self.memory.reserved_bytes()
    }

    fn quota(&self, project: &Project) -> Arc<Mutex<Quota>> {
        self.quotas.lock().entry(project.name.clone()).or_default().clone()
    }
}

pub async fn ingest(app: &Arc<App>, project: &Arc<Project>, payload: Payload) -> Result<Receipt, Refusal> {
    let origin = payload.origin;
    let (batch, reservation, excess) = decode_and_admit(app, project, payload).await?;

    let mut receipt = Receipt::default();
    for rejection in batch.rejections().iter().chain(&excess.rejections) {
        project.count_rejection(rejection.reason, rejection.count, &rejection.message);
        receipt.rejected += rejection.count;
        receipt.message += if receipt.message.is_empty() { "" } else { "; " };
        receipt.message += &rejection.message;
    }
    let accepted = batch.accepted() as u64;
    if accepted > 0 {
        app.intake.writer.commit(project.clone(), batch, origin, reservation).await?;
        app.operation.count(Counter::Requests, &project.name, 1);
        app.operation.count(Counter::Spans, &project.name, accepted);
    }
    // Only now, because the rest of the batch may be what lets open runs end.
    if excess.deferred_spans > 0 {
        let message = format!("the project is at limits.open_runs ({}); retry shortly", app.config.limits.open_runs);
        project.count_rejection("too_many_open_runs", excess.deferred_spans, &message);
        return Err(Refusal::NotStored(message));
    }
    Ok(receipt)
}

type Admitted = Result<(Batch, Reservation, Excess), Refusal>;

/// A small request stays on its connection's thread, unless admitting it could block.
async fn decode_and_admit(app: &Arc<App>, project: &Arc<Project>, payload: Payload) -> Admitted {
    if payload.body.len() > SMALL_REQUEST || payload.compression != Compression::None {
        return in_turn(app, project, |app| decode(app, payload)).await;
    }
    let decoded = catch_unwind(AssertUnwindSafe(|| decode(app, payload)));
    let (mut batch, mut reservation) = decoded.map_err(|_| Refusal::Undecodable("the decoder panicked".into()))??;
    match admit_at_once(app, project, &mut batch, &mut reservation) {
        Some(excess) => Ok((batch, reservation, excess.map_err(not_admitted)?)),
        None => in_turn(app, project, |_| Ok((batch, reservation))).await,
    }
}

/// Gets the batch and admits it on a thread that may block, as many at once as there are cores.
async fn in_turn(
    app: &Arc<App>,
    project: &Arc<Project>,
    decoded: impl FnOnce(&App) -> Result<(Batch, Reservation), Refusal> + Send + 'static,
) -> Admitted {
    let turn = app.intake.decoders.clone().acquire_owned().await;
    let (app, project) = (app.clone(), project.clone());
    let admitting = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let (mut batch, mut reservation) = decoded(&app)?;
        let excess = app.intake.quota(&project).lock().apply(&app.config.limits, &project, &mut batch);
        reservation.carry(app.operation.traffic.hold(batch.runs()));
        Ok((batch, reservation, excess.map_err(not_admitted)?))
    });
    admitting.await.map_err(|panic| Refusal::Undecodable(panic.to_string()))?
}

/// `None`, with nothing changed, if it might have to wait for the store, another request or retention.
fn admit_at_once(
    app: &App,
    project: &Project,
    batch: &mut Batch,
    reservation: &mut Reservation,
) -> Option<Result<Excess, StoreError>> {
    let (limits, quota) = (&app.config.limits, app.intake.quota(project));
    let mut quota = quota.try_lock().filter(|quota| quota.is_far_from_limits(limits, batch))?;
    reservation.carry(app.operation.traffic.try_hold(batch.runs())?);
    Some(quota.apply(limits, project, batch))
}

fn not_admitted(error: StoreError) -> Refusal {
    Refusal::NotStored(error.to_string())
}

fn decode(app: &App, payload: Payload) -> Result<(Batch, Reservation), Refusal> {
    let Payload { signal, encoding, compression, body, mut reservation, .. } = payload;
    let mut inflate = |reader: &mut dyn Read| inflate(reader, &app.config.limits, &mut reservation);
    let plain = match compression {
        _ if body.is_empty() => body,
        Compression::None => body,
        Compression::Gzip => inflate(&mut flate2::bufread::MultiGzDecoder::new(&body[..]))?,
        Compression::Deflate => inflate(&mut flate2::bufread::ZlibDecoder::new(&body[..]))?,
        Compression::Zstd => inflate(&mut zstd::Decoder::with_buffer(&body[..]).map_err(not_inflated)?)?,
    };
    let batch = app.decoder.decode(signal, encoding, plain).map_err(|error| Refusal::Undecodable(error.to_string()))?;
    reservation.grow_to(batch.footprint() / DECODED_PER_RESERVED)?;
    Ok((batch, reservation))
}

fn inflate(reader: &mut dyn Read, limits: &Limits, reservation: &mut Reservation) -> Result<Bytes, Refusal> {
    let mut plain = Vec::new();
    while reader.take(INFLATE_STEP).read_to_end(&mut plain).map_err(not_inflated)? > 0 {
        if plain.len() > limits.request_bytes() {
            return Err(Refusal::TooLarge(limits.request_mb));
        }
        reservation.grow_to(plain.len())?;
    }
    Ok(plain.into())
}

fn not_inflated(error: io::Error) -> Refusal {
    Refusal::Undecodable(format!("the body is not compressed as its header says: {error}"))
}
