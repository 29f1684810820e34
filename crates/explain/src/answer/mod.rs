//! The four answers. Each is a value that serialises as it stands and writes itself as text, the verdict first.

pub(crate) mod basis;
mod group;
mod node;
mod outdated;
pub(crate) mod overview;
pub(crate) mod pending;
mod pod;
mod removals;
pub(crate) mod staying;

use serde::Serialize;

use self::basis::Basis;
use crate::page::{Page, Style};
use crate::stock::StockDifference;
use crate::words::Worded;
use crate::{Case, Error};

/// The version of the JSON output. Fields and codes may be added within a version.
const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub enum Question {
    Cluster,
    Pod { namespace: Option<String>, name: String },
    Node(String),
    Group(String),
}

/// How much an answer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The worst of each list, and the first remedies.
    Screen,
    Everything,
}

impl Extent {
    /// The most entries of a list to show, given how many fit on a screen.
    pub(crate) fn most(self, on_screen: usize) -> usize {
        if self == Extent::Screen { on_screen } else { usize::MAX }
    }
}

#[derive(Serialize)]
pub struct Answer {
    version: u32,
    basis: Basis,
    #[serde(flatten)]
    subject: Subject,
    #[serde(skip)]
    extent: Extent,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Subject {
    Cluster(Box<overview::Overview>),
    Pod(Box<pod::PodAnswer>),
    Node(Box<node::NodeAnswer>),
    Group(Box<group::GroupAnswer>),
}

impl Case {
    pub fn answer(&self, question: &Question, extent: Extent) -> Result<Answer, Error> {
        let subject = match question {
            Question::Cluster => Subject::Cluster(overview::Overview::of(self, extent).into()),
            Question::Pod { namespace, name } => {
                Subject::Pod(pod::PodAnswer::of(self, self.find_pod(namespace.as_deref(), name)?).into())
            }
            Question::Node(name) => Subject::Node(node::NodeAnswer::of(self, self.find_node(name)?).into()),
            Question::Group(name) => {
                Subject::Group(group::GroupAnswer::of(self, self.find_group(name)?, extent).into())
            }
        };
        Ok(Answer { version: VERSION, basis: Basis::of(self), subject, extent })
    }
}

impl Answer {
    pub fn text(&self, style: &Style) -> String {
        let mut page = Page::new(style);
        self.basis.write_warnings(&mut page, self.extent);
        match &self.subject {
            Subject::Cluster(answer) => answer.write(&mut page, self.extent),
            Subject::Pod(answer) => answer.write(&mut page, self.extent),
            Subject::Node(answer) => answer.write(&mut page, self.extent),
            Subject::Group(answer) => answer.write(&mut page, self.extent),
        }
        self.basis.write_sources(&mut page);
        page.finish()
    }
}

/// Says how much of a list was left out.
pub(crate) fn write_rest(page: &mut Page, indent: usize, length: usize, shown: usize) {
    if length > shown {
        page.toned(indent, crate::page::Tone::Faint, format_args!("and {} more: --all shows them", length - shown));
    }
}

fn write_stock(page: &mut Page, differences: &[Worded<StockDifference>], most: usize) {
    if !differences.is_empty() {
        page.heading("The stock autoscaler would differ");
        differences.iter().take(most).for_each(|difference| page.say(2, &difference.text));
        write_rest(page, 2, differences.len(), most);
    }
}
