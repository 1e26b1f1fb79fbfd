plugin: racks
count: 2
compose: {next_slot: slot + 1}
keyed_groups: [{key: slot | string, prefix: slot}]
