//! Price lists as AWS, Azure, GCP, Vantage and OpenCost publish them. JSON is read as a stream, and only the prices of
//! Linux machines are kept.

mod aws;
mod azure;
mod gcp;
mod select;
mod table;
mod vantage;

use std::fmt;
use std::io::{BufReader, Read};
use std::marker::PhantomData;

use bellows_core::catalog::Cloud;
pub use select::{Selection, Wanted};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
pub use table::delimiter;

/// AWS's list for all regions is the largest, with some 8 GiB.
pub const MAX_BYTES: u64 = 16 << 30;
const BUFFER: usize = 1 << 16;
const EXPECTED: &str = "this is no price list that bellows reads: AWS's offer or spot file, Azure's retail prices, \
    GCP's SKUs, Vantage's instances.json, or OpenCost's CSV";

/// One file or page, or several of one source.
#[derive(Default)]
pub struct Listing {
    pub source: &'static str,
    cloud: Option<Cloud>,
    /// When it was published, if it says so.
    pub date: Option<String>,
    quotes: Vec<Quote>,
    rates: Vec<gcp::Rate>,
    /// Whether its source comes in pages, of which nothing tells whether all were given.
    pub is_paged: bool,
    /// The link or token for the next page.
    pub next_page: Option<String>,
}

/// An hour of one instance type.
#[derive(Default)]
struct Quote {
    instance_type: String,
    region: Option<String>,
    currency: Option<String>,
    spot: bool,
    price: f64,
    /// Of two quotes for the same, the later counts.
    since: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it breaks off after {0} bytes, so the download was cut; get it again")]
    Cut(u64),
    #[error("it cannot be read: {0}")]
    Io(String),
    #[error("{0}")]
    Invalid(String),
}

/// The fields of every format whose top is an object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    publication_date: Option<String>,
    products: Option<Kept<aws::Product>>,
    terms: aws::Terms,
    config: Option<aws::SpotPrices>,
    #[serde(rename = "Items")]
    items: Option<Kept<azure::Item>>,
    #[serde(rename = "NextPageLink")]
    next_page_link: Option<String>,
    skus: Option<Kept<gcp::Sku>>,
    next_page_token: Option<String>,
    /// One entry of Vantage's list, as its own samples have it.
    #[serde(rename = "instance_type")]
    instance_type: Option<String>,
    pricing: vantage::Regions,
    /// A server's refusal.
    #[serde(alias = "Error")]
    error: Option<IgnoredAny>,
}

pub fn read(input: impl Read) -> Result<Listing, Error> {
    let mut limited = input.take(MAX_BYTES);
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let result = parse(decoder.utf8_passthru(true).strip_bom(true).build(&mut limited));
    match (result, limited.limit()) {
        (_, 0) => Err(Error::Invalid(format!("it is larger than the limit of {} GiB", MAX_BYTES >> 30))),
        (Err(Error::Cut(_)), left) => Err(Error::Cut(MAX_BYTES - left)),
        (result, _) => result,
    }
}

fn parse(mut input: impl Read) -> Result<Listing, Error> {
    let mut start = Vec::new();
    input.by_ref().take(BUFFER as u64).read_to_end(&mut start).map_err(|error| Error::Io(error.to_string()))?;
    let input = BufReader::with_capacity(BUFFER, start.as_slice().chain(input));
    let (first, delimiter) = (start.trim_ascii_start().first().copied(), table::delimiter(&start));
    let json = |error: serde_json::Error| match error.classify() {
        serde_json::error::Category::Eof => Error::Cut(0),
        serde_json::error::Category::Io => Error::Io(error.to_string()),
        _ => Error::Invalid(format!("it is damaged, or no price list: {error}")),
    };
    match first {
        None => Err(Error::Cut(0)),
        Some(0x1f) => {
            Err(Error::Invalid("it is compressed; pipe it in, as in `gzip -dc FILE | bellows prices import -`".into()))
        }
        Some(b'[') => {
            Ok(vantage::listing(serde_json::from_reader::<_, Kept<vantage::Instance>>(input).map_err(json)?.0))
        }
        Some(b'{') => serde_json::from_reader::<_, Document>(input).map_err(json)?.listing(),
        _ => table::listing(input, delimiter),
    }
}

impl Document {
    fn listing(self) -> Result<Listing, Error> {
        let (date, next_page) = (self.publication_date, self.next_page_link.or(self.next_page_token));
        let listing = match (self.products, self.config, self.items, self.skus, self.instance_type) {
            _ if self.error.is_some() => return Err(Error::Invalid("it holds a server's error, and no prices".into())),
            (Some(products), ..) => aws::on_demand(products.0, self.terms),
            (_, Some(prices), ..) => aws::spot(prices),
            (_, _, Some(items), ..) => azure::listing(items.0),
            (.., Some(skus), _) => gcp::listing(skus.0),
            (.., Some(instance_type)) => {
                let instance = vantage::Instance { instance_type, pricing: self.pricing };
                vantage::listing(instance.keep(String::new()).into_iter().collect())
            }
            _ => return Err(Error::Invalid(EXPECTED.into())),
        };
        let date = date.and_then(|date| date.get(..10).map(str::to_owned));
        Ok(Listing { date, next_page: next_page.filter(|next| !next.is_empty()), ..listing })
    }
}

impl Listing {
    /// For one whose pages were all followed.
    pub fn whole(self) -> Listing {
        Listing { is_paged: false, ..self }
    }

    /// Adds another page of the same source. Pages may come in any order, and are whole once the last is among them.
    pub fn extend(&mut self, page: Listing) {
        self.quotes.extend(page.quotes);
        self.rates.extend(page.rates);
        self.next_page = self.next_page.take().and(page.next_page);
    }
}

/// An entry of a long list or map, of which little is kept.
trait Entry: for<'de> Deserialize<'de> {
    type Kept;

    /// The key is empty in a list.
    fn keep(self, key: String) -> Option<Self::Kept>;
}

/// What is kept of a list or a map. Only one whole entry is in memory at a time.
struct Kept<T: Entry>(Vec<T::Kept>);

impl<T: Entry> Default for Kept<T> {
    fn default() -> Self {
        Kept(Vec::new())
    }
}

impl<'de, T: Entry> Deserialize<'de> for Kept<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Keeper(PhantomData))
    }
}

struct Keeper<T>(PhantomData<T>);

impl<'de, T: Entry> Visitor<'de> for Keeper<T> {
    type Value = Kept<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Kept<T>, A::Error> {
        let mut kept = Vec::new();
        while let Some(entry) = list.next_element::<T>()? {
            kept.extend(entry.keep(String::new()));
        }
        Ok(Kept(kept))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Kept<T>, A::Error> {
        let mut kept = Vec::new();
        while let Some((key, entry)) = map.next_entry::<String, T>()? {
            kept.extend(entry.keep(key));
        }
        Ok(Kept(kept))
    }
}

/// A price above zero, written as a number or as text. A list has `N/A*` or 0 for what is not sold.
fn price(written: &Value) -> Option<f64> {
    written
        .as_f64()
        .or_else(|| written.as_str()?.trim().parse().ok())
        .filter(|price: &f64| price.is_finite() && *price > 0.0)
}
