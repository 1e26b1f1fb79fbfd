//! Keeps the credentials of a kubeconfig that an action returns out of the output.

use hostwright_screen::Screen;

/// Hiding all of it would also hide each of its ordinary lines, wherever they are printed.
pub(crate) fn hide_kubeconfig(text: &str, screen: &Screen) {
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    let secrets = fields.filter(|(name, _)| name.ends_with("-data") || ["token", "password"].contains(&name.trim()));
    secrets.for_each(|(_, secret)| screen.hide(secret.trim()));
}
