# Prometheus alert rules for the metrics in docs/healing-rules.md.
groups:
  - name: hostwright
    rules:
      - alert: HostwrightCheckOverdue
        expr: time() - hostwright_last_check_timestamp_seconds > 3 * hostwright_check_interval_seconds + 60
        for: 30m   # a run keeps the healer waiting for as long as it lasts
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not being checked: see `systemctl status hostwright-agent`"
      - alert: HostwrightDrift
        expr: hostwright_open_drift > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not as pinned: see `hostwright status`"
      - alert: HostwrightRepairFailing
        expr: increase(hostwright_failures_total[1h]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Repairs fail on {{ $labels.instance }}: see `hostwright heal log`"
      - alert: HostwrightSecondOwner
        expr: hostwright_second_owners > 0
        labels: {severity: warning}
        annotations:
          summary: "Something keeps undoing a repair on {{ $labels.instance }}"
      - alert: HostwrightBaselineDamaged
        expr: hostwright_damaged_baselines > 0
        labels: {severity: critical}
        annotations:
          summary: "A baseline on {{ $labels.instance }} cannot be read: pin it again"
      - alert: HostwrightSuspended
        expr: hostwright_suspended_claims > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "A run changed {{ $labels.instance }} and was not pinned, or a repair there was taken back"
      - alert: HostwrightCertificateExpiring
        expr: hostwright_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The agent's certificate on {{ $labels.instance }} expires soon: run `hostwright enroll`"
