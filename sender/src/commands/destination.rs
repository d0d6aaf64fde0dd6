//! The receiver that the user named. Nothing guards it: the user chose it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hookseal::Scheme;
use hookseal::samples::{Provider, SampleRequest};
use hookseal_sender::client::{self, Client, Request, Response};
use http::header::{CONNECTION, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use url::Url;

use super::input;
use super::output::excerpt;

#[derive(clap::Args)]
pub(super) struct DestinationArgs {
    /// The receiver's URL
    #[arg(value_name = "URL")]
    url: String,
    /// The URL that the receiver believes it has, for a scheme that signs it
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// A header to add or replace, as 'Name: value'. May be repeated
    #[arg(long, short = 'H', value_name = "HEADER")]
    header: Vec<String>,
    /// How long to wait for an answer [default: as long as the provider does]
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    deadline: Option<Duration>,
    /// A PEM file of further certificate authorities to trust
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub(super) struct Destination {
    client: Client,
    url: Url,
    headers: HeaderMap,
    /// The URL to sign.
    pub(super) public_url: String,
    pub(super) deadline: Duration,
}

impl DestinationArgs {
    pub(super) fn open(self, scheme: &Scheme) -> Result<Destination> {
        let url = parse_url(&self.url)?;
        let mut headers = HeaderMap::from_iter(input::headers(&self.header)?);
        // A receiver that hangs up after one request must not be blamed for failing the next.
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
        Ok(Destination {
            client: Client::new(client::Options {
                ca_file: self.ca_file,
                ..Default::default()
            })?,
            public_url: self.public_url.unwrap_or_else(|| url.to_string()),
            deadline: self
                .deadline
                .unwrap_or(Provider::of(scheme.name()).deadline()),
            url,
            headers,
        })
    }
}

impl Destination {
    pub(super) async fn post(&self, sample: &SampleRequest) -> Result<Response> {
        let mut request = post(self.url.clone(), sample)?;
        request.headers.extend(self.headers.clone());
        Ok(self.client.send(&request, self.deadline).await?)
    }

    /// The user's headers may hold credentials, so they go to the receiver's own origin only.
    pub(super) async fn get(&self, url: Url, deadline: Duration) -> Result<Response> {
        let same_origin = url.origin() == self.url.origin();
        let headers = if same_origin {
            self.headers.clone()
        } else {
            HeaderMap::new()
        };
        let request = Request {
            method: Method::GET,
            url,
            headers,
            body: Default::default(),
        };
        Ok(self.client.send(&request, deadline).await?)
    }
}

pub(super) fn post(url: Url, sample: &SampleRequest) -> Result<Request> {
    let mut headers = HeaderMap::new();
    for (name, value) in &sample.headers {
        headers.append(
            name.parse::<HeaderName>()?,
            HeaderValue::from_bytes(value.as_bytes())?,
        );
    }
    Ok(Request {
        method: Method::POST,
        url,
        headers,
        body: sample.body.clone().into(),
    })
}

/// No error quotes the URL, whose query may hold a token.
pub(super) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.context("write the whole URL, such as http://localhost:3000/webhooks")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "a URL cannot hold a user or password; use --header 'Authorization: …'"
    );
    url.set_fragment(None);
    Ok(url)
}

/// A response on one line.
pub(super) fn summary(response: &Response) -> String {
    let status = response.status;
    match (response.headers.get(LOCATION), excerpt(&response.body)) {
        (Some(place), _) if status.is_redirection() => {
            format!("{status}, to {}", excerpt(place.as_bytes()))
        }
        (_, body) if body.is_empty() => status.to_string(),
        (_, body) => format!("{status}: {body}"),
    }
}
