//! API keys. Only their hashes are stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use foldhash::HashMap;
use hopscope_model::{ProjectName, Timestamp};
use hopscope_store::{KeyRange, Result, Store, StoreError};
use parking_lot::RwLock;
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Scope;
use crate::clock;
use crate::project::{document, read_document};

pub const PREFIX: &str = "hsk_";
const COLLECTION: &str = "keys";
const ID_DIGITS: usize = 12;
/// How long another server may go on accepting a revoked key.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub id: String,
    pub name: String,
    /// Null for a key to every project.
    pub project: Option<ProjectName>,
    pub scope: Scope,
    pub created: Timestamp,
}

pub struct Keys {
    /// The default project's, which holds the keys of all.
    store: Arc<dyn Store>,
    optional: bool,
    recent: RwLock<HashMap<String, (Key, Instant)>>,
}

impl Keys {
    pub fn new(store: Arc<dyn Store>, optional: bool) -> Self {
        Self { store, optional, recent: RwLock::default() }
    }

    pub fn are_optional(&self) -> bool {
        self.optional
    }

    /// Makes the owner's key, if keys are needed and nobody could make one.
    pub fn make_first(&self) -> Result<Option<String>> {
        if self.optional || self.list()?.iter().any(|key| key.project.is_none() && key.scope == Scope::Admin) {
            return Ok(None);
        }
        self.make("owner".into(), None, Scope::Admin).map(|(_, secret)| Some(secret))
    }

    pub fn make(&self, name: String, project: Option<ProjectName>, scope: Scope) -> Result<(Key, String)> {
        let random = generate::<[u8; 30]>(&SystemRandom::new());
        let random = random.map_err(|_| StoreError::Unavailable("the system has no randomness".into()))?;
        let secret = format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(random.expose()));
        let hash = hash(&secret);
        let key = Key { id: hash[..ID_DIGITS].into(), name, project, scope, created: clock::now() };
        self.store.put_documents(COLLECTION, &[document(&hash, None, &key)?])?;
        Ok((key, secret))
    }

    /// For a copy of the store, which may hold keys that have been revoked in the original since.
    pub fn revoke_all_but(&self, original: &Self) -> Result<()> {
        let kept = original.list()?;
        let mut revoked = self.list()?.into_iter().filter(|key| kept.iter().all(|other| other.id != key.id));
        revoked.try_for_each(|key| self.revoke(&key))
    }

    /// Does not block.
    pub fn recent(&self, secret: &str) -> Option<Key> {
        let recent = self.recent.read();
        recent.get(&hash(secret)).filter(|(_, found)| found.elapsed() < TRUSTED_FOR).map(|(key, _)| key.clone())
    }

    pub fn find(&self, secret: &str) -> Result<Option<Key>> {
        let hash = hash(secret);
        let key: Option<Key> = self.store.document(COLLECTION, &hash)?.as_ref().map(read_document).transpose()?;
        self.recent.write().extend(key.clone().map(|key| (hash, (key, Instant::now()))));
        Ok(key)
    }

    pub fn list(&self) -> Result<Vec<Key>> {
        let documents = self.store.documents(COLLECTION, &KeyRange::default())?;
        let mut keys = documents.iter().map(read_document).collect::<Result<Vec<Key>>>()?;
        keys.sort_by_key(|key| key.created);
        Ok(keys)
    }

    pub fn revoke(&self, key: &Key) -> Result<()> {
        let documents =
            self.store.documents(COLLECTION, &KeyRange { prefix: key.id.clone(), ..KeyRange::default() })?;
        let hashes: Vec<String> = documents.into_iter().map(|document| document.key).collect();
        self.store.delete_documents(COLLECTION, &hashes)?;
        self.recent.write().clear();
        Ok(())
    }
}

/// A key has 240 random bits, so a slow hash would add nothing.
fn hash(secret: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, secret.as_bytes());
    let (halves, _) = digest.as_ref().as_chunks();
    halves.iter().map(|half| format!("{:032x}", u128::from_be_bytes(*half))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_stored_as_its_sha_256_in_hexadecimal() {
        assert_eq!(hash("886"), "000f21ac06aceb9cdd0575e82d0d85fc39bed0a7a1d71970ba1641666a44f530");
    }
}
