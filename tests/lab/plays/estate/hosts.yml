# Takes the place of the example's own.
all:
  children:
    manager_nodes:
      hosts: {h1: {ansible_host: 10.77.0.11}}
    leaving:
      hosts: {}
    k8s_cluster:
      children:
        control_plane:
          hosts: {h2: {ansible_host: 10.77.0.12}}
        workers:
          hosts: {h3: {ansible_host: 10.77.0.13}}
          children:
            gpu_workers:
              hosts: {h4: {ansible_host: 10.77.0.14}}
