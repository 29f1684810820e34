//! Where each cloud publishes its prices, and how its pages follow one another.

use anyhow::{Context, Result, bail, ensure};
use bellows_core::catalog::Cloud;
use bellows_core::report::printable;
use bellows_ingest::price_lists::{Listing, Wanted};
use clap::Args;
use form_urlencoded::Serializer;

use super::download::Downloader;

/// A region of Azure has about 15, and GCP about 8.
const MOST_PAGES: usize = 200;

#[derive(Debug, Args)]
pub struct Options {
    /// GCP needs one, for the Cloud Billing API
    #[arg(long, env = "GOOGLE_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
    /// Ask this server, under the same paths, in place of the cloud's
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
}

impl Options {
    /// Each listing comes with its address.
    pub fn fetch(&self, wanted: &Wanted) -> Result<Vec<(String, Listing)>> {
        let cloud = wanted
            .cloud
            .context("prices are published by AWS, Azure and GCP; give --cloud, or use `bellows prices import`")?;
        let region = wanted.region.as_deref().context("the region is unknown; give --region")?;
        let is_name = !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(is_name, "{region:?} is not the name of a region, such as us-east-1 or westeurope");
        let server = |own: &'static str| self.mirror.as_deref().map_or(own, |mirror| mirror.trim_end_matches('/'));
        let query = |pairs: &[(&str, &str)]| Serializer::new(String::new()).extend_pairs(pairs).finish();
        match cloud {
            Cloud::Aws => {
                let downloader = Downloader::new(None);
                let offers = server("https://pricing.us-east-1.amazonaws.com");
                let offers = format!("{offers}/offers/v1.0/aws/AmazonEC2/current/{region}/index.json");
                let mut listings = vec![(offers.clone(), downloader.get(&offers, "AWS's price list")?)];
                // That file is no official API and lacks some regions, which is no reason to go without the other prices.
                let url = format!("{}/spot.json", server("https://website.spot.ec2.aws.a2z.com"));
                let spot = downloader.get(&url, "AWS's spot prices").map_err(|error| error.to_string());
                match spot.and_then(|spot| spot.select(wanted).map(|_| spot).map_err(|why| format!("{url}: {why}"))) {
                    Ok(spot) => listings.push((url, spot)),
                    Err(why) => eprintln!("warning: the spot prices stay as they were: {}", printable(why)),
                }
                Ok(listings)
            }
            Cloud::Azure => {
                let filter = format!(
                    "serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '{region}'"
                );
                let (server, currency) = (server("https://prices.azure.com"), format!("'{}'", wanted.currency));
                let first = format!(
                    "{server}/api/retail/prices?{}",
                    query(&[("currencyCode", &currency), ("$filter", &filter)])
                );
                // Only the link's query is followed, so that no page can send us to another host.
                let next = |link: &str| {
                    format!(
                        "{server}/api/retail/prices?{}",
                        link.split_once('?').unwrap_or_default().1.replace(' ', "%20")
                    )
                };
                pages(&Downloader::new(None), first, "Azure's retail prices", next)
            }
            Cloud::Gcp => {
                let key = self.api_key.clone().filter(|key| !key.is_empty());
                let key =
                    key.context("GCP publishes its prices only to an API key; set GOOGLE_API_KEY, or give --api-key")?;
                let skus = format!("{}/v1/services/6F81-5844-456A/skus", server("https://cloudbilling.googleapis.com"));
                let first = format!("{skus}?{}", query(&[("currencyCode", &wanted.currency)]));
                let next = |token: &str| format!("{first}&{}", query(&[("pageToken", token)]));
                pages(&Downloader::new(Some(key)), first.clone(), "GCP's billing catalog", next)
            }
        }
    }
}

fn pages(
    downloader: &Downloader,
    first: String,
    what: &str,
    next: impl Fn(&str) -> String,
) -> Result<Vec<(String, Listing)>> {
    let mut all = downloader.get(&first, &format!("{what}, page 1"))?;
    for number in 2..=MOST_PAGES {
        let Some(token) = all.next_page.clone() else { return Ok(vec![(first, all.whole())]) };
        all.extend(downloader.get(&next(&token), &format!("{what}, page {number}"))?);
        ensure!(all.next_page.as_ref() != Some(&token), "{first}: page {number} leads back to itself");
    }
    bail!("{first}: the list has not ended after {MOST_PAGES} pages")
}
