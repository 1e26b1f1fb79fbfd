# The jobs for one playbook. Include it once for each playbook; docs/gitlab.md is the manual.
spec:
  inputs:
    name:
      description: The jobs are NAME:validate, NAME:preview, NAME:plan, NAME:apply, NAME:undo and NAME:drift.
      regex: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
    playbook:
      description: The playbook's file.
    image:
      description: An image with hostwright in it, such as the one that its Containerfile builds.
    directory:
      description: The folder with ansible.cfg, from the repository's root. Other paths start there.
      default: .
    inventory:
      description: As --inventory. By default ansible.cfg names it.
      default: ""
    limit:
      description: As --limit.
      default: ""
    tags:
      description: As --tags.
      default: ""
    extra_vars:
      description: As --extra-vars, so name=value pairs, JSON or @FILE.
      default: ""
    pin:
      description: The baseline that the apply job leaves on enrolled hosts. By default it leaves none.
      default: ""
    saved_plan:
      description: The default branch gets a plan job, and the apply job makes only the changes that it shows.
      type: boolean
      default: false
    rehearse:
      description: The preview and plan jobs really run the playbook, in a throwaway copy of each host.
      type: boolean
      default: false
    check_stage:
      description: The stage of the validate, preview, plan and drift jobs.
      default: test
    apply_stage:
      description: The stage of the apply and undo jobs.
      default: deploy
    resource_group:
      description: The apply, undo and drift jobs that share this name run one at a time.
      default: production
    commit:
      description: With newest, the apply job refuses a commit that is no longer its branch's last.
      default: newest
      options: [newest, any]
---
# With no workflow, a job that has no rules stays out of a merge request's pipeline. The preview makes such a pipeline,
# and GitLab lets a request merge on that one alone, so the project's own tests must be in it.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - when: always

".$[[ inputs.name ]]:options":
  script:
    - &options |
      # One stream, so that no error can slip into a collapsed section.
      exec 2>&1
      reports="$CI_PROJECT_DIR/hostwright-reports"
      mkdir -p "$reports"
      # Anyone can write to the runner's checkout, and `synchronize` or `mode: preserve` would carry that to the hosts.
      umask go-w
      if ! chmod -R go-w "$CI_PROJECT_DIR" 2>/dev/null; then
        echo "This user does not own the checkout, so the job works in a copy."
        copy=$(mktemp -d)
        cp -RP "$CI_PROJECT_DIR/." "$copy"
        export CI_PROJECT_DIR="$copy"
      fi
      cd "$CI_PROJECT_DIR/$PLAYBOOK_DIRECTORY"
      set -- ${PLAYBOOK_INVENTORY:+"--inventory=$PLAYBOOK_INVENTORY"} ${PLAYBOOK_LIMIT:+"--limit=$PLAYBOOK_LIMIT"} \
        ${PLAYBOOK_EXTRA_VARS:+"--extra-vars=$PLAYBOOK_EXTRA_VARS"}
    - &run_options |
      saved_plan="$reports/$PLAYBOOK_NAME${CI_NODE_INDEX:+-$CI_NODE_INDEX}.plan"
      rehearse=
      if [ "$[[ inputs.rehearse ]]" = true ]; then rehearse=--rehearse; fi
      # The apply job has got the plan job's reports, which must not pass for its own.
      (cd "$reports" && rm -f run.json junit.xml plan.json summary.md report.html)
      reporting() {
        verb=$1 && shift
        hostwright "$verb" --diff --report "json=$reports/run.json" --report "junit=$reports/junit.xml" \
          --report "plan=$reports/plan.json" --report "markdown=$reports/summary.md" \
          --report "html=$reports/report.html" "$@"
      }
      set -- ${PLAYBOOK_TAGS:+"--tags=$PLAYBOOK_TAGS"} ${CI_NODE_INDEX:+"--shard=$CI_NODE_INDEX/$CI_NODE_TOTAL"} \
        "$@" -- "$PLAYBOOK_FILE"

".$[[ inputs.name ]]:job":
  image: $[[ inputs.image ]]
  stage: $[[ inputs.check_stage ]]
  dependencies: []
  # Inputs with text reach the scripts only as unexpanded variables, so no shell reads them as code.
  variables:
    PLAYBOOK_NAME: {value: "$[[ inputs.name ]]", expand: false}
    PLAYBOOK_FILE: {value: "$[[ inputs.playbook ]]", expand: false}
    PLAYBOOK_DIRECTORY: {value: "$[[ inputs.directory ]]", expand: false}
    PLAYBOOK_INVENTORY: {value: "$[[ inputs.inventory ]]", expand: false}
    PLAYBOOK_LIMIT: {value: "$[[ inputs.limit ]]", expand: false}
    PLAYBOOK_TAGS: {value: "$[[ inputs.tags ]]", expand: false}
    PLAYBOOK_EXTRA_VARS: {value: "$[[ inputs.extra_vars ]]", expand: false}
    PLAYBOOK_PIN: {value: "$[[ inputs.pin ]]", expand: false}
    PLAYBOOK_COMMIT: {value: "$[[ inputs.commit ]]", expand: false}
  artifacts:
    when: always
    access: developer
    paths: [hostwright-reports/]

