# It needs no other playbook. The module checks both disks before it writes to either.
- name: Model storage
  hosts: gpu_workers
  become: true
  tasks:
    - name: A mirror in the free space of the system disks
      hostwright.node.raid: "{{ model_storage | combine({'devices': model_storage_devices}) }}"
      when: model_storage_devices | length > 0
