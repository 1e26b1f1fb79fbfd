# Five jobs for each playbook: validate, preview, apply, undo and drift. README.md lists the variables to set.
stages: [validate, setup]

workflow:
  rules:
    # A branch that has a merge request gets that pipeline alone.
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: never
    - when: always

variables:
  ANSIBLE_PRIVATE_KEY_FILE: $SSH_PRIVATE_KEY

include:
  - component: &hostwright $CI_SERVER_FQDN/tools/hostwright/hostwright@main
    inputs:
      <<: &usual {image: "registry.example.com/tools/hostwright:0.1.0", check_stage: validate, apply_stage: setup}
      name: 01-manager
      pin: 01-manager
      playbook: playbooks/01-manager.yml
  - component: *hostwright
    inputs: {<<: *usual, name: 02-control-plane, pin: 02-control-plane, playbook: playbooks/02-control-plane.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 03-workers, pin: 03-workers, playbook: playbooks/03-workers.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 04-longhorn, pin: 04-longhorn, playbook: playbooks/04-longhorn.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 05-traefik, pin: 05-traefik, playbook: playbooks/05-traefik.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 06-minio, pin: 06-minio, playbook: playbooks/06-minio.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 07-flux, pin: 07-flux, playbook: playbooks/07-flux.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 08-gitlab-agent, pin: 08-gitlab-agent, playbook: playbooks/08-gitlab-agent.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 09-logging, pin: 09-logging, playbook: playbooks/09-logging.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 10-sealed-secrets, pin: 10-sealed-secrets, playbook: playbooks/10-sealed-secrets.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: 11-gpu, pin: 11-gpu, playbook: playbooks/11-gpu.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: model-storage, pin: model-storage, playbook: playbooks/model-storage.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: upgrade, playbook: playbooks/upgrade.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: remove, playbook: playbooks/remove.yml}
  - component: *hostwright
    inputs: {<<: *usual, name: reboot, playbook: playbooks/reboot.yml}

# One that runs out of time goes on where it stopped when it is started again.
"upgrade:apply": {timeout: 6h}
"reboot:apply": {timeout: 6h}

# The jobs that take in new hosts enroll them first, so that they keep what is pinned.
.enroll:
  before_script:
    - &enroll ANSIBLE_CONFIG=ansible.cfg hostwright enroll "$GROUP" --no-listen ${PLAYBOOK_LIMIT:+"--limit=$PLAYBOOK_LIMIT"}
"01-manager:apply": {variables: {GROUP: manager_nodes}, before_script: [*enroll]}
"02-control-plane:apply": {variables: {GROUP: control_plane}, before_script: [*enroll]}
"03-workers:apply": {variables: {GROUP: workers}, before_script: [*enroll]}

lint:
  stage: validate
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  script:
    - pip install ansible-lint==26.11.0
    - ansible-lint --offline
