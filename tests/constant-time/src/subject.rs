//! Each comparison of a secret that a request can reach, and a leaky one as the control.

use std::hint::black_box;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hookseal::{Scheme, Secret, SignOptions, Signer, Verifier};

pub(crate) const KEY: &[u8; 32] = b"acegikmoqsuwyacegikmoqsuwyacegik";
const BODY: &[u8] = b"id=evt_1&type=ping";
const NOW: u64 = 1_800_000_000;
const URL: &str = "https://bot.example/hooks";

pub(crate) enum Subject {
    Signature(Verifier),
    VerifyToken(Verifier),
    /// What the sender's admin and cron routes call.
    BearerToken(Secret),
    Leaky(Vec<u8>),
}

/// A request's headers, or one pair whose value is a token.
pub(crate) type Attempt = Vec<(String, String)>;

/// Discord is left out: a public key is no secret.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    Scheme::names()
        .filter(|&name| name != "discord")
        .chain(["verify-token", "bearer-token"])
}

impl Subject {
    pub(crate) fn new(name: &str, key: &[u8]) -> Self {
        let secret = Secret::raw(key);
        match name {
            "verify-token" => {
                let meta = Verifier::new("meta", ["app secret"]).unwrap();
                Self::VerifyToken(meta.with_verify_token(secret).unwrap())
            }
            "bearer-token" => Self::BearerToken(secret),
            "leaky" => Self::Leaky(key.to_vec()),
            scheme => Self::Signature(Verifier::new(scheme, [secret]).unwrap()),
        }
    }

    pub(crate) fn accepts(&self, attempt: &Attempt) -> bool {
        let token = attempt[0].1.as_bytes();
        match self {
            Self::Signature(verifier) => verifier.verify_at(BODY, attempt, NOW, Some(URL)).is_ok(),
            Self::VerifyToken(meta) => meta.subscription(&attempt[0].1).unwrap().status == 200,
            Self::BearerToken(secret) => secret.matches(token),
            Self::Leaky(key) => key.iter().zip(token).all(|(a, b)| black_box(a) == b),
        }
    }

    pub(crate) fn tag_bytes(&self) -> usize {
        match self {
            Self::Signature(verifier) if verifier.scheme().name() == "twilio" => 20,
            _ => 32,
        }
    }

    /// The right signature or token, or one that is wrong in a single byte.
    pub(crate) fn attempt(&self, wrong_byte: Option<usize>) -> Attempt {
        let spoil = |mut tag: Vec<u8>| {
            wrong_byte.into_iter().for_each(|at| tag[at] ^= 0x20);
            tag
        };
        let token = String::from_utf8(spoil(KEY.to_vec())).unwrap();
        let verifier = match self {
            Self::Signature(verifier) => verifier,
            Self::VerifyToken(_) => {
                let query = format!("hub.mode=subscribe&hub.challenge=1&hub.verify_token={token}");
                return vec![(String::new(), query)];
            }
            Self::BearerToken(_) | Self::Leaky(_) => return vec![(String::new(), token)],
        };
        let options = SignOptions {
            id: Some("evt_1"),
            timestamp: Some(NOW),
            url: Some(URL),
        };
        let signer = Signer::new(verifier.scheme(), [Secret::raw(KEY)]).unwrap();
        let mut headers = signer.sign(BODY, options).unwrap();
        let header = &mut headers.last_mut().unwrap().1;
        *header = if !verifier.scheme().signs_body() {
            token
        } else if header.ends_with('=') {
            let (prefix, tag) = header.split_at(header.len() - self.tag_bytes().div_ceil(3) * 4);
            format!(
                "{prefix}{}",
                STANDARD.encode(spoil(STANDARD.decode(tag).unwrap()))
            )
        } else {
            let (prefix, tag) = header.split_at(header.len() - 64);
            format!(
                "{prefix}{}",
                const_hex::encode(spoil(const_hex::decode(tag).unwrap()))
            )
        };
        headers
    }
}
