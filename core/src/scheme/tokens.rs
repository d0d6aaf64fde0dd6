//! What a user adds to a scheme of JSON Web Tokens, and can ask of one. Other schemes refuse it.

#[cfg(feature = "jwt")]
use std::time::Duration;

use super::Scheme;
use crate::ConfigError;

impl Scheme {
    /// The same scheme, whose tokens must be for `audience`: a bot's Microsoft app id, or a Chat
    /// app's project number or URL. A scheme that needs one makes no verifier
    /// or signer without it.
    pub fn with_audience(&self, audience: &str) -> Result<Self, ConfigError> {
        self.requiring("audience", "aud", audience)
    }

    /// The same scheme, whose tokens must also make this claim. It replaces a fixed claim of that name.
    pub fn with_claim(&self, name: &str, value: &str) -> Result<Self, ConfigError> {
        self.requiring("claims", name.trim(), value)
    }

    #[cfg_attr(
        not(feature = "jwt"),
        expect(unused_variables, reason = "it only refuses")
    )]
    fn requiring(&self, option: &str, name: &str, value: &str) -> Result<Self, ConfigError> {
        #[cfg(feature = "jwt")]
        if self.rules().has_jwt() {
            let value = crate::secret::trimmed(value);
            if value.is_empty() {
                let reason = "it is empty; check the environment variable or file that holds it";
                return Err(ConfigError::invalid_option(option, reason));
            }
            return self.adjusted(option, |to| to.claims.push((name.into(), value.into())));
        }
        let reason = format!("{} sends no JSON Web Token", self.name());
        Err(ConfigError::invalid_option(option, reason))
    }
}

#[cfg(feature = "jwt")]
impl Scheme {
    /// Whether its provider signs every customer's tokens with the same keys, so that only their
    /// audience tells them apart.
    pub fn needs_audience(&self) -> bool {
        (self.rules().jwt.as_ref()).is_some_and(|jwt| jwt.needs_audience())
    }

    /// For how long a token is valid, where tokens expire. The tolerance comes on top of it.
    pub fn token_lifetime(&self) -> Option<Duration> {
        let jwt = self.rules().jwt.as_ref()?;
        jwt.lifetime_seconds.map(Duration::from_secs)
    }

    /// Where its provider publishes its keys, as JSON Web Key Sets.
    pub fn keys_urls(&self) -> impl Iterator<Item = &str> {
        self.rules().jwt.iter().flat_map(|jwt| jwt.keys_urls())
    }

    /// Refuses a scheme that [needs an audience](Self::needs_audience) and has none.
    pub fn check_audience(&self) -> Result<(), ConfigError> {
        let jwt = self.rules().jwt.as_ref();
        if jwt.is_none_or(|jwt| !jwt.needs_audience() || jwt.audience.is_some()) {
            return Ok(());
        }
        let reason = format!(
            "it is unset, and {} signs every customer's tokens with the same keys; give the app \
             id, project number or URL that your tokens are for",
            self.name()
        );
        Err(ConfigError::invalid_option("audience", reason))
    }
}
