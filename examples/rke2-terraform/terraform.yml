# The groups `server` and `agent` come from the resources' names, and the other variables from the outputs.
plugin: hostwright.terraform
project_path: terraform
# Leave this out to have `tofu state pull` fetch a remote state.
state_file: terraform.tfstate
