//! What arrived.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use hopscope_model::{Origin, Part, Timestamp, TraceId};

use super::Project;
use super::changes::LONGEST_APPEND;
use super::schema::WEEK;
use super::wire::{Blob, Get, Put, among, encode_rows, of_runs};
use crate::{ChangeCursor, Changes, Parts, Result, StoreError};

/// Well below the size at which ClickHouse would commit one insert in several blocks.
const BYTES_PER_INSERT: usize = 64 << 20;

/// A part's row, less what is asked for with it.
type Key = (TraceId, Timestamp, u64);

impl Parts for Project {
    fn append(&self, parts: &[Part]) -> Result<()> {
        // Each partition commits by itself, and so is a batch of its own.
        self.write_parts(parts, "batch", |part, insert| (insert ^ (part.received.0 / WEEK).cast_unsigned()).max(1))
    }

    fn restore(&self, parts: &[Part]) -> Result<()> {
        let horizon = self.horizon()?;
        self.write_parts(parts, "batch, arrived", |part, _| (fastrand::u64(1..), part.received.0.min(horizon).max(1)))
    }

    fn parts(&self, runs: &[TraceId]) -> Result<Vec<Vec<Part>>> {
        let (mut found, mut seen) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for ((trace_id, received, digest), (code, Blob(metadata))) in
            self.live_parts::<(u8, Blob)>(runs, "true", "origin, metadata")?
        {
            let origin = [Origin::Live, Origin::Import, Origin::Annotation].into_iter().find(|one| *one as u8 == code);
            let origin =
                origin.ok_or_else(|| StoreError::Damaged(format!("a part of run {trace_id} has origin {code}")))?;
            if seen.insert((trace_id, digest)) {
                let part =
                    Part { trace_id, digest, received, origin, metadata, bodies: Vec::new(), common: Vec::new() };
                found.entry(trace_id).or_default().push(part);
            }
        }
        Ok(runs.iter().map(|run| found.get(run).cloned().unwrap_or_default()).collect())
    }

    fn bodies(&self, run: TraceId, digests: &[u64]) -> Result<Vec<(u64, Vec<u8>)>> {
        if digests.is_empty() {
            return Ok(Vec::new());
        }
        let mut oldest = HashMap::default();
        for ((_, _, digest), Blob(bodies)) in self.live_parts::<Blob>(&[run], &among("digest", digests), "bodies")? {
            oldest.entry(digest).or_insert(bodies);
        }
        let found = digests.iter().filter_map(|digest| oldest.remove_entry(digest));
        Ok(found.filter(|(_, bodies)| !bodies.is_empty()).collect())
    }

    fn preload_bodies(&self, runs: &mut [Vec<Part>], mut bytes: u64) -> Result<()> {
        let ids: Vec<_> = runs.iter().filter_map(|parts| Some(parts.first()?.trace_id)).collect();
        let sizes = self.live_parts::<u64>(&ids, "true", "body_bytes")?;
        let fitting = sizes.chunk_by(|(a, _), (b, _)| a.0 == b.0).filter_map(|parts| {
            let size = parts.iter().map(|(_, size)| size).sum::<u64>();
            bytes = bytes.checked_sub(size).filter(|_| size > 0)?;
            parts.first().map(|((run, ..), _)| *run)
        });
        let mut found: HashMap<Key, Blob> =
            self.live_parts(&Vec::from_iter(fitting), "true", "bodies")?.into_iter().collect();
        for part in runs.iter_mut().flatten() {
            if let Some(Blob(bodies)) = found.remove(&(part.trace_id, part.received, part.digest)) {
                part.bodies = bodies;
            }
        }
        Ok(())
    }

    fn replace_parts(&self, run: TraceId, old: &[u64], new: &[Part]) -> Result<()> {
        let replaced = self.live_parts::<(u64, i64)>(&[run], &among("digest", old), "batch, arrived")?;
        // A run that expired meanwhile stays gone.
        if replaced.is_empty() && !old.is_empty() {
            return Ok(());
        }
        let place = replaced.iter().map(|(_, place)| *place).max_by_key(|(_, arrived)| *arrived);
        match place {
            Some(place) => self.write_parts(new, "batch, arrived", |_, _| place)?,
            None => self.append(new)?,
        }
        let kept: HashSet<_> = new.iter().map(|part| (part.trace_id, part.received, part.digest)).collect();
        let gone = replaced.into_iter().filter(|(key, _)| !kept.contains(key));
        self.insert("parts", "trace_id, received, digest, batch, arrived, deleted", gone.map(|row| (row, true)))
    }

    fn changes(&self, cursor: ChangeCursor, limit: usize) -> Result<Changes> {
        self.read_changes(cursor, limit)
    }
}

impl Project {
    /// `place` gives a part's values of `columns`, from a random number that names the insert.
    fn write_parts<P: Put>(&self, parts: &[Part], columns: &str, place: impl Fn(&Part, u64) -> P) -> Result<()> {
        let target = format!(
            "parts (project, trace_id, received, digest, origin, {columns}, metadata, bodies) FORMAT RowBinary"
        );
        let client = self.client.within(LONGEST_APPEND);
        let erased = self.erased_among(&client, parts.iter().map(|part| part.trace_id))?;
        let mut rest = parts.iter().filter(|part| !erased.contains(&part.trace_id)).peekable();
        while rest.peek().is_some() {
            let (insert, mut bytes) = (fastrand::u64(..), 0);
            let rows = std::iter::from_fn(|| {
                let part = rest.next_if(|_| bytes < BYTES_PER_INSERT)?;
                bytes += size_of::<Part>() + part.metadata.len() + part.bodies.len();
                let key: Key = (part.trace_id, part.received, part.digest);
                Some((
                    self.name.as_str(),
                    key,
                    part.origin as u8,
                    place(part, insert),
                    Blob(&part.metadata),
                    Blob(&part.bodies),
                ))
            });
            client.insert(&target, encode_rows(rows))?;
        }
        Ok(())
    }

    /// The latest version of each part, oldest first. `FINAL` would read the neighbours' blobs as well.
    pub(super) fn live_parts<T: Get>(&self, runs: &[TraceId], also: &str, columns: &str) -> Result<Vec<(Key, T)>> {
        let mut latest = BTreeMap::<Key, (i64, Option<T>)>::new();
        if !runs.is_empty() {
            let selection = format!("{} AND {}", self.own, of_runs(runs));
            let sql = format!(
                "SELECT trace_id, received, digest, version, deleted, {columns} FROM parts PREWHERE {selection} AND {also}
                WHERE trace_id NOT IN (SELECT trace_id FROM erased WHERE {selection})"
            );
            self.client.each(&sql, |(key, version, deleted, value): (Key, i64, bool, T)| {
                if latest.get(&key).is_none_or(|(other, _)| *other < version) {
                    latest.insert(key, (version, (!deleted).then_some(value)));
                }
                Ok(())
            })?;
        }
        Ok(latest.into_iter().filter_map(|(key, (_, value))| Some((key, value?))).collect())
    }
}
