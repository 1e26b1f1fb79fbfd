include:
  - local: /templates/hostwright.yml
    inputs:
      name: site
      playbook: site.yml
      directory: infra
      image: registry.example.com/hostwright:1
      extra_vars: '{"greeting": "it''s $HOME; `id` *"}'
      pin: site
  - component: gitlab.example.com/tools/hostwright/hostwright@1
    inputs: {name: sync, playbook: sync.yml, directory: infra, image: "registry.example.com/hostwright:1", limit: "h* "}

variables:
  ANSIBLE_PRIVATE_KEY_FILE: $SSH_PRIVATE_KEY

default:
  before_script:
    - export LOGIN=ops

own-tests:
  script: ["true"]
