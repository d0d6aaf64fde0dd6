//! Splitting a request that carries several events into one envelope for each.

use std::collections::BTreeMap;

use crate::json::{self, Object};
use crate::scheme::{Batch, Related};

pub(crate) struct Item<'a> {
    /// `None` for a list element that no rule describes. It is an event all the same.
    pub(crate) batch: Option<&'a Batch>,
    pub(crate) json: &'a str,
    /// The request's JSON with every list on the way to the item narrowed to one element.
    pub(crate) envelope: String,
}

/// The items of `body` in order, or `None` if it has none of the scheme's lists.
pub(crate) fn split<'a>(batches: &'a [Batch], body: &'a [u8]) -> Option<Vec<Item<'a>>> {
    let root = Object::parse(json::text(body)?)?;
    let is_list = |batch: &Batch| root.get(&batch.path[0]).is_some_and(|v| v.starts_with('['));
    batches
        .iter()
        .any(is_list)
        .then(|| below(&root, &batches.iter().collect::<Vec<_>>(), 0))
}

/// The items under `object`, whose path is the first `depth` names of each of `batches`.
fn below<'a>(object: &Object<'a>, batches: &[&'a Batch], depth: usize) -> Vec<Item<'a>> {
    let through = |name: &str| -> Vec<&'a Batch> {
        let leads = |batch: &&Batch| {
            batch
                .path
                .get(depth)
                .is_some_and(|n| json::is_named(name, n))
        };
        batches.iter().copied().filter(leads).collect()
    };
    let (branches, shared): (Vec<_>, Vec<_>) = object
        .0
        .iter()
        .copied()
        .partition(|(name, value)| value.starts_with(['[', '{']) && !through(name).is_empty());

    let mut items = Vec::new();
    for (name, value) in branches {
        let batches = through(name);
        let here = batches
            .iter()
            .copied()
            .find(|batch| batch.path.len() == depth + 1);
        let lookup = here.and_then(|batch| Lookup::new(batch.related.as_ref()?, object));
        let list = json::elements(value);
        for &child in list.as_deref().unwrap_or(&[value]) {
            let parsed = Object::parse(child);
            let mut found = parsed
                .as_ref()
                .map_or(Vec::new(), |o| below(o, &batches, depth + 1));
            if found.is_empty() && (list.is_some() || here.is_some()) {
                found.push(Item {
                    batch: here,
                    json: child,
                    envelope: child.to_owned(),
                });
            }
            let related = lookup
                .as_ref()
                .and_then(|lookup| lookup.find(parsed.as_ref()?));
            for mut item in found {
                item.envelope = wrap(&shared, related, name, &item.envelope, list.is_some());
                items.push(item);
            }
        }
    }
    items
}

/// An object of the shared members and `name`, which holds `inner`.
fn wrap(
    shared: &[(&str, &str)],
    related: Option<(&str, &str)>,
    name: &str,
    inner: &str,
    in_list: bool,
) -> String {
    let mut json = String::from("{");
    for &(member, value) in shared {
        match related {
            Some((list, entry)) if json::is_named(member, list) => {
                json.extend([member, ":[", entry, "],"]);
            }
            _ => json.extend([member, ":", value, ","]),
        }
    }
    let (open, close) = if in_list { (":[", "]}") } else { (":", "}") };
    json.extend([name, open, inner, close]);
    json
}

/// A related list by its key, such as WhatsApp's contacts by their number.
struct Lookup<'a> {
    related: &'a Related,
    entries: BTreeMap<String, &'a str>,
}

impl<'a> Lookup<'a> {
    fn new(related: &'a Related, parent: &Object<'a>) -> Option<Self> {
        let mut entries = BTreeMap::new();
        for entry in json::elements(parent.get(&related.list)?)? {
            let key = Object::parse(entry).and_then(|e| json::scalar(e.get(&related.member)?));
            if let Some(key) = key {
                entries.insert(key.into_owned(), entry);
            }
        }
        Some(Self { related, entries })
    }

    /// The list's name and the item's entry in it.
    fn find(&self, item: &Object<'_>) -> Option<(&'a str, &'a str)> {
        let key = json::scalar(item.get(&self.related.equals)?)?;
        Some((&self.related.list, self.entries.get(&*key)?))
    }
}
