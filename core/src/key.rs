//! Keys, prepared once so that a request pays only for hashing its own bytes.

use std::mem::ManuallyDrop;

use hmac::block_api::HmacCore;
use hmac::digest::Output;
use hmac::digest::block_api::{Buffer, FixedOutputCore, UpdateCore};
use hmac::{EagerHash, KeyInit};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::message::Message;
use crate::scheme::{Algorithm, Rules, Version};
use crate::tag::Tag;
use crate::{ConfigError, Secret};

/// One secret, prepared for one signature version of a scheme.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) secret_index: usize,
    pub(crate) version: usize,
    material: Material,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Verify,
    Sign,
}

#[derive(Clone)]
enum Material {
    HmacSha256(HmacCore<Sha256>),
    #[cfg(feature = "sha1")]
    HmacSha1(HmacCore<sha1::Sha1>),
    #[cfg(feature = "sha512")]
    HmacSha512(Box<HmacCore<sha2::Sha512>>),
    Token(Zeroizing<Vec<u8>>),
    #[cfg(feature = "ed25519")]
    Ed25519(Box<crate::ed25519::Key>),
}

impl Key {
    /// A key for each secret and each version that the secret is meant for, in order.
    pub(crate) fn prepare(
        rules: &Rules,
        secrets: &[Secret],
        purpose: Purpose,
    ) -> Result<Vec<Self>, ConfigError> {
        if secrets.is_empty() {
            return Err(ConfigError::unset_secret(0));
        }
        let mut keys = Vec::with_capacity(secrets.len());
        for (index, secret) in secrets.iter().enumerate() {
            secret.check(index)?;
            let asymmetric = is_asymmetric(rules, secret);
            for (position, version) in rules.versions.iter().enumerate() {
                if (version.algorithm == Algorithm::Ed25519) != asymmetric {
                    continue;
                }
                let material = check_half(rules, secret, purpose)
                    .and_then(|()| secret.key(version))
                    .and_then(|key| Material::new(version.algorithm, key, purpose))
                    .map_err(|problem| ConfigError::InvalidSecret { index, problem })?;
                keys.push(Self {
                    secret_index: index,
                    version: position,
                    material,
                });
            }
        }
        Ok(keys)
    }

    /// Whether any of `entries` is this key's signature. The MAC is computed at most once.
    #[inline(always)]
    pub(crate) fn accepts(
        &self,
        message: &Message<'_>,
        version: &Version,
        entries: &[&[u8]],
    ) -> bool {
        let mut texts = entries
            .iter()
            .filter_map(|entry| Tag::text(entry, version))
            .peekable();
        if texts.peek().is_none() {
            return false;
        }
        // Decoding comes after hashing, so that the processor can overlap the two.
        let mut signatures = texts.filter_map(|text| Tag::decode(text, version));
        #[cfg(feature = "ed25519")]
        if let Material::Ed25519(key) = &self.material {
            return key.accepts(&message.to_vec(), signatures);
        }
        self.tag(message)
            .is_some_and(|expected| signatures.any(|tag| expected.matches(&tag)))
    }

    /// This key's signature of `message`; `None` from a public key.
    #[inline]
    pub(crate) fn tag(&self, message: &Message<'_>) -> Option<Tag> {
        Some(match &self.material {
            Material::HmacSha256(keyed) => mac(keyed, message),
            #[cfg(feature = "sha1")]
            Material::HmacSha1(keyed) => mac(keyed, message),
            #[cfg(feature = "sha512")]
            Material::HmacSha512(keyed) => mac(&**keyed, message),
            Material::Token(token) => Tag::digest(token),
            #[cfg(feature = "ed25519")]
            Material::Ed25519(key) => key.sign(&message.to_vec())?,
        })
    }

    /// What a sender presents in place of a signature, where the scheme signs nothing.
    pub(crate) fn token(&self) -> Option<&[u8]> {
        if let Material::Token(token) = &self.material {
            Some(token)
        } else {
            None
        }
    }

