//! The built-in functions of DMN 1.5 and of Camunda 8. Each file has a table of its functions and their parameters.

mod call;
mod context;
mod conversion;
mod dialect;
mod list;
mod logic;
mod numeric;
mod pattern;
mod range;
mod temporal;
mod text;

use super::{Text, Value};
pub(super) use call::Call;

pub(super) struct Builtin {
    pub name: &'static str,
    /// Parameters, with `?` after an optional one and `...` after one that repeats. `|` separates alternatives.
    /// Two entries of a table may share a name: the first whose parameters fit is called.
    signatures: &'static str,
    /// None is a null result.
    run: fn(&mut Call) -> Option<Value>,
}

const fn builtin(name: &'static str, signatures: &'static str, run: fn(&mut Call) -> Option<Value>) -> Builtin {
    Builtin { name, signatures, run }
}

fn all() -> impl Iterator<Item = &'static Builtin> {
    [
        context::FUNCTIONS,
        conversion::FUNCTIONS,
        list::FUNCTIONS,
        logic::FUNCTIONS,
        numeric::FUNCTIONS,
        pattern::FUNCTIONS,
        range::FUNCTIONS,
        temporal::FUNCTIONS,
        text::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

pub(super) fn find(name: &str) -> Option<&'static Builtin> {
    all().find(|builtin| builtin.name == name)
}

/// The name of every built-in function.
pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|builtin| builtin.name)
}

impl Builtin {
    pub(super) fn is_pure(&self) -> bool {
        !matches!(self.name, "now" | "today" | "random number" | "uuid")
    }

    pub(super) fn gives_a_list(&self) -> bool {
        let names = "append,concatenate,distinct values,duplicate values,extract,flatten,get entries,index of,\
                     insert before,list replace,mode,partition,remove,reverse,sort,split,sublist,union";
        names.split(',').any(|name| name == self.name)
    }

    fn forms(&self) -> impl Iterator<Item = (&'static Self, &'static str)> {
        let namesakes = all().filter(|other| other.name == self.name);
        namesakes.flat_map(|builtin| builtin.signatures.split(" | ").map(move |signature| (builtin, signature)))
    }

    pub(super) fn usage(&self) -> String {
        let forms: Vec<String> = self.forms().map(|(_, signature)| format!("`{}({signature})`", self.name)).collect();
        forms.join(" or ")
    }

    /// The function of this name that the arguments fit, and the arguments in the order of its parameters.
    pub(super) fn bind<T>(
        &self,
        names: &[Text],
        arguments: Vec<T>,
        null: impl Fn() -> T,
    ) -> Option<(&'static Self, Vec<T>)> {
        let (builtin, order) =
            self.forms().find_map(|(builtin, signature)| Some((builtin, order(signature, names, arguments.len())?)))?;
        let mut arguments: Vec<Option<T>> = arguments.into_iter().map(Some).collect();
        Some((
            builtin,
            order.into_iter().map(|at| at.and_then(|at| arguments[at].take()).unwrap_or_else(&null)).collect(),
        ))
    }
}

/// For each parameter up to the last that is given, the place of its argument.
fn order(signature: &str, names: &[Text], count: usize) -> Option<Vec<Option<usize>>> {
    let parameters: Vec<&str> = signature.split_terminator(", ").collect();
    let place = |(at, parameter): (usize, &&str)| match names {
        [] => (at < count).then_some(at),
        _ => names.iter().position(|name| name == parameter.trim_end_matches(['?', '.'])),
    };
    let mut order: Vec<Option<usize>> = parameters.iter().enumerate().map(place).collect();
    let complete = order.iter().zip(&parameters).all(|(place, parameter)| place.is_some() || parameter.ends_with('?'));
    if names.is_empty() && signature.ends_with("...") {
        order.extend((parameters.len()..count).map(Some));
    }
    while order.pop_if(|place| place.is_none()).is_some() {}
    (complete && order.iter().flatten().count() == count).then_some(order)
}
