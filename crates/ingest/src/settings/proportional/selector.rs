//! Label selectors as text, in the syntax of `kubectl get -l`.

use bellows_core::model::{Operator, Requirement, Selector, Str};

use crate::units::BadValue;

pub(super) fn selector(text: &str) -> Result<Selector, BadValue> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    let expected = "a label selector such as key=value, key!=value, key, !key or key in (a,b)";
    terms
        .map(|term| requirement(term.trim()).ok_or_else(|| BadValue::new(term, expected)))
        .collect::<Result<_, _>>()
        .map(Selector)
}

fn is_in_label(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn requirement(term: &str) -> Option<Requirement> {
    let (is_negated, term) = term.strip_prefix('!').map_or((false, term), |rest| (true, rest.trim_start()));
    let (key, rest) = term.split_at(term.find(|c| !is_in_label(c) && c != '/').unwrap_or(term.len()));
    let rest = rest.trim_start();
    let sign = ["!=", "==", "=", ">", "<", "notin", "in"].into_iter().find(|sign| rest.starts_with(sign));
    let operand = rest[sign.map_or(0, str::len)..].trim();
    let set = || operand.strip_prefix('(')?.strip_suffix(')')?.split(',').map(value).collect::<Option<Vec<_>>>();
    let number = || operand.parse::<u64>().ok().map(|_| vec![operand.into()]);
    let (operator, values) = match (is_negated, sign) {
        (true, None) if operand.is_empty() => (Operator::DoesNotExist, Vec::new()),
        (false, None) if operand.is_empty() => (Operator::Exists, Vec::new()),
        (false, Some("=" | "==")) => (Operator::In, vec![value(operand)?]),
        (false, Some("!=")) => (Operator::NotIn, vec![value(operand)?]),
        (false, Some("in")) => (Operator::In, set()?),
        (false, Some("notin")) => (Operator::NotIn, set()?),
        (false, Some(">")) => (Operator::Gt, number()?),
        (false, Some("<")) => (Operator::Lt, number()?),
        _ => return None,
    };
    let is_key = key.split('/').count() <= 2 && key.split('/').all(is_bounded_by_letters);
    is_key.then(|| Requirement { key: key.into(), operator, values })
}

fn value(text: &str) -> Option<Str> {
    let text = text.trim();
    (text.is_empty() || (text.chars().all(is_in_label) && is_bounded_by_letters(text))).then(|| text.into())
}

fn is_bounded_by_letters(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric)
}
