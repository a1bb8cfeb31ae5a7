//! Locale selection and message lookup. The messages are the Fluent files in `locales/`.

mod errors;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use fluent_bundle::{FluentArgs, FluentResource, FluentValue, concurrent::FluentBundle};
use unic_langid::LanguageIdentifier;

pub use self::errors::TextOrigin;

type Bundle = FluentBundle<FluentResource>;

/// The values of a message's variables, by name.
pub type MessageArgs<'a> = [(&'a str, FluentValue<'a>)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locale {
    English,
    Chinese,
}

impl Locale {
    /// Selects the locale for a language cookie or an `Accept-Language` value.
    pub fn from_language(language: &str) -> Self {
        if language.starts_with("zh") { Self::Chinese } else { Self::English }
    }

    /// Returns the BCP 47 language tag.
    pub fn as_tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-CN",
        }
    }

    /// Returns the locale that the language button switches to.
    pub fn to_alternate(self) -> Self {
        match self {
            Self::English => Self::Chinese,
            Self::Chinese => Self::English,
        }
    }

    /// Formats a message as unescaped text. Logs an error and returns `message_id` if it is undefined.
    pub fn format_message(self, message_id: &str, args: &MessageArgs) -> String {
        let bundle = self.get_bundle();
        let Some(pattern) = bundle.get_message(message_id).and_then(|message| message.value())
        else {
            tracing::error!(message_id, locale = self.as_tag(), "message is not defined");
            return message_id.to_owned();
        };
        let args: FluentArgs = args.iter().cloned().collect();
        let mut errors = Vec::new();
        let text = bundle.format_pattern(pattern, Some(&args), &mut errors).into_owned();
        if !errors.is_empty() {
            tracing::error!(
                message_id,
                locale = self.as_tag(),
                ?errors,
                "failed to format message"
            );
        }
        text
    }

    fn get_source(self) -> &'static str {
        match self {
            Self::English => include_str!("../../locales/en.ftl"),
            Self::Chinese => include_str!("../../locales/zh-CN.ftl"),
        }
    }

    fn get_error_source(self) -> &'static str {
        match self {
            Self::English => errors::PATTERN_SOURCE,
            Self::Chinese => include_str!("../../locales/errors.zh-CN.ftl"),
        }
    }

    fn get_bundle(self) -> &'static Bundle {
        static ENGLISH: LazyLock<Bundle> = LazyLock::new(|| Locale::English.load_bundle());
        static CHINESE: LazyLock<Bundle> = LazyLock::new(|| Locale::Chinese.load_bundle());
        match self {
            Self::English => &ENGLISH,
            Self::Chinese => &CHINESE,
        }
    }

    fn load_bundle(self) -> Bundle {
        let resource =
            FluentResource::try_new([self.get_source(), self.get_error_source()].concat())
                .unwrap_or_else(|(valid_entries, errors)| {
                    tracing::error!(locale = self.as_tag(), ?errors, "failed to parse locale file");
                    valid_entries
                });
        let language: LanguageIdentifier = self.as_tag().parse().unwrap_or_default();
        let mut bundle = Bundle::new_concurrent(vec![language]);
        // Both locales are left-to-right, and isolation marks would be copied with keys and names.
        bundle.set_use_isolating(false);
        bundle.add_resource_overriding(resource);
        bundle
    }
}
