# hostwright.node.nvidia_runtime on a disposable host. It replaces containerd's config.
# A host with no NVIDIA driver is only checked for its refusal.
- name: Check nvidia_runtime
  hosts: all
  become: true
  gather_facts: false
  vars:
    config: /etc/containerd/config.toml
    containerd:
      install: "{{ install | default(omit) }}"
      mirror: "{{ docker_mirror | default(omit) }}"
      sandbox_image: registry.example.org/pause:3.10
      registries: {docker.io: {mirrors: ["https://mirror.example.org"]}}
    nvidia:
      mirror: "{{ nvidia_mirror | default(omit) }}"
      version: "{{ nvidia_version | default(omit) }}"
      default: true
    # The running daemon's invocation, the config, and when systemd last read its units.
    state: >-
      systemctl show --property=InvocationID containerd; cat {{ config }};
      systemctl show --property=UnitsLoadTimestampMonotonic
  tasks:
    - name: Look for a driver
      ansible.builtin.shell: nvidia-smi
      register: driver
      changed_when: false
      failed_when: false
    - name: Without one it fails, and says so
      hostwright.node.nvidia_runtime: "{{ nvidia }}"
      when: driver.rc != 0
      register: refused
      failed_when: "'driver' not in refused.msg or refused is changed"
    - name: The rest needs a GPU
      ansible.builtin.meta: end_host
      when: driver.rc != 0

    - name: Install containerd
      hostwright.node.containerd: "{{ containerd }}"
    - name: Have no config
      ansible.builtin.file: {path: "{{ config }}", state: absent}
    - name: NVIDIA first
      hostwright.node.nvidia_runtime: "{{ nvidia }}"
      register: first
      failed_when: first is failed or not first.restarted or first.gpus[0].uuid is not match('GPU-') or not first.driver_version
    - name: Its runtime is the default, with systemd's cgroups
      ansible.builtin.command: containerd config dump
      register: dump
      changed_when: false
      failed_when: >-
        dump.stdout is not search('default_runtime_name = .nvidia.') or dump.stdout is not search('enable_cdi = true')
        or dump.stdout is not search('runtimes.nvidia.options\]\n(.* = .*\n)*? *SystemdCgroup = true')
    - name: Then containerd
      hostwright.node.containerd: "{{ containerd }}"
    - name: Keep the result, and start again
      ansible.builtin.shell: cat {{ config }} && rm {{ config }}
      register: one_way

    - name: First containerd
      hostwright.node.containerd: "{{ containerd }}"
    - name: Then NVIDIA
      hostwright.node.nvidia_runtime: "{{ nvidia }}"
    - name: The config is the same
      ansible.builtin.shell: "{{ state }}"
      register: before
      changed_when: false
      failed_when: one_way.stdout != before.stdout_lines[1:] | reject('search', 'TimestampMonotonic=') | join('\n')

    - name: Running containerd again does nothing
      hostwright.node.containerd: "{{ containerd }}"
      register: again
      failed_when: again is failed or again is changed
    - name: Nor does NVIDIA
      hostwright.node.nvidia_runtime: "{{ nvidia }}"
      register: again
      failed_when: again is failed or again is changed
    - name: Nothing was restarted, and systemd was not reloaded
      ansible.builtin.shell: "{{ state }}"
      register: now
      changed_when: false
      failed_when: now.stdout != before.stdout
    - name: Change a key
      hostwright.node.containerd: "{{ containerd | combine({'sandbox_image': 'registry.k8s.io/pause:3.10'}) }}"
    - name: That did not reload systemd either
      ansible.builtin.shell: "{{ state }}"
      register: now
      changed_when: false
      failed_when: now.stdout_lines[0] == before.stdout_lines[0] or now.stdout_lines[-1] != before.stdout_lines[-1]
    - name: A reload would have shown
      ansible.builtin.shell: systemctl daemon-reload; {{ state }}
      register: reloaded
      failed_when: reloaded.stdout_lines[-1] == before.stdout_lines[-1]
