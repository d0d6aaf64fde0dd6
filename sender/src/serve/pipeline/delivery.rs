//! One event on its way to one endpoint.

use std::fmt;

use bytes::Bytes;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize, Serializer};
use uuid::Uuid;

use crate::serve::clock::Time;
use crate::serve::store::Sql;

/// What the next attempt of a delivery needs.
pub(in crate::serve) struct Delivery {
    pub(super) id: DeliveryId,
    pub(super) endpoint: i64,
    pub(super) round: u32,
    /// The number of the attempt to make, from 1.
    pub(super) attempt: u32,
    pub(super) due_at: Option<Time>,
    pub(super) event_id: String,
    pub(super) event_type: String,
    pub(super) created_at: Time,
    pub(super) test: bool,
    pub(super) body: Bytes,
    /// Whether the body shows a sandbox row, and so may differ between attempts.
    pub(super) live: bool,
}

impl Delivery {
    pub(in crate::serve) fn load(db: &Connection, seq: i64) -> rusqlite::Result<Self> {
        let bytes = |row: &Row, at| Ok(Bytes::copy_from_slice(row.get_ref(at)?.as_bytes()?));
        let found = db.first(
            "SELECT event, nonce, endpoint, round, attempts + 1, next_attempt_at,
                id, type, created_at, test, body, entity IS NOT NULL
            FROM deliveries JOIN events ON events.seq = event WHERE deliveries.seq = ?",
            [seq],
            |row| {
                let delivery = Self {
                    id: DeliveryId::new(seq, row.get(1)?),
                    endpoint: row.get(2)?,
                    round: row.get(3)?,
                    attempt: row.get(4)?,
                    due_at: row.get(5)?,
                    event_id: row.get(6)?,
                    event_type: row.get(7)?,
                    created_at: row.get(8)?,
                    test: row.get(9)?,
                    body: bytes(row, 10)?,
                    live: row.get(11)?,
                };
                Ok((row.get::<_, i64>(0)?, delivery))
            },
        )?;
        let (event, mut delivery) = found.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        if delivery.live {
            let sql = "SELECT body FROM current_bodies WHERE event = ?";
            let current = db.first(sql, [event], |row| bytes(row, 0))?;
            delivery.body = current.unwrap_or(delivery.body);
        }
        Ok(delivery)
    }
}

/// A UUID whose first half is random and whose second half is the delivery's row number.
#[derive(Clone, Copy, PartialEq, Eq, utoipa::ToSchema)]
#[schema(value_type = String, format = "uuid")]
pub(in crate::serve) struct DeliveryId(Uuid);

impl DeliveryId {
    pub(in crate::serve) fn new(seq: i64, nonce: i64) -> Self {
        let bytes = Uuid::from_u64_pair(nonce.cast_unsigned(), seq.cast_unsigned()).into_bytes();
        Self(uuid::Builder::from_random_bytes(bytes).into_uuid())
    }

    /// The delivery that `text` names, if it exists.
    pub(in crate::serve) fn find(db: &Connection, text: &str) -> rusqlite::Result<Option<Self>> {
        let Ok(id) = text.parse().map(Self) else {
            return Ok(None);
        };
        let stored = db.first(
            "SELECT nonce FROM deliveries JOIN endpoints ON endpoints.seq = endpoint
            WHERE deliveries.seq = ? AND endpoints.id IS NOT NULL",
            [id.seq()],
            |row| Ok(Self::new(id.seq(), row.get(0)?)),
        )?;
        Ok(stored.filter(|stored| *stored == id))
    }

    pub(in crate::serve) fn seq(self) -> i64 {
        // The top two bits are the UUID's variant.
        (self.0.as_u64_pair().1 & (u64::MAX >> 2)).cast_signed()
    }
}

impl fmt::Display for DeliveryId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl Serialize for DeliveryId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub(in crate::serve) enum Status {
    Pending,
    Delivered,
    Failed,
}

impl Status {
    pub(in crate::serve) const ALL: [Self; 3] = [Self::Pending, Self::Delivered, Self::Failed];

    fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Failed => "failed",
        }
    }
}

impl ToSql for Status {
    fn to_sql(&self, out: Assign) -> rusqlite::Result<()> {
        self.as_str().to_sql(out)
    }
}

impl FromSql for Status {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str()?;
        let status = Self::ALL.into_iter().find(|status| status.as_str() == text);
        status.ok_or(FromSqlError::InvalidType)
    }
}
