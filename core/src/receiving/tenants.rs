//! Verifying a request with the secrets of the tenant that it is for.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    Admission, Disposition, Intake, Report, Request, Response,
    intake::{Genuine, Verdict},
    keyring::{Addressee, Credentials, Lookup, LookupCall, LookupError, MAX_TENANT_BYTES, Miss},
};
use crate::{Headers, Reply, VerificationError, handshake};

impl Intake {
    /// Whether its secrets are looked up, since its verifier has none.
    pub fn looks_up_secrets(&self) -> bool {
        self.verifier().keys.is_empty()
    }

    /// Takes what a [`Lookup::Call`] gave, at `now` in Unix milliseconds. `None` means that there is no
    /// such tenant.
    pub fn supply(
        &self,
        call: &LookupCall,
        found: Result<Option<Credentials>, LookupError>,
        now: u64,
    ) {
        let prepare = |Credentials {
                           secrets,
                           verify_token,
                           audience,
                       }| {
            let mut verifier = self.verifier().clone();
            if let Some(audience) = audience {
                verifier.scheme = verifier.scheme.with_audience(&audience)?;
            }
            let verifier = verifier.with_secrets(secrets)?;
            verify_token
                .into_iter()
                .try_fold(verifier, |verifier, token| {
                    verifier.with_verify_token(token)
                })
        };
        let verifier = found.and_then(|found| {
            found
                .map(prepare)
                .transpose()
                .map_err(LookupError::Unusable)
        });
        let tenant = call.tenant.as_deref().unwrap_or_default();
        let verifier = verifier.map_err(|error| match error {
            LookupError::Threw(message) => Report::lookup(tenant, "lookup_failed", &message),
            LookupError::Unusable(error) => {
                Report::lookup(tenant, "invalid_secret", &error.to_string())
            }
        });
        self.keyring()
            .supply(call, verifier, self.options().secrets_ttl, now);
    }

    /// `now` is in Unix milliseconds.
    pub(super) fn verify<H: Headers + ?Sized>(
        &self,
        addressee: Addressee<'_>,
        request: &Request<'_, H>,
        now: u64,
    ) -> Result<Admission<Genuine>, Lookup> {
        if self.looks_up_secrets() {
            return self.verify_with_lookup(addressee, request, now);
        }
        let seconds = now / 1000;
        if let Some(tenant) = addressee.tenant.filter(|tenant| !tenant.is_empty()) {
            // Anyone could send one genuine request again under any number of names.
            let cause = "a tenant needs secrets of its own, so give a function that looks them up";
            return Ok(Admission::Answered(
                self.misconfigured(tenant, cause, seconds),
            ));
        }
        Ok(match self.judge(self.verifier(), request, seconds) {
            Verdict::Proven(admission) => admission,
            Verdict::Answered(response) => Admission::Answered(response),
            Verdict::Mismatch(reply) => {
                Admission::Answered(self.throttled(mismatch(reply), seconds))
            }
        })
    }

    /// Tries the tenant's cached secrets, and on a mismatch asks the keyring whether to look them up.
    fn verify_with_lookup<H: Headers + ?Sized>(
        &self,
        Addressee { tenant, waited }: Addressee<'_>,
        request: &Request<'_, H>,
        now: u64,
    ) -> Result<Admission<Genuine>, Lookup> {
        let (tenant, seconds) = (tenant.unwrap_or_default(), now / 1000);
        let keyring = (tenant.len() <= MAX_TENANT_BYTES).then(|| self.keyring());
        let cached = keyring.and_then(|keyring| keyring.get(tenant, waited.is_some(), now));
        let verifier = cached.as_ref().and_then(|cached| cached.verifier.as_ref());
        // With nothing cached, the verifier that has no secrets judges first. So a request that no secret
        // could verify, such as one with no signature, costs no lookup.
        let reply = match (
            self.judge(verifier.unwrap_or(self.verifier()), request, seconds),
            &cached,
        ) {
            (Verdict::Answered(response), _) => return Ok(Admission::Answered(response)),
            (Verdict::Mismatch(reply), _) => reply,
            (Verdict::Proven(mut admission), Some(cached)) if verifier.is_some() => {
                if cached.needs_proof.load(Relaxed) && cached.needs_proof.swap(false, Relaxed) {
                    self.keyring().prove(tenant, now);
                }
                if let Admission::Admitted(Genuine { events, .. }) = &mut admission
                    && !tenant.is_empty()
                {
                    *events = events
                        .drain(..)
                        .map(|event| event.of_tenant(&cached.tenant))
                        .collect();
                }
                return Ok(admission);
            }
            // The verify token that tenants share opens nothing for one that does not exist.
            (Verdict::Proven(_), _) => Some(handshake::forbidden()),
        };
        let miss = keyring.map_or(Miss::Refuse, |keyring| {
            keyring.miss(tenant, cached.as_ref(), waited, now)
        });
        let response = match miss {
            Miss::Lookup(lookup) => return Err(lookup),
            Miss::Unavailable(report) => Response {
                reports: vec![report],
                ..self.unavailable()
            },
            Miss::Refuse => {
                let mut response = mismatch(reply);
                for report in &mut response.reports {
                    report.for_tenant(tenant, verifier.is_none());
                }
                response
            }
        };
        Ok(Admission::Answered(self.throttled(response, seconds)))
    }

    /// The answer when there are neither secrets nor a function that looks them up.
    pub(super) fn lacks_lookup(&self, now: u64) -> Response {
        self.misconfigured(
            "",
            "the verifier has no secrets, and nothing looks them up",
            now,
        )
    }

    fn misconfigured(&self, tenant: &str, cause: &str, now: u64) -> Response {
        let response = Response {
            reports: vec![Report::lookup(tenant, "invalid_option", cause)],
            ..Response::with_status(Disposition::Rejected, 500)
        };
        self.throttled(response, now)
    }
}

/// The answer to a forgery, or to a challenge with the wrong token, which has a reply of its own.
fn mismatch(reply: Option<Reply>) -> Response {
    match reply {
        Some(reply) => Response::with_reply(Disposition::Handshake, reply),
        None => Response::rejected(VerificationError::SignatureMismatch),
    }
}
