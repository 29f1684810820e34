//! OpenCost's CSV of custom prices, and any other with a column for the type and one for the price.

use std::io::Read;

use super::{EXPECTED, Error, Listing, Quote};

const MAX_BYTES: u64 = 256 << 20;

pub fn listing(input: impl Read) -> Result<Listing, Error> {
    let mut reader = csv::ReaderBuilder::new();
    let mut table = reader.trim(csv::Trim::All).comment(Some(b'#')).flexible(true).from_reader(input.take(MAX_BYTES));
    let invalid = |error: csv::Error| Error::Invalid(format!("{EXPECTED} ({error})"));
    let header: Vec<_> =
        table.headers().map_err(invalid)?.iter().map(|name| name.to_lowercase().replace(['_', ' ', '-'], "")).collect();
    let column = |names: &[&str]| header.iter().position(|found| names.contains(&&**found));
    let Some((name, price)) = column(&["instancetype"]).zip(column(&["marketpricehourly", "price", "usdperhour"]))
    else {
        let is_parted_otherwise =
            header.len() == 1 && header[0].contains("instancetype") && header[0].contains([';', '\t']);
        return Err(Error::Invalid(match is_parted_otherwise {
            true => "its columns are not parted by commas; save it with commas, and with a point in each price".into(),
            false => format!("{EXPECTED}, whose first line names the columns InstanceType and MarketPriceHourly"),
        }));
    };
    let (region, class, currency) = (column(&["region"]), column(&["assetclass"]), column(&["currency"]));
    let in_dollars = column(&["usdperhour"]).map(|_| "USD".to_owned());
    let mut quotes = Vec::new();
    for row in table.records() {
        let row = row.map_err(invalid)?;
        let line = row.position().map_or(0, csv::Position::line);
        let cell = |at: Option<usize>| row.get(at?).filter(|text| !text.is_empty()).map(str::to_owned);
        if row.iter().all(str::is_empty) {
            continue;
        } else if row.len() <= name.max(price) {
            return Err(Error::Invalid(format!(
                "line {line} breaks off before its price; if the file was cut, get it again"
            )));
        }
        let is_node = cell(class).is_none_or(|class| class.eq_ignore_ascii_case("node"));
        let Some(instance_type) = cell(Some(name)).filter(|_| is_node) else { continue };
        let Some(price) = super::price(&row[price].into()).filter(|_| row.iter().skip(header.len()).all(str::is_empty))
        else {
            let written = &row[price];
            return Err(Error::Invalid(format!(
                "line {line}: the price {written:?} of {instance_type:?} is not one number above 0, such as 0.192"
            )));
        };
        let currency = cell(currency).or(in_dollars.clone());
        quotes.push(Quote { instance_type, region: cell(region), currency, price, ..Quote::default() });
    }
    if table.into_inner().limit() == 0 {
        return Err(Error::Invalid(format!("it is larger than the limit of {} MiB for CSV", MAX_BYTES >> 20)));
    }
    let source = if class.is_some() { "OpenCost's CSV" } else { "a CSV file" };
    Ok(Listing { source, quotes, ..Listing::default() })
}
