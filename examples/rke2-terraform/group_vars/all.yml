ansible_user: ubuntu
rke2_version: v1.33.1+rke2r1
# More arguments of hostwright.node.rke2, such as `mirror`, `artifacts` or `config`.
rke2: {}
