//! CEL device selectors, with the variables and the functions for quantities and versions that Kubernetes gives them.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, PoisonError};

use cel::extractors::This;
use cel::objects::Opaque;
use cel::{Context, DeclarationError, Env, ExecutionError, Program, RuntimeOptions, Value, extensions};
use rustc_hash::FxHashMap;

use crate::model::{Attribute, Device, Sharing, Str};
use crate::units;

/// The API server's limit.
const LONGEST_EXPRESSION: usize = 10 * 1024;
/// Any user can write a claim, and the nesting that the parser allows takes more than a thread's usual stack.
const STACK: usize = 32 << 20;
const MOST_ITERATIONS: u64 = 10_000;
/// A cache starts again at this size, so that claims with selectors of their own cannot grow it.
const CACHED: usize = 64;
const NANO: i128 = 1_000_000_000;

type Outcome<T> = Result<T, ExecutionError>;

struct Interpreter {
    env: Arc<Env>,
    context: Context<'static, 'static>,
    programs: RefCell<FxHashMap<Str, Result<Rc<Program>, Str>>>,
}

thread_local! {
    static INTERPRETER: Interpreter = Interpreter::new().expect("no two functions share a name");
}

impl Device {
    /// Whether a selector takes the device, or why it cannot be evaluated.
    pub fn matches(&self, expression: &Str) -> Result<bool, Str> {
        let mut verdicts = self.verdicts.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, verdict)) = verdicts.iter().find(|(known, _)| known == expression) {
            return verdict.clone();
        }
        if verdicts.len() == CACHED {
            verdicts.clear();
        }
        let verdict = stacker::grow(STACK, || INTERPRETER.with(|interpreter| interpreter.evaluate(expression, self)));
        verdicts.push((expression.clone(), verdict.clone()));
        verdict
    }
}

impl Interpreter {
    fn new() -> Result<Self, DeclarationError> {
        let mut env = Env::stdlib().with_optional_support(true);
        env.add_extension(extensions::bindings)?;
        env.add_extension(extensions::strings)?;
        env.add_extension(extensions::lists)?;
        env.add_extension(extensions::sets)?;
        env.add_extension(extensions::two_var_comprehensions)?;
        env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
        let env = Arc::new(env);
        let mut context = Context::with_env(env.clone());
        add_functions(&mut context)?;
        Ok(Interpreter { env, context, programs: RefCell::default() })
    }

    fn program(&self, expression: &Str) -> Result<Rc<Program>, Str> {
        if expression.len() > LONGEST_EXPRESSION {
            return Err(format!("it is longer than {LONGEST_EXPRESSION} bytes").into());
        }
        let mut programs = self.programs.borrow_mut();
        if programs.len() == CACHED && !programs.contains_key(expression) {
            programs.clear();
        }
        let compile = || self.env.compile(expression).map(Rc::new).map_err(|errors| first_line(&errors));
        programs.entry(expression.clone()).or_insert_with(compile).clone()
    }

    fn evaluate(&self, expression: &Str, device: &Device) -> Result<bool, Str> {
        let program = self.program(expression)?;
        let mut scope = self.context.new_inner_scope();
        scope.add_variable_from_value("device", variable(device, expression).map_err(|error| first_line(&error))?);
        match program.execute(&scope) {
            Ok(Value::Bool(matches)) => Ok(matches),
            Ok(_) => Err("its value is not a boolean".into()),
            Err(error) => Err(first_line(&error)),
        }
    }
}

fn first_line(error: &impl ToString) -> Str {
    error.to_string().lines().next().unwrap_or_default().chars().take(200).collect::<String>().into()
}

fn variable(device: &Device, expression: &str) -> Outcome<Value> {
    // An unknown domain has to give an empty map, so each string in the expression becomes a domain.
    let by_domain = |entries: Vec<(&Str, Value)>| {
        let named = expression.split(['"', '\'']).chain([&*device.driver]);
        let mut domains: HashMap<_, HashMap<_, _>> = named.map(|domain| (domain.to_owned(), HashMap::new())).collect();
        for (name, value) in entries {
            let (domain, id) = name.split_once('/').unwrap_or((&device.driver, name));
            domains.entry(domain.to_owned()).or_default().insert(id.to_owned(), value);
        }
        Value::from(domains)
    };
    let attribute = |value: &Attribute| match value {
        Attribute::Int(number) => Ok(Value::Int(*number)),
        Attribute::Bool(flag) => Ok(Value::Bool(*flag)),
        Attribute::String(text) => Ok(Value::from(&**text)),
        Attribute::Version(text) => version(text),
    };
    let attributes = device.attributes.iter().map(|(name, value)| Ok((name, attribute(value)?)));
    let capacity = device.capacity.iter().map(|(name, amount)| Ok((name, quantity(amount)?)));
    Ok(Value::from(HashMap::from([
        ("driver", Value::from(&*device.driver)),
        ("attributes", by_domain(attributes.collect::<Outcome<_>>()?)),
        ("capacity", by_domain(capacity.collect::<Outcome<_>>()?)),
        ("allowMultipleAllocations", Value::Bool(device.sharing == Sharing::Shared)),
    ])))
}

