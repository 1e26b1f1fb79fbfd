# A stand-in for Flannel, with its interfaces and its port: pods on the bridge cni0, and VXLAN over 8472/udp on
# flannel.1. The host 10.77.0.N has the pods 10.244.N.0/24, which have its address outside the pods' network.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: pod-network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: pod-network}}
  template:
    metadata: {labels: {app: pod-network}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: host, hostPath: {path: /}}]
      containers:
        - name: setup
          image: registry.k8s.io/busybox:1
          securityContext: {privileged: true}
          volumeMounts: [{name: host, mountPath: /host}]
          env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command: [/bin/chroot, /host, /bin/sh, -ec]
          args:
            - |
              n=${ADDRESS##*.}
              ip link del flannel.1 2>/dev/null || true
              ip link add flannel.1 address 02:44:00:00:00:$n type vxlan id 1 dstport 8472 local $ADDRESS nolearning
              ip addr add 10.244.$n.0/32 dev flannel.1
              ip link set flannel.1 mtu 1450 up
              for i in $(seq 11 19 | grep -vx $n); do
                ip neigh add 10.244.$i.0 lladdr 02:44:00:00:00:$i dev flannel.1
                bridge fdb add 02:44:00:00:00:$i dev flannel.1 dst 10.77.0.$i
                ip route add 10.244.$i.0/24 via 10.244.$i.0 dev flannel.1 onlink
              done
              iptables -w -t nat -A POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE
              mkdir -p /etc/cni/net.d
              cat >/etc/cni/net.d/10-flannel.conflist <<END
              {"cniVersion": "1.0.0", "name": "lab", "plugins": [
                {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "mtu": 1450,
                 "ipam": {"type": "host-local", "subnet": "10.244.$n.0/24"}},
                {"type": "portmap", "capabilities": {"portMappings": true}}]}
              END
              exec sleep infinity
