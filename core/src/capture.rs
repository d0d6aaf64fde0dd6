//! Reads an HTTP request that somebody saved to a file or pasted into a page.
//!
//! The head is read leniently, since editors and terminals change it. The body is signed, so its
//! bytes are never changed: only framing is removed.

use httparse::Status;

/// Far more than any provider or chain of proxies sends.
const MAX_HEADERS: usize = 256;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A captured request.
#[derive(Clone, PartialEq, Eq)]
pub struct Capture {
    /// The method, if the capture has a request line.
    pub method: Option<String>,
    /// The path and query, or the whole URL, if the capture has a request line.
    pub target: Option<String>,
    /// The headers in their order and letter case.
    pub headers: Vec<(String, String)>,
    /// The body as it was signed.
    pub body: Vec<u8>,
}

/// Why a capture cannot be read. No message quotes the capture, which may hold a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CaptureError {
    /// There is nothing but white space.
    #[error("the capture is empty; it needs the headers, a blank line and the body")]
    Empty,
    /// A line before the first blank one is not a header.
    #[error(
        "line {line} of the capture is not a `Name: value` header; a capture is UTF-8 text with \
         LF or CRLF line ends: the headers, a blank line and the body"
    )]
    MalformedHeader {
        /// Counted from 1.
        line: usize,
    },
    /// There are more than 256 headers.
    #[error("the capture has more than {MAX_HEADERS} headers")]
    TooManyHeaders,
    /// `Content-Length` is no number.
    #[error("the capture's Content-Length is not a number")]
    MalformedLength,
    /// The body is not as long as the head says.
    #[error(
        "the capture's body has {found} bytes but its Content-Length is {declared}, so it was \
         cut, edited or reformatted after it arrived; save the raw bytes"
    )]
    WrongLength {
        /// The `Content-Length`.
        declared: usize,
        /// The bytes after the head.
        found: usize,
    },
    /// The body starts in chunks but does not go on so.
    #[error("the capture's chunked body is cut short or its chunk sizes are wrong")]
    MalformedChunks,
}

impl Capture {
    /// Reads the headers, a blank line and the body. A request line may come first.
    ///
    /// White space after the `Content-Length` bytes, such as an editor's final newline, is not
    /// part of the body. Without that header the body is everything after the blank line.
    ///
    /// ```
    /// use hookseal::capture::Capture;
    ///
    /// let capture = Capture::parse(b"POST /hook HTTP/2\ncontent-length: 2\n\n{}\n")?;
    /// assert_eq!(capture.body, b"{}");
    /// # Ok::<(), hookseal::capture::CaptureError>(())
    /// ```
    pub fn parse(saved: &[u8]) -> Result<Self, CaptureError> {
        let (head, framed) = Self::parse_head(saved)?;
        let body = head.unframe(framed)?;
        Ok(Self { body, ..head })
    }

    /// Reads up to the blank line, for a body that was saved apart. Returns what follows it too.
    pub fn parse_head(saved: &[u8]) -> Result<(Self, &[u8]), CaptureError> {
        let mut rest = saved.strip_prefix(BYTE_ORDER_MARK).unwrap_or(saved);
        let mut capture = Self {
            method: None,
            target: None,
            headers: Vec::new(),
            body: Vec::new(),
        };
        let mut started = false;
        for (index, line) in rest.split_inclusive(|&byte| byte == b'\n').enumerate() {
            rest = &rest[line.len()..];
            match line.trim_ascii() {
                [] if started => break,
                [] => continue,
                line => capture.read_line(line, index + 1, !started)?,
            }
            started = true;
        }
        if !started {
            return Err(CaptureError::Empty);
        }
        Ok((capture, rest))
    }

    /// The first header of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The URL that the request line and `Host` imply, taken to be https unless the line says
    /// otherwise. Behind a proxy the provider may have used another.
    pub fn url(&self) -> Option<String> {
        let target = self.target.as_ref()?;
        if !target.starts_with('/') {
            return Some(target.clone());
        }
        Some(format!("https://{}{target}", self.header("host")?))
    }

