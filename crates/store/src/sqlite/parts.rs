//! What arrived.

use foldhash::HashSet;
use hopscope_model::{Origin, Part, Timestamp, TraceId};
use rusqlite::types::Value;
use rusqlite::{Connection, Params, Row, params, params_from_iter};

use super::Project;
use super::bodies::{self, Uses};
use super::connection::{Durability, blob, each_row, execute, number, rows, trace_id};
use super::upkeep::is_erased;
use crate::codec::encode_unless_empty;
use crate::paging::signed;
use crate::{ChangeCursor, Changes, Parts, Result, StoreError};

impl Parts for Project {
    fn append(&self, parts: &[Part]) -> Result<()> {
        self.writer.write(Durability::Synced, |db| {
            let mut uses = Uses::default();
            parts.iter().try_for_each(|part| insert(db, part, None, true, &mut uses))?;
            uses.write(db)
        })
    }

    fn keeps_common_once(&self) -> bool {
        true
    }

    fn parts(&self, runs: &[TraceId]) -> Result<Vec<Vec<Part>>> {
        const SQL: &str = "SELECT digest, received, origin, metadata, id FROM parts WHERE trace_id = ?";
        let of_run = |db: &Connection, run: TraceId| {
            let mut parts = rows(db, SQL, [run.to_bytes()], |row| Ok((row.get::<_, i64>(4)?, read(run, row)?)))?;
            parts.sort_unstable_by_key(|(id, part)| (part.received, *id));
            Ok(parts.into_iter().map(|(_, part)| part).collect())
        };
        self.readers.read(|db| runs.iter().map(|run| of_run(db, *run)).collect())
    }

    fn bodies(&self, run: TraceId, digests: &[u64]) -> Result<Vec<(u64, Vec<u8>)>> {
        let found = |db: &_, digest: u64| Ok(bodies::read(db, run, digest)?.map(|bodies| (digest, bodies)));
        self.readers.read(|db| digests.iter().filter_map(|digest| found(db, *digest).transpose()).collect())
    }

    fn replace_parts(&self, run: TraceId, old: &[u64], new: &[Part]) -> Result<()> {
        self.writer.write(Durability::Deferred, |db| {
            let (mut still_there, mut place, mut uses) = (old.is_empty(), None, Uses::default());
            for digest in old {
                let key = (run.to_bytes(), digest.cast_signed());
                delete(db, "trace_id = ? AND digest = ?", key, "is_change", &mut uses, |id, row| {
                    (still_there, place) = (true, place.max(row.get::<_, bool>(0)?.then_some(id)));
                    Ok(())
                })?;
            }
            // A run that expired meanwhile stays gone.
            for part in new.iter().filter(|_| still_there) {
                let id = place.take();
                insert(db, part, id, id.is_some(), &mut uses)?;
            }
            uses.write(db)
        })
    }

    fn changes(&self, mut cursor: ChangeCursor, limit: usize) -> Result<Changes> {
        const SQL: &str = "SELECT id, trace_id FROM parts WHERE id > ? AND is_change ORDER BY id LIMIT ?";
        let (mut runs, mut seen, mut count) = (Vec::new(), HashSet::default(), 0);
        self.readers.read(|db| {
            if cursor.0 > number(db, "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'parts'", [])? {
                cursor = ChangeCursor::default();
            }
            each_row(db, SQL, (cursor.0, signed(limit)), |row| {
                (cursor, count) = (ChangeCursor(row.get(0)?), count + 1);
                runs.extend(Some(trace_id(row, 1)?).filter(|run| seen.insert(*run)));
                Ok(())
            })
        })?;
        Ok(Changes { runs, cursor, more: count == limit })
    }
}

/// Gives how many parts the run had.
pub(super) fn remove(db: &Connection, run: TraceId, uses: &mut Uses<'_>) -> Result<usize> {
    Ok(delete(db, "trace_id = ?", [run.to_bytes()], "1", uses, |_, _| Ok(()))?.len())
}

/// A row that shrinks in place gives no page back, so each is deleted and inserted again.
pub(super) fn thin(db: &Connection, run: TraceId, uses: &mut Uses<'_>) -> Result<()> {
    const KEPT: &str = "id, trace_id, digest, received, origin, is_change, metadata";
    const WITH_BODIES: &str = "trace_id = ? AND (length(own_bodies) NOT NULL OR id IN (SELECT part FROM bodies))";
    let read = |_, row: &Row<'_>| (0..7).map(|column| Ok(row.get(column)?)).collect::<Result<Vec<Value>>>();
    for kept in delete(db, WITH_BODIES, [run.to_bytes()], KEPT, uses, read)? {
        execute(
            db,
            &format!("INSERT OR FAIL INTO parts ({KEPT}) VALUES (?, ?, ?, ?, ?, ?, ?)"),
            params_from_iter(kept),
        )?;
    }
    Ok(())
}

/// Deletes parts with their bodies. `read` is given each one's id and a row that begins with `columns`.
fn delete<T>(
    db: &Connection,
    condition: &str,
    values: impl Params,
    columns: &str,
    uses: &mut Uses<'_>,
    mut read: impl FnMut(i64, &Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut statement =
        db.prepare_cached(&format!("DELETE FROM parts WHERE {condition} RETURNING {columns}, id AS part, common"))?;
    let deleted = statement.query_and_then(values, |row| {
        let id = row.get("part")?;
        uses.release(db, id, row.get_ref("common")?)?;
        read(id, row)
    })?;
    deleted.collect()
}

fn insert<'a>(
    db: &Connection,
    part: &'a Part,
    row_id: Option<i64>,
    is_change: bool,
    uses: &mut Uses<'a>,
) -> Result<()> {
    const SQL: &str = "INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    if is_erased(db, part.trace_id)? {
        return Ok(());
    }
    let (own, common) = uses.split(db, part)?;
    let (id, digest) = (part.trace_id.to_bytes(), part.digest.cast_signed());
    let (ids, own) = (encode_unless_empty(&common)?, Some(own).filter(|_| !part.bodies.is_empty()));
    let values = params![row_id, id, digest, part.received.0, part.origin as u8, is_change, part.metadata, ids, own];
    if execute(db, SQL, values)? == 1 {
        uses.count(&common, 1);
    }
    Ok(())
}

fn read(trace_id: TraceId, row: &Row<'_>) -> Result<Part> {
    let code: u8 = row.get(2)?;
    let origin = [Origin::Live, Origin::Import, Origin::Annotation].into_iter().find(|origin| *origin as u8 == code);
    Ok(Part {
        trace_id,
        digest: row.get::<_, i64>(0)?.cast_unsigned(),
        received: Timestamp(row.get(1)?),
        origin: origin.ok_or_else(|| StoreError::Damaged(format!("a part of run {trace_id} has origin {code}")))?,
        metadata: blob(row, 3)?.to_vec(),
        bodies: Vec::new(),
        common: Vec::new(),
    })
}
