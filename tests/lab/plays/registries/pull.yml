# A pull over CRI tries the plain-HTTP mirror without a login, and then the registry with its authority and login.
- hosts: all
  gather_facts: false
  tasks:
    - copy: {src: registry.py, dest: /srv/}
    - shell: |
        set -e; cd /srv
        openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca
        cat key ca >pem
        for server in 5001 "5002 pem"; do
            systemd-run --same-dir -p StandardOutput=append:/srv/requests -p StandardError=journal python3 registry.py $server
            until ss -Hltn | grep -q ":${server% *} "; do sleep 0.1; done
        done
        cat ca
      register: authority
    - hostwright.node.containerd:
        install: false
        registries:
          images.example.org:
            mirrors: ["http://127.0.0.1:5001"]
            server: https://127.0.0.1:5002
            ca: "{{ authority.stdout }}"
            username: robot
            password: pull-secret
      diff: true
    - name: Send PullImage, as the kubelet would
      shell: |
        printf '\0\0\0\0\34\12\32\12\30images.example.org/app:1' |
            curl --silent --http2-prior-knowledge --unix-socket /run/containerd/containerd.sock --data-binary @- \
                --header 'Content-Type: application/grpc' http://localhost/runtime.v1.ImageService/PullImage
        uniq /srv/requests
      register: seen
      failed_when: >-
        seen.stdout_lines != ['5001 /v2/app/manifests/1 None', '5002 /v2/app/manifests/1 None',
                              '5002 /v2/app/manifests/1 Basic ' ~ 'robot:pull-secret' | b64encode]