    fn read_line(&mut self, line: &[u8], number: usize, first: bool) -> Result<(), CaptureError> {
        if let Some(header) = header(line) {
            if self.headers.len() == MAX_HEADERS {
                return Err(CaptureError::TooManyHeaders);
            }
            self.headers.push(header);
        } else if first && let Some((method, target)) = request_line(line) {
            self.method = Some(method.to_owned());
            self.target = Some(target.to_owned());
        } else {
            return Err(CaptureError::MalformedHeader { line: number });
        }
        Ok(())
    }

    fn unframe(&self, framed: &[u8]) -> Result<Vec<u8>, CaptureError> {
        let encoding = self.header("transfer-encoding");
        // Proxies and inspectors often show the joined body under the original header.
        if encoding.is_some_and(|value| value.eq_ignore_ascii_case("chunked"))
            && chunk_size(framed).is_some()
        {
            return join_chunks(framed).ok_or(CaptureError::MalformedChunks);
        }
        let Some(length) = self.header("content-length") else {
            return Ok(framed.to_vec());
        };
        let declared = length.parse().map_err(|_| CaptureError::MalformedLength)?;
        match framed.split_at_checked(declared) {
            Some((body, beyond)) if beyond.trim_ascii().is_empty() => Ok(body.to_vec()),
            _ => Err(CaptureError::WrongLength {
                declared,
                found: framed.len(),
            }),
        }
    }
}

impl std::fmt::Debug for Capture {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Header values, the query and the body can all hold secrets.
        formatter
            .debug_struct("Capture")
            .field("method", &self.method)
            .field("header_count", &self.headers.len())
            .field("body_bytes", &self.body.len())
            .finish_non_exhaustive()
    }
}

fn header(line: &[u8]) -> Option<(String, String)> {
    let block = [line, b"\n\n"].concat();
    let mut slot = [httparse::EMPTY_HEADER];
    let Ok(Status::Complete((_, [header]))) = httparse::parse_headers(&block, &mut slot) else {
        return None;
    };
    Some((
        header.name.to_owned(),
        String::from_utf8_lossy(header.value).into_owned(),
    ))
}

/// Not httparse's, which refuses the `HTTP/2` and the missing version that tools print.
fn request_line(line: &[u8]) -> Option<(&str, &str)> {
    let mut words = str::from_utf8(line).ok()?.split_ascii_whitespace();
    let (method, target) = (words.next()?, words.next()?);
    let plausible = method.bytes().all(|byte| byte.is_ascii_alphabetic())
        && (target.starts_with('/') || target.contains("://"))
        && words.count() <= 1;
    plausible.then_some((method, target))
}

/// Reads a chunk's size line, whatever its line end, and returns what follows it too.
fn chunk_size(framed: &[u8]) -> Option<(usize, &[u8])> {
    let (line, rest) = match memchr::memchr(b'\n', framed) {
        Some(end) => framed.split_at(end + 1),
        None => (framed, &[][..]),
    };
    line.first().filter(|byte| byte.is_ascii_hexdigit())?;
    match httparse::parse_chunk_size(&[line.trim_ascii_end(), b"\r\n"].concat()) {
        Ok(Status::Complete((_, size))) => Some((size.try_into().ok()?, rest)),
        _ => None,
    }
}

