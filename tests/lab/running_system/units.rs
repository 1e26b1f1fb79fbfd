//! `systemd` and `service`, against systemd.

use super::Ends::{Changed, ChangedOnce, Fails, Unchanged, Warns};
use super::check;
use crate::harness::Lab;

const FUNCTIONS: &str = r#"
UNITS=/usr/lib/systemd/system
IDLE='[Service]\nExecStart=/bin/sleep infinity\n'
AT_BOOT='[Install]\nWantedBy=multi-user.target\n'
unit() { printf "$2" >$UNITS/$1; }
is() { [ "$(systemctl is-$1 $2)" = $3 ]; }
"#;

#[test]
fn a_unit_is_judged_by_what_runs_and_what_will_start() {
    let indirect = r#"unit lazy.service "$IDLE[Install]\nAlso=lazy.socket lazy.timer\n"
        unit lazy.socket '[Socket]\nListenStream=/run/lazy\n[Install]\nWantedBy=sockets.target\n'
        unit lazy.timer '[Timer]\nOnCalendar=yearly\n[Install]\nWantedBy=timers.target\n'
        systemctl enable lazy.socket"#;
    let gone = r#"unit gone.service "$IDLE"; unit gone.timer '[Timer]\nOnCalendar=yearly\n'
        systemctl start gone.service gone.timer; rm $UNITS/gone.*; systemctl daemon-reload"#;
    let wanted = r#"unit fixed.service "$IDLE"; ln -s ../fixed.service $UNITS/multi-user.target.wants/
        systemctl daemon-reload"#;
    let looping = r#"unit loop.service '[Service]\nExecStart=/bin/sh -ec "test -e /run/go; sleep 999"\nRestart=always\nRestartSec=1h'
        systemctl start loop; until [ $(systemctl show -P SubState loop) = auto-restart ]; do sleep 0.1; done"#;
    let skipped = r#"NEVER='[Unit]\nConditionPathExists=/nowhere\n'; unit skipped.service "$NEVER$IDLE$AT_BOOT"
        unit once.service "$NEVER[Service]\nType=oneshot\nExecStart=/bin/true\n$AT_BOOT"; systemctl enable skipped once"#;
    let cases = [
        (indirect, "service: {name: lazy, enabled: true}", Changed, "is enabled lazy.timer enabled"),
        ("", "systemd: {name: lazy, enabled: false}", Changed, "is enabled lazy.socket disabled"),
        (gone, "service: {name: gone, state: stopped}", ChangedOnce, "not systemctl is-active gone"),
        (
            r#"unit brief.service "$IDLE$AT_BOOT"; systemctl enable --runtime brief"#,
            "systemd: {name: brief, enabled: false}",
            Changed,
            "is enabled brief disabled",
        ),
        (
            "systemctl enable brief; systemctl enable --runtime brief",
            "systemd: {name: brief, enabled: false}",
            Changed,
            "is enabled brief disabled",
        ),
        (
            "systemctl mask --runtime brief",
            "systemd: {name: brief, masked: false, state: started}",
            Changed,
            "is active brief active",
        ),
        (
            "",
            "systemd: {name: brief, masked: true, enabled: true}",
            Fails("both masked and"),
            "is enabled brief disabled",
        ),
        (
            r#"unit real.service "$IDLE$AT_BOOT"; ln -s real.service $UNITS/other.service; systemctl daemon-reload"#,
            "systemd: {name: other, enabled: true}",
            Changed,
            "is enabled real enabled",
        ),
        (wanted, "systemd: {name: fixed, enabled: false}", Fails("multi-user.target starts it"), ""),
        ("", "systemd: {name: fixed, enabled: true}", Unchanged, ""),
        (looping, "systemd: {name: loop, state: started}", Fails("auto-restart"), ""),
        ("touch /run/go", "systemd: {name: loop, state: started}", Changed, "is active loop active"),
        (
            r"unit dies.service '[Service]\nExecStart=/bin/false\n'",
            "service: {name: dies, state: started}",
            Fails("dies is failed"),
            "",
        ),
        (skipped, "systemd: {name: skipped, state: started}", Fails("a condition does not hold"), ""),
        ("", "systemd: {name: once, state: started}", Warns("a condition does not hold"), ""),
    ];
    check(&Lab::up(1), FUNCTIONS, &cases);
}
