//! Takes JSON values off a reply one at a time, so that memory depends on the largest object and not on the list.

use std::ops::Range;
use std::pin::Pin;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt, FutureExt};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::ApiError;

/// Ten times what etcd stores by default.
const LARGEST_VALUE: usize = 16 << 20;
const READ_AHEAD: usize = 128 << 10;

pub(super) struct Reader {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    idle_timeout: Duration,
    buffer: Vec<u8>,
    at: usize,
}

impl Reader {
    pub fn new(body: impl AsyncBufRead + Send + 'static, idle_timeout: Duration) -> Self {
        Reader { body: Box::pin(body), idle_timeout, buffer: Vec::new(), at: 0 }
    }

    /// The next byte that is not white space, left in place. `None` at the end of the reply.
    pub async fn peek(&mut self) -> Result<Option<u8>, ApiError> {
        loop {
            self.at = self.buffer.len() - self.buffer[self.at..].trim_ascii_start().len();
            if self.at < self.buffer.len() || !self.fill().await? {
                return Ok(self.buffer.get(self.at).copied());
            }
        }
    }

    /// Takes `sign` if it comes next.
    pub async fn take(&mut self, sign: u8) -> Result<bool, ApiError> {
        let found = self.peek().await?.ok_or_else(cut_short)? == sign;
        self.at += usize::from(found);
        Ok(found)
    }

    pub async fn parse<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        serde_json::from_str(self.value().await?).map_err(ApiError::broken)
    }

    /// The text of the next object, array or string.
    pub async fn value(&mut self) -> Result<&str, ApiError> {
        self.peek().await?;
        let span = loop {
            match self.whole_value()? {
                Some(span) => break span,
                None if self.buffer.len() - self.at > LARGEST_VALUE => {
                    return Err(ApiError::NoAnswer(format!("an object is over {} MiB", LARGEST_VALUE >> 20)));
                }
                None if self.fill().await? => {}
                None => return Err(cut_short()),
            }
        };
        self.at = span.end;
        str::from_utf8(&self.buffer[span]).map_err(ApiError::broken)
    }

    fn whole_value(&self) -> Result<Option<Range<usize>>, ApiError> {
        let mut values = serde_json::Deserializer::from_slice(&self.buffer[self.at..]).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => Ok(Some(self.at..self.at + values.byte_offset())),
            // A number that is cut after its sign, point or exponent is reported as invalid, not as incomplete.
            Some(Err(error)) if !error.is_eof() && !self.buffer.last().is_some_and(|b| b"-+.eE".contains(b)) => {
                Err(ApiError::broken(error))
            }
            _ => Ok(None),
        }
    }

    /// Waits for more, and then takes what has arrived besides, so that few values are scanned twice.
    async fn fill(&mut self) -> Result<bool, ApiError> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        let (before, idle_timeout) = (self.buffer.len(), self.idle_timeout);
        let enough = before + before.max(READ_AHEAD);
        let mut more =
            tokio::time::timeout(idle_timeout, self.read()).await.map_err(|_| ApiError::silent(idle_timeout))??;
        while more && self.buffer.len() < enough {
            // An error here ends the reply, which the next read finds cut short.
            more = matches!(self.read().now_or_never(), Some(Ok(true)));
        }
        Ok(self.buffer.len() > before)
    }

    async fn read(&mut self) -> Result<bool, ApiError> {
        let chunk = self.body.fill_buf().await.map_err(ApiError::broken)?;
        let length = chunk.len();
        self.buffer.extend_from_slice(chunk);
        self.body.consume_unpin(length);
        Ok(length > 0)
    }
}

fn cut_short() -> ApiError {
    ApiError::NoAnswer("the reply was cut short".into())
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, TryStreamExt, stream};

    use super::*;

    const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

    fn trickle(text: &str, size: usize) -> Reader {
        let chunks: Vec<Vec<u8>> = text.as_bytes().chunks(size).map(<[u8]>::to_vec).collect();
        let slowly = stream::iter(chunks).then(|chunk| tokio::time::sleep(IDLE_TIMEOUT / 5).map(|()| Ok(chunk)));
        Reader::new(slowly.boxed().into_async_read(), IDLE_TIMEOUT)
    }

    #[tokio::test(start_paused = true)]
    async fn values_are_whole_wherever_the_chunks_end() {
        let values = [r#"{"a":[-1.5e+3,true,null],"b":"}\"\u00e9é"}"#, r#""key""#, "[]"];
        for size in 1..40 {
            let mut reader = trickle(&values.join(" \n"), size);
            for value in values {
                assert_eq!(reader.value().await.unwrap(), value);
            }
            assert_eq!(reader.peek().await, Ok(None));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_cut_silent_or_endless_reply_is_an_error() {
        assert_eq!(trickle(r#"{"a":"#, 3).value().await, Err(cut_short()));
        let silent = stream::pending::<std::io::Result<Vec<u8>>>().into_async_read();
        assert_eq!(Reader::new(silent, IDLE_TIMEOUT).value().await, Err(ApiError::silent(IDLE_TIMEOUT)));
        let endless = stream::iter([b"\"".to_vec()]).chain(stream::repeat(vec![b'x'; 4096])).map(Ok);
        let error = Reader::new(endless.into_async_read(), IDLE_TIMEOUT).value().await.unwrap_err();
        assert_eq!(error.to_string(), "an object is over 16 MiB");
    }
}