    /// The public half, where the key has one.
    pub(crate) fn public(&self) -> Option<&[u8]> {
        #[cfg(feature = "ed25519")]
        if let Material::Ed25519(key) = &self.material {
            return Some(key.public());
        }
        None
    }
}

impl Material {
    #[cfg_attr(
        not(feature = "ed25519"),
        expect(unused_variables, reason = "MACs have one half")
    )]
    fn new(
        algorithm: Algorithm,
        key: Zeroizing<Vec<u8>>,
        purpose: Purpose,
    ) -> Result<Self, &'static str> {
        match algorithm {
            Algorithm::HmacSha256 => keyed(&key).map(Self::HmacSha256),
            Algorithm::Token if key.iter().all(u8::is_ascii_graphic) => Ok(Self::Token(key)),
            Algorithm::Token => Err("cannot travel in a header; use letters, digits, _ and -"),
            #[cfg(feature = "sha1")]
            Algorithm::HmacSha1 => keyed(&key).map(Self::HmacSha1),
            #[cfg(not(feature = "sha1"))]
            Algorithm::HmacSha1 => Err("needs HMAC-SHA1; turn on the `sha1` feature"),
            #[cfg(feature = "sha512")]
            Algorithm::HmacSha512 => keyed(&key).map(Box::new).map(Self::HmacSha512),
            #[cfg(not(feature = "sha512"))]
            Algorithm::HmacSha512 => Err("needs HMAC-SHA512; turn on the `sha512` feature"),
            #[cfg(feature = "ed25519")]
            Algorithm::Ed25519 => crate::ed25519::Key::new(&key, purpose)
                .map(Box::new)
                .map(Self::Ed25519),
            #[cfg(not(feature = "ed25519"))]
            Algorithm::Ed25519 => Err("needs Ed25519; turn on the `ed25519` feature"),
        }
    }
}

fn keyed<M: KeyInit>(key: &[u8]) -> Result<M, &'static str> {
    M::new_from_slice(key).map_err(|_| "has a length that the algorithm refuses")
}

#[inline]
fn mac<D: EagerHash>(keyed: &HmacCore<D>, message: &Message<'_>) -> Tag {
    // Hashing replaces the copy's keyed state, so nothing is left to wipe.
    let mut mac = ManuallyDrop::new(keyed.clone());
    let mut buffer = ManuallyDrop::new(Buffer::<HmacCore<D>>::default());
    let mut tag = Output::<HmacCore<D>>::default();
    message.write(|bytes| buffer.digest_blocks(bytes, |blocks| mac.update_blocks(blocks)));
    mac.finalize_fixed_core(&mut buffer, &mut tag);
    Tag::new(&tag)
}

/// In a scheme with both kinds of version, a secret is asymmetric only if its prefix says so.
fn is_asymmetric(rules: &Rules, secret: &Secret) -> bool {
    let text = secret.pasted().unwrap_or_default();
    let mut asymmetric = rules
        .versions
        .iter()
        .filter(|v| v.algorithm == Algorithm::Ed25519);
    asymmetric.clone().count() == rules.versions.len()
        || asymmetric.any(|version| {
            let text = text.strip_prefix(version.prefix.as_bytes()).unwrap_or(text);
            version
                .key_prefixes()
                .any(|prefix| text.starts_with(prefix))
        })
}

/// Both halves of an Ed25519 pair can be 32 bytes long, so only the prefix tells them apart.
fn check_half(rules: &Rules, secret: &Secret, purpose: Purpose) -> Result<(), &'static str> {
    let text = secret.pasted().unwrap_or_default();
    let marked = |prefix: &str| !prefix.is_empty() && text.starts_with(prefix.as_bytes());
    for version in rules
        .versions
        .iter()
        .filter(|v| v.algorithm == Algorithm::Ed25519)
    {
        match purpose {
            Purpose::Sign if marked(&version.key_prefix) => {
                return Err("is a public key, which cannot sign; use the private key");
            }
            Purpose::Verify if marked(&version.private_key_prefix) => {
                return Err("is a private key; give receivers the public key");
            }
            _ => {}
        }
    }
    Ok(())
}
