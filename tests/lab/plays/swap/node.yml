# The real kubelet, by itself, on a host whose swap comes from fstab and from a unit. `share` is the lab's folder.
- hosts: all
  gather_facts: false
  tasks:
    - copy: {src: "{{ share }}/bin/{{ item }}", dest: /usr/local/bin/, mode: "0755"}
      loop: [kubelet, kubeadm]
    - copy: {src: "{{ item }}", dest: /root/debs/}
      with_fileglob: "{{ share }}/vm-containerd/*.deb"
    - shell: |
        set -e
        dpkg -i /root/debs/*.deb
        mkswap /dev/vdb; mkswap /dev/vdc
        printf '# the swap\n/dev/vdb none swap sw 0 0\ntmpfs /mnt tmpfs defaults 0 0\n' >>/etc/fstab
        printf '[Swap]\nWhat=/dev/vdc\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/dev-vdc.swap
        echo net.ipv4.ip_forward=0 >>/etc/sysctl.conf
        printf '[Service]\nExecStart=kubelet %s\n[Unit]\nAfter=containerd.service\n[Install]\nWantedBy=multi-user.target\n' \
          --cgroup-driver=systemd >/etc/systemd/system/kubelet.service
        systemctl daemon-reload; swapon -a; systemctl enable --now dev-vdc.swap
        kubelet 2>&1 | grep 'running with swap on is not supported'