/// In billionths.
#[derive(Debug, PartialEq, Eq)]
struct Quantity(i128);

impl Opaque for Quantity {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

/// Without its build metadata, which no comparison reads.
#[derive(Debug, PartialEq, Eq)]
struct Version(semver::Version);

impl Opaque for Version {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}

fn quantity(text: &str) -> Outcome<Value> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let amount = units::quantity(digits, 9).and_then(|amount| i128::try_from(amount).ok());
    let amount =
        amount.ok_or_else(|| ExecutionError::function_error("quantity", format!("{text:?} is no quantity")))?;
    Ok(Value::Opaque(Arc::new(Quantity(sign * amount))))
}

fn version(text: &str) -> Outcome<Value> {
    let version = semver::Version::parse(text).map_err(|error| ExecutionError::function_error("semver", error))?;
    Ok(Value::Opaque(Arc::new(Version(semver::Version { build: semver::BuildMetadata::EMPTY, ..version }))))
}

fn downcast<T: Opaque>(value: &Value) -> Outcome<&T> {
    let found = if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None };
    found.ok_or_else(|| ExecutionError::UnsupportedTargetType { target: value.clone() })
}

fn amount(value: &Value) -> Outcome<i128> {
    match value {
        Value::Int(whole) => Ok(i128::from(*whole) * NANO),
        _ => Ok(downcast::<Quantity>(value)?.0),
    }
}

fn whole(value: &Value) -> Outcome<i64> {
    let nanos = amount(value)?;
    let whole = i64::try_from(nanos / NANO).ok().filter(|_| nanos % NANO == 0);
    whole.ok_or_else(|| ExecutionError::function_error("asInteger", "the quantity is no integer"))
}

fn compare(left: &Value, right: &Value) -> Outcome<Ordering> {
    match downcast::<Version>(left) {
        Ok(left) => Ok(left.0.cmp(&downcast::<Version>(right)?.0)),
        Err(_) => Ok(downcast::<Quantity>(left)?.0.cmp(&downcast::<Quantity>(right)?.0)),
    }
}

fn add_functions(context: &mut Context<'static, 'static>) -> Result<(), DeclarationError> {
    context.add_function("quantity", |text: Arc<String>| quantity(&text))?;
    context.add_function("isQuantity", |text: Arc<String>| quantity(&text).is_ok())?;
    context.add_function("semver", |text: Arc<String>| version(&text))?;
    context.add_function("isSemver", |text: Arc<String>| version(&text).is_ok())?;
    context
        .add_function("compareTo", |This(this): This<Value>, other: Value| compare(&this, &other).map(|o| o as i64))?;
    for (name, wanted) in [("isLessThan", Ordering::Less), ("isGreaterThan", Ordering::Greater)] {
        context.add_function(name, move |This(this): This<Value>, other: Value| {
            compare(&this, &other).map(|o| o == wanted)
        })?;
    }
    for (name, sign) in [("add", 1), ("sub", -1)] {
        context.add_function(name, move |This(this): This<Value>, other: Value| -> Outcome<Value> {
            let sum = amount(&this)?.saturating_add(amount(&other)?.saturating_mul(sign));
            Ok(Value::Opaque(Arc::new(Quantity(sum))))
        })?;
    }
    context.add_function("sign", |This(this): This<Value>| amount(&this).map(|nanos| nanos.signum() as i64))?;
    context.add_function("asInteger", |This(this): This<Value>| whole(&this))?;
    context.add_function("isInteger", |This(this): This<Value>| whole(&this).is_ok())?;
    context
        .add_function("asApproximateFloat", |This(this): This<Value>| amount(&this).map(|nanos| nanos as f64 / 1e9))?;
    for (part, name) in ["major", "minor", "patch"].into_iter().enumerate() {
        context.add_function(name, move |This(this): This<Value>| {
            downcast::<Version>(&this).map(|Version(found)| [found.major, found.minor, found.patch][part] as i64)
        })?;
    }
    Ok(())
}
