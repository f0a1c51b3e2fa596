//! Parts' bodies. What several parts have in common is kept once, for as long as one of them is.

use foldhash::HashMap;
use hopscope_model::{Part, TraceId, stable_hash};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::connection::{execute, number, rows};
use crate::codec::{decode, readable};
use crate::{Result, StoreError};

/// How one transaction changes the uses of common stretches.
#[derive(Default)]
pub(super) struct Uses<'a> {
    ids: HashMap<&'a [u8], i64>,
    changes: HashMap<i64, i64>,
}

impl<'a> Uses<'a> {
    /// The part's own bytes, and the ids of the stretches that follow them.
    pub fn split(&mut self, db: &Connection, part: &'a Part) -> Result<(&'a [u8], Vec<i64>)> {
        let own = part.bodies.len().checked_sub(part.common.iter().sum());
        let Some((own, mut rest)) = own.map(|own| part.bodies.split_at(own)) else {
            return Ok((&part.bodies, Vec::new()));
        };
        let stretches = part.common.iter().filter_map(|length| rest.split_off(..*length));
        Ok((own, stretches.map(|stretch| self.id(db, stretch)).collect::<Result<_>>()?))
    }

    fn id(&mut self, db: &Connection, stretch: &'a [u8]) -> Result<i64> {
        if let Some(id) = self.ids.get(stretch) {
            return Ok(*id);
        }
        let key = (stable_hash(stretch).cast_signed(), stretch);
        let id = match rows(db, "SELECT id FROM common WHERE hash = ? AND data = ?", key, |row| Ok(row.get(0)?))?.pop()
        {
            Some(id) => id,
            None => execute(db, "INSERT INTO common VALUES (NULL, ?, 0, ?)", key).map(|_| db.last_insert_rowid())?,
        };
        self.ids.insert(stretch, id);
        self.count(&[id], 0);
        Ok(id)
    }

    pub fn count(&mut self, ids: &[i64], change: i64) {
        ids.iter().for_each(|id| *self.changes.entry(*id).or_default() += change);
    }

    /// For a part whose row has been deleted, with what its column `common` held.
    pub fn release(&mut self, db: &Connection, part: i64, common: ValueRef<'_>) -> Result<()> {
        execute(db, "DELETE FROM bodies WHERE part = ?", [part])?;
        // A list that cannot be read must not make its run impossible to erase.
        self.count(&readable(common_ids(common))?.unwrap_or_default(), -1);
        Ok(())
    }

    pub fn write(self, db: &Connection) -> Result<()> {
        self.changes.into_iter().try_for_each(|(id, change)| {
            execute(db, "UPDATE OR FAIL common SET uses = uses + ? WHERE id = ?", (change, id))?;
            if change <= 0 {
                execute(db, "DELETE FROM common WHERE id = ? AND uses <= 0", [id])?;
            }
            Ok(())
        })
    }
}

/// `None` if the part is unknown or has none.
pub(super) fn read(db: &Connection, run: TraceId, digest: u64) -> Result<Option<Vec<u8>>> {
    const OWN: &str = "SELECT common, coalesce(own_bodies, (SELECT data FROM bodies WHERE part = id))
        FROM parts WHERE trace_id = ? AND digest = ?";
    const COMMON: &str = "SELECT data FROM common WHERE id = ?";
    let own = |row: &Row<'_>| Ok((common_ids(row.get_ref(0)?)?, row.get::<_, Option<Vec<u8>>>(1)?));
    let Some((ids, Some(mut bodies))) = rows(db, OWN, (run.to_bytes(), digest.cast_signed()), own)?.pop() else {
        return Ok(None);
    };
    for id in ids {
        let stretch = rows(db, COMMON, [id], |row| Ok(row.get::<_, Vec<u8>>(0)?))?.pop();
        bodies.extend(stretch.ok_or_else(|| StoreError::Damaged(format!("run {run} has lost some of its bodies")))?);
    }
    Ok(Some(bodies))
}

/// The run's own bytes, and its share of those that it has in common.
pub(super) fn size(db: &Connection, run: TraceId) -> Result<u64> {
    const OWN: &str =
        "SELECT common, coalesce(length(own_bodies), (SELECT length(data) FROM bodies WHERE part = id), 0)
        FROM parts WHERE trace_id = ?";
    const SHARE: &str = "SELECT coalesce(sum(length(data) / uses), 0) FROM common WHERE id = ?";
    let of_part = |row: &Row<'_>| {
        let shares = common_ids(row.get_ref(0)?)?.into_iter().map(|id| number(db, SHARE, [id]));
        Ok(row.get::<_, i64>(1)? + shares.sum::<Result<i64>>()?)
    };
    Ok(rows(db, OWN, [run.to_bytes()], of_part)?.iter().sum::<i64>().cast_unsigned())
}

fn common_ids(column: ValueRef<'_>) -> Result<Vec<i64>> {
    Ok(column.as_blob_or_null()?.map(decode).transpose()?.unwrap_or_default())
}
