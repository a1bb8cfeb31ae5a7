//! The modules that a client may access.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{Error, Result, model::limits};

/// The JSON and text form of [`ModuleScope::All`].
const WILDCARD: &str = "*";
/// The maximum number of modules in the scope of an account.
const MAX_MODULES: usize = 256;

/// All modules, or some. Serializes as `"*"` or as an array of module codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleScope {
    /// Every module, including those that are added later.
    All,
    /// The modules with these codes. An empty set matches nothing.
    Only(BTreeSet<String>),
}

impl ModuleScope {
    /// Creates the scope of the modules with these `codes`.
    pub fn only(codes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Only(codes.into_iter().map(Into::into).collect())
    }

    /// Whether the scope is [`ModuleScope::All`].
    pub fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }

    /// Whether the scope has the module with the code `module`.
    pub fn contains(&self, module: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(codes) => codes.contains(module),
        }
    }

    /// Whether the scope has every module of `other`.
    pub fn is_superset(&self, other: &Self) -> bool {
        self.intersect(other) == *other
    }

    /// Returns the modules that are in both scopes.
    #[must_use]
    pub fn intersect(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::All, scope) | (scope, Self::All) => scope.clone(),
            (Self::Only(left), Self::Only(right)) => Self::Only(left & right),
        }
    }

    /// Returns an error unless the scope is valid for an account.
    pub(crate) fn validate(&self) -> Result<()> {
        let Self::Only(codes) = self else { return Ok(()) };
        if codes.is_empty() {
            return Err(Error::Invalid(
                "`modules` is empty; select at least one module, or all modules".into(),
            ));
        }
        limits::check_size("`modules`", codes.len(), MAX_MODULES, "modules")?;
        for code in codes {
            limits::check_key("a code in `modules`", code)?;
            if code == "*" || code.contains(|c: char| matches!(c, ',' | '/') || c.is_whitespace()) {
                return Err(Error::Invalid(format!(
                    "{code:?} is not a module code; specify each module separately, or omit the \
                     restriction to grant all modules"
                )));
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for ModuleScope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::All => f.write_str(WILDCARD),
            Self::Only(codes) => f.write_str(&Vec::from_iter(codes.iter().cloned()).join(", ")),
        }
    }
}

impl Serialize for ModuleScope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::All => serializer.serialize_str(WILDCARD),
            Self::Only(codes) => codes.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for ModuleScope {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        if value == WILDCARD {
            return Ok(Self::All);
        }
        serde_json::from_value(value).map(Self::Only).map_err(|_| {
            D::Error::custom(r#"expected "*" for all modules, or an array of module codes"#)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ModuleScope;

    #[test]
    fn intersection_never_widens_a_scope() {
        let shop = ModuleScope::only(["shop"]);
        let both = ModuleScope::only(["shop", "vault"]);
        assert_eq!(shop.intersect(&ModuleScope::All), shop);
        assert_eq!(both.intersect(&shop), shop);
        assert!(!shop.intersect(&ModuleScope::only(["vault"])).contains("shop"));
        assert!(both.is_superset(&shop) && ModuleScope::All.is_superset(&both));
        assert!(!shop.is_superset(&both) && !both.is_superset(&ModuleScope::All));
    }

    #[test]
    fn only_the_wildcard_string_deserializes_as_all_modules() {
        let parse = |text| serde_json::from_str::<ModuleScope>(text).ok();
        assert_eq!(parse(r#""*""#), Some(ModuleScope::All));
        assert_eq!(parse(r#"["*"]"#), Some(ModuleScope::only(["*"])));
        assert_eq!([parse("null"), parse(r#""shop""#)], [None, None]);
    }
}