"$[[ inputs.name ]]:validate":
  extends: ".$[[ inputs.name ]]:job"
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  script:
    - *options
    - hostwright check --report "codequality=$reports/codequality.json" "$@" -- "$PLAYBOOK_FILE"
  artifacts:
    reports:
      codequality: hostwright-reports/codequality.json

"$[[ inputs.name ]]:preview":
  extends: ".$[[ inputs.name ]]:job"
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  needs: ["$[[ inputs.name ]]:validate"]
  script:
    - *options
    - *run_options
    - reporting plan $rehearse ${PLAYBOOK_PIN:+"--pin=$PLAYBOOK_PIN"} "$@"
  artifacts:
    reports:
      junit: hostwright-reports/junit.xml
      terraform: hostwright-reports/plan.json

"$[[ inputs.name ]]:plan":
  extends: ".$[[ inputs.name ]]:job"
  rules:
    - if: '"$[[ inputs.saved_plan ]]" != "true"'
      when: never
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  needs: ["$[[ inputs.name ]]:validate"]
  script:
    - *options
    - *run_options
    - reporting plan "--out=$saved_plan" $rehearse ${PLAYBOOK_PIN:+"--pin=$PLAYBOOK_PIN"} "$@"
  artifacts:
    reports:
      junit: hostwright-reports/junit.xml
      terraform: hostwright-reports/plan.json

"$[[ inputs.name ]]:apply":
  extends: ".$[[ inputs.name ]]:job"
  stage: $[[ inputs.apply_stage ]]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
      when: manual
  dependencies: ["$[[ inputs.name ]]:plan"]
  resource_group: $[[ inputs.resource_group ]]
  interruptible: false
  script:
    - *options
    - *run_options
    - |
      # A resource group starts its jobs in any order, and an old job can be started again.
      if [ "$PLAYBOOK_COMMIT" != any ] && [ -n "${CI_COMMIT_SHA:-}" ] && [ -n "${CI_COMMIT_BRANCH:-}" ]; then
        if ! newest=$(git -c "safe.directory=$CI_PROJECT_DIR" ls-remote --exit-code origin "refs/heads/$CI_COMMIT_BRANCH"); then
          echo "Cannot ask Git for the last commit of $CI_COMMIT_BRANCH. To apply without asking, set the input commit to any."
          exit 1
        elif [ "${newest%%[[:space:]]*}" != "$CI_COMMIT_SHA" ]; then
          echo "$CI_COMMIT_BRANCH has a newer commit, which this job would undo. Start the job in that commit's pipeline."
          exit 1
        fi
      fi
    - |
      if [ "$[[ inputs.saved_plan ]]" = true ]; then
        # A plan keeps no secret, so the variables are given again.
        reporting apply ${PLAYBOOK_EXTRA_VARS:+"--extra-vars=$PLAYBOOK_EXTRA_VARS"} -- "$saved_plan"
      else
        reporting run ${PLAYBOOK_PIN:+"--pin=$PLAYBOOK_PIN"} "$@"
      fi
  artifacts:
    reports:
      junit: hostwright-reports/junit.xml

"$[[ inputs.name ]]:undo":
  extends: ".$[[ inputs.name ]]:job"
  stage: $[[ inputs.apply_stage ]]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
      when: manual
  # GitLab would skip a job that needs a failed apply, and block the pipeline on one that may not fail.
  needs: []
  allow_failure: true
  resource_group: $[[ inputs.resource_group ]]
  interruptible: false
  script:
    - *options
    # The hosts know which job changed them, even one that was killed and left no report.
    - |
      ANSIBLE_PLAYBOOK_DIR=$(dirname -- "$PLAYBOOK_FILE") hostwright undo all --diff "$@" \
        --run "$CI_PIPELINE_ID/$PLAYBOOK_NAME:apply${CI_NODE_INDEX:+ $CI_NODE_INDEX/$CI_NODE_TOTAL}"

"$[[ inputs.name ]]:drift":
  extends: ".$[[ inputs.name ]]:job"
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  # Half of an apply would look like drift.
  resource_group: $[[ inputs.resource_group ]]
  allow_failure:
    exit_codes: 10
  script:
    - *options
    - *run_options
    - reporting run --check --exit-on-change "$@"
  artifacts:
    reports:
      junit: hostwright-reports/junit.xml
