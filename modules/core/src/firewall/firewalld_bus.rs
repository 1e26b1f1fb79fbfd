//! Quick questions to firewalld through `busctl`, where each `firewall-cmd` would start Python.
//!
//! Whatever goes wrong gives `None`. The caller then asks `firewall-cmd`, which has words for it.

use hostwright_host::Context;
use hostwright_host::step::Step;

const NAME: &str = "org.fedoraproject.FirewallD1";
const ROOT: &str = "/org/fedoraproject/FirewallD1";

/// A method that takes only text, and answers with one value.
fn call(object: &str, interface: &str, method: &str, args: &[&str], context: &Context) -> Option<String> {
    let step = Step::new("busctl --auto-start=no -- call").args([NAME, object, &format!("{NAME}{interface}"), method]);
    let said = step.arg("s".repeat(args.len())).args(args).check(context).ok()?;
    Some(said.trim().split_once(' ')?.1.trim_matches('"').into())
}

/// An answer also shows that firewalld runs.
pub(crate) fn default_zone(context: &Context) -> Option<String> {
    call(ROOT, "", "getDefaultZone", &[], context)
}

/// `queryRichRule` for `rich-rule`.
pub(crate) fn query_method(kind: &str) -> String {
    let words = kind.split('-').filter_map(|word| word.split_at_checked(1));
    format!("query{}", words.map(|(first, rest)| first.to_uppercase() + rest).collect::<String>())
}

pub(crate) fn query(zone: &str, permanent: bool, method: &str, args: &[&str], context: &Context) -> Option<bool> {
    ask_zone(zone, permanent, method, args, context)?.parse().ok()
}

/// As `--list-ports` prints them.
pub(crate) fn ports(zone: &str, permanent: bool, context: &Context) -> Option<String> {
    let answer = ask_zone(zone, permanent, "getPorts", &[], context)?;
    // Each list begins with its length, and only the texts have quotes.
    let texts = Vec::from_iter(answer.split('"').skip(1).step_by(2));
    Some(Vec::from_iter(texts.chunks(2).map(|pair| pair.join("/"))).join(" "))
}

/// `method` is `getZoneOfSource` or `getZoneOfInterface`. The answer is empty for one that is in no zone.
pub(crate) fn zone_of(permanent: bool, method: &str, value: &str, context: &Context) -> Option<String> {
    match permanent {
        true => call(&format!("{ROOT}/config"), ".config", method, &[value], context),
        false => call(ROOT, ".zone", method, &[value], context),
    }
}

fn ask_zone(zone: &str, permanent: bool, method: &str, args: &[&str], context: &Context) -> Option<String> {
    if permanent {
        let object = call(&format!("{ROOT}/config"), ".config", "getZoneByName", &[zone], context)?;
        return call(&object, ".config.zone", method, args, context);
    }
    call(ROOT, ".zone", method, &[&[zone], args].concat(), context)
}
