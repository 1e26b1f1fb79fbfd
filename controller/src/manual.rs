//! Keeps the lists in `docs/compatibility.md` equal to the tables that the program runs on.

use crate::catalog;
use crate::config::{Kind, SETTINGS};
use crate::playbook::all_keywords;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/compatibility.md");

fn words<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names: Vec<String> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    names.sort();
    names.dedup();
    textwrap::fill(&names.join(", "), textwrap::Options::new(120).word_splitter(textwrap::WordSplitter::NoHyphenation))
}

fn lists() -> Vec<(&'static str, String)> {
    let modules = catalog::modules();
    let refused = modules.iter().flat_map(|module| {
        let args = module.args().iter().filter(|arg| !arg.spec.refused.is_empty());
        args.map(|arg| format!("| `{}` | `{}` | {} |\n", module.short_name(), arg.name, arg.spec.refused))
    });
    let keywords = |place| words(all_keywords().filter(|(_, places)| places.contains(place)).map(|(name, _)| name));
    let places = [("Play", 'P'), ("Role", 'R'), ("Block", 'B'), ("Task", 'T'), ("Dynamic include", 'I')];
    let settings = |fixed: bool| {
        let specs = SETTINGS.iter().map(|(_, spec)| spec).filter(|spec| matches!(spec.kind, Kind::Fixed(_)) == fixed);
        words(
            specs
                .filter_map(|spec| spec.keys.last().or(spec.variables.first()))
                .map(|key| key.trim_start_matches("defaults.")),
        )
    };
    vec![
        (
            "modules",
            words(
                modules.iter().flat_map(|module| &module.spec.names).map(|name| catalog::without_builtin_prefix(name)),
            ),
        ),
        (
            "refused arguments",
            format!("| Module | Argument | Why |\n|---|---|---|\n{}", refused.collect::<String>().trim_end()),
        ),
        ("keywords", places.map(|(title, place)| format!("{title}:\n{}", keywords(place))).join("\n\n")),
        ("filters", words(hostwright_lang::filter_names())),
        ("tests", words(hostwright_lang::test_names())),
        ("lookups", words(hostwright_lang::lookup_names())),
        ("honoured settings", settings(false)),
        ("refused settings", settings(true)),
    ]
}

#[test]
fn the_compatibility_page_is_true() {
    let written = std::fs::read_to_string(PAGE).unwrap();
    let mut wanted = written.clone();
    for (name, list) in lists() {
        let start = format!("<!-- list: {name} -->\n");
        let (before, rest) = wanted.split_once(&start).unwrap_or_else(|| panic!("the page lacks {start}"));
        wanted = format!("{before}{start}{list}\n<!-- end -->{}", rest.split_once("<!-- end -->").unwrap().1);
    }
    if std::env::var_os("UPDATE").is_some() {
        return std::fs::write(PAGE, wanted).unwrap();
    }
    let difference = similar::TextDiff::from_lines(&written, &wanted).unified_diff().to_string();
    assert!(written == wanted, "rewrite the page's lists with `UPDATE=1 cargo test`:\n{difference}");
}
