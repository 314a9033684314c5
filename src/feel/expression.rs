//! The interface of compiled expressions. Only constants are evaluated so far.
use super::{Env, LimitError, Scope, Text, Value, value::Size};
pub type Path = Vec<Text>;
#[derive(Clone, Debug)]
pub struct Function;
impl Function {
    pub(crate) fn is(&self, _: &Self) -> bool {
        true
    }
    pub(crate) fn size(&self) -> Size {
        Size::default()
    }
}
impl std::fmt::Display for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("function")
    }
}
#[derive(Default)]
pub struct Options<'a> {
    pub known_names: &'a [Text],
    pub tag_mode: bool,
}
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    pub span: std::ops::Range<usize>,
    pub help: Option<String>,
}
#[derive(Clone, Debug)]
pub struct Expression(String, Value);
impl Expression {
    pub fn compile(source: &str, _: &Options) -> Result<Self, SyntaxError> {
        Err(SyntaxError { message: "the parser is not there yet".into(), span: 0..source.len(), help: None })
    }
    pub fn constant(value: Value) -> Self {
        Self(value.to_string(), value)
    }
    pub fn source(&self) -> &str {
        &self.0
    }
    pub fn as_constant(&self) -> Option<&Value> {
        Some(&self.1)
    }
    pub fn evaluate(&self, _: &dyn Scope, _: Env) -> Result<Value, LimitError> {
        Ok(self.1.clone())
    }
    pub fn explain(&self, _: &dyn Scope, _: Env) -> (Value, Option<String>) {
        (self.1.clone(), None)
    }
    pub fn reads(&self) -> &[Path] {
        &[]
    }
    pub fn is_pure(&self) -> bool {
        true
    }
    pub fn conjuncts(&self) -> Vec<Expression> {
        vec![self.clone()]
    }
    pub fn as_equality(&self) -> Option<(Expression, Expression)> {
        None
    }
}
