//! What a built-in function works with: its arguments by type, the budget, and a way to say why it gives null.

use super::Builtin;
use crate::feel::{Context, Date, Function, Number, Text, Value, eval::Machine};

pub(in crate::feel) struct Call<'a, 'm> {
    pub(super) machine: &'a mut Machine<'m>,
    pub(super) arguments: &'a [Value],
    name: &'static str,
}

impl<'a, 'm> Call<'a, 'm> {
    #[inline]
    pub(in crate::feel) fn run(
        machine: &'a mut Machine<'m>,
        builtin: &'static Builtin,
        arguments: &'a [Value],
    ) -> Value {
        let mut call = Self { machine, arguments, name: builtin.name };
        (builtin.run)(&mut call).unwrap_or_else(|| {
            call.machine.null(|| {
                let shown: Vec<String> = arguments.iter().take(5).map(Value::describe).collect();
                format!("`{}` has no result for {}", builtin.name, shown.join(", "))
            })
        })
    }

    #[cold]
    pub(super) fn fail<T>(&mut self, reason: impl FnOnce() -> String) -> Option<T> {
        let name = self.name;
        self.machine.null(|| format!("`{name}` {}", reason()));
        None
    }

    #[cold]
    pub(super) fn needs<T>(&mut self, expected: &str, found: &Value) -> Option<T> {
        self.fail(|| format!("needs {expected}, not {}", found.describe()))
    }

    /// The argument as it is, or null if it was left out.
    #[inline]
    pub(super) fn any(&self, at: usize) -> &'a Value {
        self.arguments.get(at).unwrap_or(&Value::Null)
    }

    /// The argument, where a list of one item stands for that item.
    #[inline]
    pub(super) fn single(&mut self, at: usize) -> &'a Value {
        match self.any(at) {
            Value::List(list) if list.len() == 1 => self.machine.items(list).map_or(&Value::Null, |items| &items[0]),
            value => value,
        }
    }

    /// Reads an argument that may be left out.
    pub(super) fn optional<T>(&mut self, at: usize, read: fn(&mut Self, usize) -> Option<T>) -> Option<Option<T>> {
        if at < self.arguments.len() { read(self, at).map(Some) } else { Some(None) }
    }

    /// Reads an argument that may be left out or null.
    pub(super) fn nullable<T>(&mut self, at: usize, read: fn(&mut Self, usize) -> Option<T>) -> Option<Option<T>> {
        if self.any(at).is_null() { Some(None) } else { read(self, at).map(Some) }
    }

    #[inline]
    pub(super) fn text(&mut self, at: usize) -> Option<&'a str> {
        let value = self.single(at);
        self.as_text(value)
    }

    #[inline]
    pub(super) fn as_text(&mut self, value: &'a Value) -> Option<&'a str> {
        let text = value.as_str().or_else(|| self.needs("text", value))?;
        self.machine.spend_on_text(text)?;
        Some(text)
    }

    pub(super) fn number(&mut self, at: usize) -> Option<&'a Number> {
        let value = self.single(at);
        value.as_number().or_else(|| self.needs("a number", value))
    }

    /// The whole part of a number. One too large for any position or count becomes the largest that fits.
    pub(super) fn integer(&mut self, at: usize) -> Option<i64> {
        let number = self.number(at)?;
        let extreme = if number.is_negative() { -i64::MAX } else { i64::MAX };
        Some(number.truncated().and_then(|whole| whole.try_into().ok()).unwrap_or(extreme))
    }

    pub(super) fn count(&mut self, at: usize) -> Option<usize> {
        usize::try_from(self.integer(at)?).ok().or_else(|| self.needs("a count that is not negative", self.any(at)))
    }

    /// The index for a position among `length` things.
    pub(super) fn index(&mut self, at: usize, length: usize) -> Option<usize> {
        let position = self.integer(at)?;
        crate::feel::eval::index(position, length)
            .or_else(|| self.fail(|| format!("finds no position {position} among {length}")))
    }

    /// A list, where any other value but null stands for a list of that item.
    pub(super) fn list(&mut self, at: usize) -> Option<&'a [Value]> {
        match self.any(at) {
            Value::Null => self.needs("a list", &Value::Null),
            Value::List(list) => self.machine.items(list),
            single => Some(std::slice::from_ref(single)),
        }
    }

    /// One list, or its items as separate arguments.
    pub(super) fn items(&mut self) -> Option<&'a [Value]> {
        if self.arguments.len() == 1 { self.list(0) } else { Some(self.arguments) }
    }

    /// Shows the same items to `visit` one at a time, until that gives None.
    #[inline(always)]
    pub(super) fn each_item(&mut self, mut visit: impl FnMut(&mut Self, &Value) -> Option<()>) -> Option<()> {
        match self.arguments {
            [Value::List(list)] => {
                self.machine.spend_on_items(list)?;
                list.try_each(
                    #[inline(always)]
                    |item| visit(self, item),
                )
            }
            _ => self.items()?.iter().try_for_each(|item| visit(self, item)),
        }
    }

    pub(super) fn context<'v>(&mut self, value: &'v Value) -> Option<&'v Context> {
        if let Value::Context(context) = value { Some(context) } else { self.needs("a context", value) }
    }

    pub(super) fn entries(&mut self, context: &Value) -> Option<Vec<(Text, Value)>> {
        let entries = self.context(context)?.entries();
        for (name, value) in &entries {
            self.machine.spend(2 + name.len() as u64 / 16)?;
            self.machine.budget.decode(value);
        }
        Some(entries)
    }

    pub(super) fn function(&mut self, at: usize) -> Option<&'a Function> {
        match self.single(at) {
            Value::Function(function) if function.takes(2) => Some(function),
            other => self.needs("a function of two parameters", other),
        }
    }

    /// Asks a function of two parameters for true or false.
    pub(super) fn ask(&mut self, function: &Function, a: &Value, b: &Value) -> Option<bool> {
        let answer = self.machine.invoke(function, vec![a.clone(), b.clone()], &[]);
        answer.as_bool().or_else(|| self.needs("true or false from its function", &answer))
    }

    /// A date, or the date of a date and time.
    pub(super) fn date(&mut self, at: usize) -> Option<Date> {
        match self.single(at) {
            Value::Date(date) => Some(*date),
            Value::DateTime(moment) => Some(moment.date),
            other => self.needs("a date", other),
        }
    }

    pub(super) fn new_text(&mut self, text: &str) -> Option<Value> {
        self.machine.allocate(text.len()).map(|()| Value::text(text))
    }

    pub(super) fn new_list(&mut self, items: impl IntoIterator<Item = Value>) -> Option<Value> {
        Some(self.machine.built(Value::list(items.into_iter().collect())))
    }

    pub(super) fn new_context(&mut self, entries: impl IntoIterator<Item = (Text, Value)>) -> Option<Value> {
        Some(self.machine.built(Value::context(entries)))
    }

    /// The next number of the SplitMix64 sequence that begins at the caller's seed.
    pub(super) fn random(&mut self) -> u64 {
        let seed = &mut self.machine.env.seed;
        *seed = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (*seed ^ (*seed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}