fn join_chunks(mut framed: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let (size, rest) = chunk_size(framed)?;
        if size == 0 {
            return Some(body);
        }
        let (chunk, rest) = rest.split_at_checked(size)?;
        body.extend_from_slice(chunk);
        framed = rest
            .strip_prefix(b"\r\n")
            .or_else(|| rest.strip_prefix(b"\n"))?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(saved: &str) -> Result<String, CaptureError> {
        Capture::parse(saved.as_bytes()).map(|capture| String::from_utf8(capture.body).unwrap())
    }

    #[test]
    fn heads_as_people_save_them_read_alike() {
        for head in [
            "POST /hook HTTP/1.1\r\nX-Sig: a=1\r\n\r\n",
            "POST /hook HTTP/2\nx-sig:a=1\n\n",
            "POST http://localhost:3000/hook\nX-SIG: a=1\r\n\n",
            "\u{feff}\r\n\n  X-Sig:   a=1 \t\n \n",
        ] {
            let capture = Capture::parse(format!("{head}\r\n{{}} \n").as_bytes()).unwrap();
            assert_eq!(capture.header("x-sig"), Some("a=1"), "{head:?}");
            assert_eq!(capture.body, b"\r\n{} \n", "{head:?}");
        }
    }

    #[test]
    fn binary_and_absent_bodies_are_kept() {
        assert_eq!(Capture::parse(b"A: b\n\n\xff\0").unwrap().body, b"\xff\0");
        assert_eq!(body("A: b").unwrap(), "");
    }

    #[test]
    fn only_white_space_may_follow_the_declared_length() {
        assert_eq!(body("Content-Length: 2\n\n{}\r\n\n").unwrap(), "{}");
        assert_eq!(body("Content-Length: 3\n\n{}\n").unwrap(), "{}\n");
        for (declared, found) in [(1, 2), (3, 2)] {
            let wrong = body(&format!("Content-Length: {declared}\n\n{{}}"));
            assert_eq!(wrong, Err(CaptureError::WrongLength { declared, found }));
        }
        assert_eq!(
            body("Content-Length: -1\n\n"),
            Err(CaptureError::MalformedLength)
        );
    }

    #[test]
    fn chunks_are_joined_unless_a_tool_already_joined_them() {
        let chunked = |framed| body(&format!("Transfer-Encoding: Chunked\n\n{framed}"));
        assert_eq!(
            chunked("2;x=y\r\n{\n\r\n1\r\n}\r\n0\r\n\r\n").unwrap(),
            "{\n}"
        );
        assert_eq!(chunked("2\n{\n\n1\n}\n0").unwrap(), "{\n}");
        assert_eq!(chunked("Body=abc").unwrap(), "Body=abc");
        for broken in ["2\n{}\n", "1\n{}\n0\n", "ffffffffffffff\n{}\n0\n"] {
            assert_eq!(chunked(broken), Err(CaptureError::MalformedChunks));
        }
    }

    #[test]
    fn text_that_is_no_request_is_refused_with_its_line() {
        assert_eq!(body(" \n\n"), Err(CaptureError::Empty));
        assert_eq!(
            body("POST / HTTP/1.1\rA: b\r\r{}"),
            Err(CaptureError::MalformedHeader { line: 1 })
        );
        assert_eq!(
            body("{\"id\": 1}"),
            Err(CaptureError::MalformedHeader { line: 1 })
        );
        assert_eq!(
            body("\nA: b\nPOST /\n"),
            Err(CaptureError::MalformedHeader { line: 3 })
        );
    }

    #[test]
    fn headers_are_limited() {
        assert!(body(&"A: b\n".repeat(MAX_HEADERS)).is_ok());
        assert_eq!(
            body(&"A: b\n".repeat(MAX_HEADERS + 1)),
            Err(CaptureError::TooManyHeaders)
        );
    }

    #[test]
    fn url_comes_from_the_request_line_and_host() {
        let url = |saved: &str| Capture::parse(saved.as_bytes()).unwrap().url();
        assert_eq!(
            url("POST /a?b HTTP/1.1\nhost: x.test").unwrap(),
            "https://x.test/a?b"
        );
        assert_eq!(
            url("POST http://y.test/a HTTP/1.1\nHost: x.test").unwrap(),
            "http://y.test/a"
        );
        assert_eq!(url("Host: x.test"), None);
    }
}
