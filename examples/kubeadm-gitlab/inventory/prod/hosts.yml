# A node has its name from here in the cluster too.
all:
  children:
    manager_nodes:
      hosts:
        manager1: {ansible_host: 192.0.2.5}
    # Move a node here, and apply `remove`.
    leaving:
      hosts: {}
    k8s_cluster:
      children:
        control_plane:
          hosts:
            cp1: {ansible_host: 192.0.2.11}
        workers:
          hosts:
            worker1:
              ansible_host: 192.0.2.21
              longhorn_disks:
                - {device: /dev/disk/by-id/ata-EXAMPLE_0001, mountpoint: /mnt/longhorn1}
            worker2:
              ansible_host: 192.0.2.22
              longhorn_disks:
                - {device: /dev/disk/by-id/ata-EXAMPLE_0002, mountpoint: /mnt/longhorn1}
          children:
            gpu_workers:
              hosts:
                gpu1:
                  ansible_host: 192.0.2.31
                  model_storage_devices: [/dev/disk/by-id/nvme-EXAMPLE_0003, /dev/disk/by-id/nvme-EXAMPLE_0004]
