//! An event's round trip through a store. The store's format version covers this encoding.

use crate::{
    Event, Scheme,
    event::Facts,
    store::{Record, StoreError},
};

/// The id, type, creation time, timestamp and secret index, as a JSON array: an id may hold a NUL.
type Stored = (
    Option<String>,
    Option<String>,
    Option<String>,
    Option<u64>,
    usize,
);

/// The event's key and its record.
pub(super) fn encode(event: &Event) -> Result<(String, Record), StoreError> {
    let Facts {
        key,
        id,
        event_type,
        created_at,
        timestamp,
        secret_index,
    } = event.facts();
    let stored: Stored = (id, event_type, created_at, timestamp, secret_index);
    let facts = serde_json::to_vec(&stored).map_err(StoreError::unavailable)?;
    let body = event.body().to_vec();
    Ok((key, Record { facts, body }))
}

pub(super) fn decode(scheme: &Scheme, key: String, record: Record) -> Result<Event, StoreError> {
    let (id, event_type, created_at, timestamp, secret_index) = read(&record)?;
    let facts = Facts {
        key,
        id,
        event_type,
        created_at,
        timestamp,
        secret_index,
    };
    Ok(Event::restore(scheme.clone(), record.body, facts))
}

/// A stored event's id and type.
pub(crate) fn names(record: &Record) -> Result<(Option<String>, Option<String>), StoreError> {
    let (id, event_type, ..) = read(record)?;
    Ok((id, event_type))
}

fn read(record: &Record) -> Result<Stored, StoreError> {
    let damaged = |_| StoreError::Corrupt("an event's record is damaged".into());
    serde_json::from_slice(&record.facts).map_err(damaged)
}
