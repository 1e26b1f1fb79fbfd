//! Keeps `docs/reference` and the lists in `docs/compatibility.md` equal to what the program runs on.

use hostwright_catalog as catalog;
use hostwright_catalog::keywords::all_keywords;
use hostwright_common::config::{Kind, SETTINGS};
use hostwright_lang::PluginKind;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");
const GENERATED: &str = "<!-- Written by `UPDATE=1 cargo test --workspace`. -->";

fn assert_page(name: &str, wanted: &str) {
    let path = format!("{DOCS}/{name}");
    if std::env::var_os("UPDATE").is_some() {
        return std::fs::write(path, wanted).unwrap();
    }
    let written = std::fs::read_to_string(path).unwrap();
    let difference = similar::TextDiff::from_lines(&*written, wanted).unified_diff().to_string();
    assert!(written == wanted, "rewrite {name} with `UPDATE=1 cargo test`:\n{difference}");
}

/// A list of links, and under it each title's text as the program prints it.
fn reference(introduction: &str, sections: &[(String, String)]) -> String {
    let link = |(title, _): &(String, String)| format!("[{title}](#{})\n", title.replace(' ', "-").replace('.', ""));
    let section = |(title, text): &(String, String)| {
        let lines: String = text.lines().map(|line| format!("{}\n", line.trim_end())).collect();
        format!("\n## {title}\n\n```text\n{lines}```\n")
    };
    let links: Vec<String> = sections.iter().map(link).collect();
    format!("{GENERATED}\n{introduction}\n\n{}{}", links.join("· "), sections.iter().map(section).collect::<String>())
}

fn help_of(command: &mut clap::Command, sections: &mut Vec<(String, String)>) {
    let title = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
    sections.push((title, command.render_long_help().to_string()));
    let shown = command.get_subcommands_mut().filter(|verb| !verb.is_hide_set() && verb.get_name() != "help");
    shown.for_each(|verb| help_of(verb, sections));
}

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
    let plugins = crate::plugins::for_listing();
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
        ("filters", words(plugins.names(PluginKind::Filter))),
        ("tests", words(plugins.names(PluginKind::Test))),
        ("lookups", words(plugins.names(PluginKind::Lookup))),
        ("honoured settings", settings(false)),
        ("refused settings", settings(true)),
    ]
}

#[test]
fn the_compatibility_page_is_true() {
    let mut wanted = std::fs::read_to_string(format!("{DOCS}/compatibility.md")).unwrap();
    for (name, list) in lists() {
        let start = format!("<!-- list: {name} -->\n");
        let (before, rest) = wanted.split_once(&start).unwrap_or_else(|| panic!("the page lacks {start}"));
        wanted = format!("{before}{start}{list}\n<!-- end -->{}", rest.split_once("<!-- end -->").unwrap().1);
    }
    assert_page("compatibility.md", &wanted);
}

#[test]
fn the_command_reference_is_true() {
    let mut sections = Vec::new();
    for program in [crate::cli::command_line(), hostwright_agent::command_line()] {
        let mut program = program.term_width(110);
        program.build();
        help_of(&mut program, &mut sections);
    }
    let introduction =
        "# Command reference\n\nWhat `--help` prints. [Commands](../commands.md) says how they are used.";
    assert_page("reference/commands.md", &reference(introduction, &sections));
}

#[test]
fn the_module_reference_is_true() {
    let page = |module: &catalog::Module| (module.offered_name().to_owned(), catalog::reference::page(module));
    let modules = catalog::documented_modules();
    let sections: Vec<_> = modules.iter().map(page).collect();
    let introduction = "# Module reference\n\nWhat `hostwright doc MODULE` prints. \
        [Compatibility](../compatibility.md) has the differences from Ansible.";
    assert_page("reference/modules.md", &reference(introduction, &sections));
}
