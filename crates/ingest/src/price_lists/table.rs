//! OpenCost's CSV of custom prices, and any other with a column for the type and one for the price.

use std::collections::BTreeMap;
use std::io::Read;

use super::{EXPECTED, Error, Listing, Quote};

const MAX_BYTES: u64 = 256 << 20;

/// `start` is the beginning of the input.
pub fn delimiter(start: &[u8]) -> u8 {
    let header = start.split(|byte| *byte == b'\n').find(|line| !matches!(line.trim_ascii(), [] | [b'#', ..]));
    header.into_iter().flatten().copied().find(|byte| b",;\t|".contains(byte)).unwrap_or(b',')
}

pub fn listing(input: impl Read, delimiter: u8) -> Result<Listing, Error> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter);
    let mut table = reader.trim(csv::Trim::All).comment(Some(b'#')).flexible(true).from_reader(input.take(MAX_BYTES));
    let invalid = |error: csv::Error| Error::Invalid(format!("{EXPECTED} ({error})"));
    let header: Vec<_> =
        table.headers().map_err(invalid)?.iter().map(|name| name.to_lowercase().replace(['_', ' ', '-'], "")).collect();
    let column = |names: &[&str]| header.iter().position(|found| names.contains(&&**found));
    let Some((name, price)) = column(&["instancetype"]).zip(column(&["marketpricehourly", "price", "usdperhour"]))
    else {
        let columns = "whose first line names the columns InstanceType and MarketPriceHourly";
        return Err(Error::Invalid(format!("{EXPECTED}, {columns}")));
    };
    let (region, class, currency) = (column(&["region"]), column(&["assetclass"]), column(&["currency"]));
    let in_dollars = column(&["usdperhour"]).map(|_| "USD".to_owned());
    // OpenCost's file has a last column after the price, so a cut in the price shows.
    let least_cells = if class.is_some() { header.len().min(price + 2) } else { 0 }.max(name.max(price) + 1);
    let (mut quotes, mut seen) = (Vec::new(), BTreeMap::new());
    for row in table.records() {
        let row = row.map_err(invalid)?;
        let line = row.position().map_or(0, csv::Position::line);
        let cell = |at: Option<usize>| row.get(at?).filter(|text| !text.is_empty()).map(str::to_owned);
        if row.iter().all(str::is_empty) {
            continue;
        } else if row.len() < least_cells {
            return Err(Error::Invalid(format!("line {line} breaks off; if the file was cut, get it again")));
        }
        let is_node = cell(class).is_none_or(|class| class.eq_ignore_ascii_case("node"));
        let Some(instance_type) = cell(Some(name)).filter(|name| is_node && !name.eq_ignore_ascii_case("total")) else {
            continue;
        };
        let Some(price) = super::price(&row[price].into()).filter(|_| row.iter().skip(header.len()).all(str::is_empty))
        else {
            let written = &row[price];
            return Err(Error::Invalid(format!(
                "line {line}: the price {written:?} of {instance_type:?} is not one number above 0, such as 0.192"
            )));
        };
        let currency = cell(currency).or(in_dollars.clone());
        // Only OpenCost's has a row for each node.
        let earlier = seen.insert((instance_type.to_lowercase(), cell(region)), price);
        if class.is_none() && earlier.is_some_and(|earlier| earlier != price) {
            return Err(Error::Invalid(format!(
                "line {line}: {instance_type:?} has a second price; keep only the rows of Linux on demand"
            )));
        }
        quotes.push(Quote { instance_type, region: cell(region), currency, price, ..Quote::default() });
    }
    if table.into_inner().limit() == 0 {
        return Err(Error::Invalid(format!("it is larger than the limit of {} MiB for CSV", MAX_BYTES >> 20)));
    }
    let source = if class.is_some() { "OpenCost's CSV" } else { "a CSV file" };
    Ok(Listing { source, quotes, ..Listing::default() })
}
