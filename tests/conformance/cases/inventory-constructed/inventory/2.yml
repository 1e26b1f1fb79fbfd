plugin: ansible.builtin.constructed
compose:
  double: size * 2
  missing: nope
groups:
  big: double > 4
  first: inventory_hostname.endswith('1')
keyed_groups:
  - {key: os, prefix: os, default_value: none}
  - {key: labels, prefix: label, separator: __, parent_group: labelled}
  - {key: zones}
  - {key: size | string, prefix: "", separator: ""}
