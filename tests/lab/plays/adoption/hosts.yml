# Takes the place of the example's own. k8s.sh has its control plane on h1.
all:
  children:
    manager_nodes:
      hosts: {h3: {ansible_host: 10.77.0.13}}
    k8s_cluster:
      children:
        control_plane:
          hosts: {h1: {ansible_host: 10.77.0.11}}
        workers:
          children:
            gpu_workers:
              hosts: {h2: {ansible_host: 10.77.0.12}}
