//! Services, kernel settings, and the host's name, time and language.

mod cron;
mod getent;
mod hostname;
mod locale_gen;
mod ping;
mod service_facts;
mod sysctl;
mod systemd;
mod timezone;
mod unit_state;
mod wait_for;

fn runs_systemd() -> bool {
    std::path::Path::new("/run/systemd/system").exists()
}
