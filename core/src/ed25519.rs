//! Ed25519 keys, for Discord and for Standard Webhooks `v1a`.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use crate::key::Purpose;
use crate::tag::Tag;

#[derive(Clone)]
pub(crate) struct Key {
    public: VerifyingKey,
    private: Option<SigningKey>,
}

impl Key {
    pub(crate) fn new(bytes: &[u8], purpose: Purpose) -> Result<Self, &'static str> {
        if purpose == Purpose::Verify {
            let public = VerifyingKey::try_from(bytes)
                .ok()
                .filter(|key| !key.is_weak());
            let public = public.ok_or("is not an Ed25519 public key of 32 bytes; copy it again")?;
            return Ok(Self {
                public,
                private: None,
            });
        }
        let private = match bytes.try_into() {
            Ok(pair) => SigningKey::from_keypair_bytes(pair),
            Err(_) => SigningKey::try_from(bytes),
        };
        let private = private.map_err(
            |_| "is not an Ed25519 private key: a seed of 32 bytes, perhaps with its public key",
        )?;
        Ok(Self {
            public: private.verifying_key(),
            private: Some(private),
        })
    }

    pub(crate) fn accepts(&self, message: &[u8], signatures: impl Iterator<Item = Tag>) -> bool {
        signatures
            .filter_map(|tag| Signature::from_slice(tag.as_bytes()).ok())
            .any(|signature| self.public.verify_strict(message, &signature).is_ok())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Option<Tag> {
        Some(Tag::new(&self.private.as_ref()?.sign(message).to_bytes()))
    }

    pub(crate) fn public(&self) -> &[u8] {
        self.public.as_bytes()
    }
}
