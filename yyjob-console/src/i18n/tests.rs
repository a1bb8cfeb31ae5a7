//! Consistency checks between the locale files, the code and the templates.

use std::{collections::BTreeSet, fs, io, path::Path};

use fluent_syntax::{ast::Entry, parser};

use super::{
    Locale, TextOrigin,
    errors::{Pattern, parse_patterns},
};

/// Calls whose first argument is a message id.
const LOOKUP_CALLS: [&str; 4] =
    [".translate(", ".translate_count(", ".translate_with(", "Label::new("];

/// Returns the sorted message ids of `locale`, including duplicates.
fn list_message_ids(locale: Locale) -> Vec<&'static str> {
    let resource = parser::parse(locale.get_source())
        .unwrap_or_else(|(_, errors)| panic!("syntax errors in {locale:?}: {errors:?}"));
    let mut ids = Vec::new();
    for entry in resource.body {
        if let Entry::Message(message) = entry {
            ids.push(message.id.name);
        }
    }
    ids.sort_unstable();
    ids
}

/// Concatenates the files below `directory`, except this file.
fn read_sources(directory: &Path) -> io::Result<String> {
    let mut sources = String::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            sources += &read_sources(&path)?;
        } else if !path.ends_with("i18n/tests.rs") {
            sources += &fs::read_to_string(path)?;
        }
    }
    Ok(sources)
}

#[test]
fn locales_define_the_same_unique_ids() {
    let english_ids = list_message_ids(Locale::English);
    assert_eq!(english_ids, list_message_ids(Locale::Chinese));
    assert_eq!(english_ids.iter().collect::<BTreeSet<_>>().len(), english_ids.len());
}

#[test]
fn used_ids_are_defined_and_defined_ids_are_used() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sources = read_sources(&root.join("src"))? + &read_sources(&root.join("templates"))?;
    let defined_ids = BTreeSet::from_iter(list_message_ids(Locale::English));
    let used_ids: BTreeSet<_> = LOOKUP_CALLS
        .iter()
        .flat_map(|call| sources.split(call).skip(1))
        .filter_map(|arguments| arguments.trim_start().strip_prefix('"')?.split('"').next())
        .collect();
    assert_eq!(Vec::from_iter(used_ids.difference(&defined_ids)), Vec::<&&str>::new());

    // `format_units` passes its ids in a variable, so search all string literals.
    for id in defined_ids {
        assert!(sources.contains(&format!("{id:?}")), "message {id} is unused");
    }
    Ok(())
}

#[test]
fn arguments_are_inserted_verbatim_without_isolation_marks() {
    let args = [("key", "<b>{ $key }".into())];
    assert_eq!(
        Locale::English.format_message("reason-serial-key", &args),
        "Waiting for the lock on the serial key “<b>{ $key }”."
    );
    assert_eq!(
        Locale::Chinese.format_message("reason-serial-key", &args),
        "正在串行键“<b>{ $key }”上排队。"
    );
}

#[test]
fn english_job_count_is_pluralized() {
    for (count, expected) in [(0, "0 jobs"), (1, "1 job"), (2, "2 jobs")] {
        let args = [("count", count.into()), ("formatted", count.to_string().into())];
        assert_eq!(Locale::English.format_message("jobs-count", &args), expected);
    }
}

#[test]
fn each_error_pattern_has_a_translation_with_known_variables() {
    let english = parse_patterns(Locale::English.get_error_source());
    let chinese = parse_patterns(Locale::Chinese.get_error_source());
    let list_ids = |patterns: &[Pattern]| Vec::from_iter(patterns.iter().map(|pattern| pattern.id));
    assert_eq!(list_ids(&english), list_ids(&chinese));
    let page_ids = list_message_ids(Locale::English);
    for (pattern, translation) in english.iter().zip(&chinese) {
        assert!(!page_ids.contains(&pattern.id), "{} is defined twice", pattern.id);
        for (name, _) in &translation.variables {
            assert!(pattern.variables.iter().any(|(known, _)| known == name), "{}", pattern.id);
        }
    }
}

#[test]
fn nested_errors_are_translated_and_user_text_is_not() {
    let translate = |text, origin| Locale::Chinese.translate_text(text, origin);
    assert_eq!(
        translate("job 7 has already ended (state: closed)", TextOrigin::Error),
        "任务 7 已结束（状态：已关闭）"
    );
    assert_eq!(translate("job 7 was not found", TextOrigin::Error), "任务 7 不存在或已被删除");
    assert_eq!(translate("order 7 was not found", TextOrigin::History), "order 7 was not found");
    assert_eq!(translate("job failed badly", TextOrigin::Error), "job failed badly");
}

#[test]
fn access_errors_are_translated() {
    let cases = [
        (
            "`name` is too large: 65 characters exceeds the limit of 64",
            "名称超出上限：当前为 65 个字符，上限为 64",
        ),
        (
            "permission denied: job 7 has a descendant or an unfinished parent in a module that \
             you cannot access",
            "权限不足：任务 7 的后代任务或未结束的父任务位于你无权访问的模块中",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(Locale::Chinese.translate_text(text, TextOrigin::Error), expected);
    }
}
