- shell: |
    mkdir {{ d }}; cd {{ d }}
    mkdir -p d/sub tree/sub; for f in f g h k tree/x tree/sub/y; do echo a > $f; done; ln -s f link; ln -s f relink
  check_mode: false
- ignore_errors: true
  block:
    - {register: r_same, file: {path: "{{ d }}/f", state: file}}
    - {register: r_mode, file: {path: "{{ d }}/g", mode: "0600"}}
    - {register: r_missing, file: {path: "{{ d }}/none", state: file}}
    - {register: r_folder_same, file: {path: "{{ d }}/d", state: directory}}
    - {register: r_folder_new, file: {path: "{{ d }}/a/b", state: directory}}
    - {register: r_folder_mode, file: {path: "{{ d }}/d", state: directory, mode: "0700", recurse: true}}
    - {register: r_folder_is_file, file: {path: "{{ d }}/f", state: directory}}
    - {register: r_file_is_folder, file: {path: "{{ d }}/d", state: file}}
    - {register: r_link_same, file: {path: "{{ d }}/link", src: f, state: link}}
    - {register: r_link_new, file: {path: "{{ d }}/link2", src: f, state: link}}
    - {register: r_link_other, file: {path: "{{ d }}/relink", src: g, state: link}}
    - {register: r_link_forced, file: {path: "{{ d }}/k", src: f, state: link, force: true}}
    - {register: r_link_no_source, file: {path: "{{ d }}/link3", src: none, state: link}}
    - {register: r_link_over_file, file: {path: "{{ d }}/g", src: f, state: link}}
    - {register: r_hard_new, file: {path: "{{ d }}/hard", src: "{{ d }}/f", state: hard}}
    - {register: r_absent_file, file: {path: "{{ d }}/h", state: absent}}
    - {register: r_absent_tree, file: {path: "{{ d }}/tree", state: absent}}
    - {register: r_absent_same, file: {path: "{{ d }}/none", state: absent}}
    - {register: r_touch_new, check_mode: false, file: {path: "{{ d }}/t", state: touch, access_time: preserve, modification_time: preserve}}
    - {register: r_touch_same, file: {path: "{{ d }}/f", state: touch, access_time: preserve, modification_time: preserve}}
    - {register: r_slurp, slurp: {src: "{{ d }}/f"}}
    - {register: r_slurp_missing, slurp: {src: "{{ d }}/none"}}
    - {register: r_stat_missing, stat: {path: "{{ d }}/none"}}
    - {register: r_stat_below_file, stat: {path: "{{ d }}/f/below"}}
    - {register: r_find_nothing, find: {paths: "{{ d }}/d", patterns: none}}
- template: {src: report.j2, dest: "{{ d }}/report"}
  check_mode: false
  diff: false
