# Divides the hosts of one playbook's jobs between parallel jobs. Include it after hostwright.yml, with the same name.
spec:
  inputs:
    name:
      description: The name that hostwright.yml was given.
    count:
      description: How many jobs share the hosts.
      type: number
    resource_group:
      description: Each shard has a group of its own, with its number after this.
      default: production
---
"$[[ inputs.name ]]:preview":
  parallel: $[[ inputs.count ]]

"$[[ inputs.name ]]:plan":
  parallel: $[[ inputs.count ]]

"$[[ inputs.name ]]:apply":
  parallel: $[[ inputs.count ]]
  resource_group: $[[ inputs.resource_group ]]-$CI_NODE_INDEX

"$[[ inputs.name ]]:undo":
  parallel: $[[ inputs.count ]]
  resource_group: $[[ inputs.resource_group ]]-$CI_NODE_INDEX

"$[[ inputs.name ]]:drift":
  parallel: $[[ inputs.count ]]
  resource_group: $[[ inputs.resource_group ]]-$CI_NODE_INDEX
