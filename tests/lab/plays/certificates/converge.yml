- hosts: all
  gather_facts: false
  tasks:
    - community.crypto.openssl_privatekey: {path: /opt/pki/key, size: 2048, passphrase: sesame}
    - community.crypto.openssl_csr: {path: /opt/pki/csr, privatekey_path: /opt/pki/key, privatekey_passphrase: sesame, common_name: "a$b,\"c\"", subject_alt_name: "DNS:a,IP:::1"}
    - community.crypto.x509_certificate: {path: /opt/pki/crt, provider: selfsigned, csr_path: /opt/pki/csr, privatekey_path: /opt/pki/key, privatekey_passphrase: sesame}
    - community.crypto.openssh_keypair: {path: /opt/pki/ssh, type: ed25519, passphrase: sesame, comment: own}
    - community.crypto.openssl_privatekey: {path: /opt/pki/damaged, type: Ed25519}
