//! The versions of the files' format.

use std::path::Path;

use rusqlite::Connection;

use crate::{Result, StoreError};

/// A file's version is how many of its migrations it has had. Only ever add to these lists.
pub(super) const PROJECT: &[&str] = &[
    include_str!("migrations/project-1.sql"),
    include_str!("migrations/project-2.sql"),
    include_str!("migrations/project-3.sql"),
];
pub(super) const SEARCH: &[&str] = &[include_str!("migrations/search-1.sql"), include_str!("migrations/search-2.sql")];

/// Brings a file up to date, one transaction to a step.
pub(super) fn migrate(connection: &mut Connection, path: &Path, migrations: &[&str]) -> Result<()> {
    let found = connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? as usize;
    if found > migrations.len() {
        let (path, known) = (path.display(), migrations.len());
        return Err(StoreError::Refused(format!(
            "{path} has format {found}, and this hopscope reads formats up to {known}; use a newer hopscope"
        )));
    }
    for (done, migration) in migrations.iter().enumerate().skip(found) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(&format!("{migration}; PRAGMA user_version = {};", done + 1))?;
        transaction.commit()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_runs_once_and_a_failed_one_changes_nothing() {
        let (mut connection, path) = (Connection::open_in_memory().unwrap(), Path::new("a.db"));
        let (first, second) = ("CREATE TABLE t (a)", "ALTER TABLE t ADD b");
        migrate(&mut connection, path, &[first]).unwrap();
        assert!(migrate(&mut connection, path, &[first, "ALTER TABLE t ADD b; nonsense"]).is_err());
        migrate(&mut connection, path, &[first, second]).unwrap();
        assert!(matches!(migrate(&mut connection, path, &[first]), Err(StoreError::Refused(_))));
    }
}
