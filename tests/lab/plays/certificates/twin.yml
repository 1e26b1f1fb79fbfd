- hosts: all
  gather_facts: false
  vars:
    # Without what differs from key to key.
    masked: sed -E 's/([0-9A-F]{2}:){19}[0-9A-F]{2}/IDENTIFIER/'
  tasks:
    - community.crypto.openssl_privatekey: "{{ item | combine({'path': '/opt/pki/' ~ item.path}) }}"
      loop:
        - {path: ca.key, size: 2048, passphrase: sesame}
        - {path: ca.key, size: 2048, passphrase: other, regenerate: partial_idempotence}
        - {path: ca.key, size: 1024, passphrase: sesame, regenerate: never}
        - {path: ca.key, size: 1024, passphrase: sesame, regenerate: fail}
        - {path: ec.key, type: ECC, curve: secp256r1, owner: ops, mode: "0640"}
        - {path: ec.key, type: ECC, curve: secp384r1, mode: "0640"}
        - {path: ec.key, type: ECC, curve: secp384r1, format: pkcs8, format_mismatch: convert}
        - {path: ed.key, type: Ed25519}
        - {path: raw.key, type: X25519, format: raw}
        - {path: dsa.key, type: DSA, size: 2048}
        - {path: gone.key, type: Ed448}
        - {path: gone.key, state: absent}
        - {path: none/key}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml
      vars: {skip: [fingerprint], show: "cd /opt/pki; stat -c '%n %a %U' *.key; grep -ah -e BEGIN -e Proc-Type *.key; wc -c raw.key"}

    - community.crypto.openssl_csr: "{{ item | combine({'path': '/opt/pki/' ~ item.path}) }}"
      loop:
        - path: ca.csr
          privatekey_path: /opt/pki/ca.key
          privatekey_passphrase: sesame
          common_name: Lab authority é
          country_name: "NO"
          use_common_name_for_san: false
          basic_constraints: ["CA:TRUE", "pathlen:1"]
          basic_constraints_critical: true
          key_usage: [keyCertSign, CRL Sign, digitalSignature]
          key_usage_critical: true
          name_constraints_permitted: ["DNS:lab.example", "IP:10.0.0.0/8"]
          name_constraints_excluded: ["DNS:no.lab.example"]
          create_subject_key_identifier: true
        - {path: ed.csr, privatekey_path: /opt/pki/ed.key, CN: a.lab.example, O: Lab, email_address: a@lab.example}
        - {path: ed.csr, privatekey_path: /opt/pki/ed.key, subject: {emailAddress: a@lab.example, O: Lab, CN: a.lab.example}}
        - path: ec.csr
          privatekey_path: /opt/pki/ec.key
          digest: sha384
          subject_ordered: [{CN: b}, {OU: [one, two]}, {DC: example}]
          subject_alt_name: ["DNS:b.lab.example", "IP:10.0.0.1", "IP:fd00::1", "email:b@lab.example", "URI:spiffe://lab/b", "RID:1.2.3", "dirName:CN=x,O=y", "otherName:1.2.3;0c:01:61"]
          extended_key_usage: [serverAuth, TLS Web Client Authentication, 1.2.3.4]
          ocsp_must_staple: true
          subject_key_identifier: "01:02"
          authority_key_identifier: "03:04"
          authority_cert_issuer: ["DNS:ca"]
          authority_cert_serial_number: 40000
          crl_distribution_points: [{full_name: ["URI:http://ca/crl"], reasons: [key_compromise, aa_compromise]}]
        - {path: dsa.csr, privatekey_path: /opt/pki/dsa.key}
        - {path: bad.csr, privatekey_path: /opt/pki/ca.key}
        - {path: bad.csr, privatekey_path: /opt/pki/ed.key, subject_alt_name: [plain]}
        - {path: bad.csr, privatekey_path: /opt/pki/none}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml
      vars: {show: "for one in /opt/pki/*.csr; do openssl req -in $one -noout -verify -text -reqopt no_pubkey,no_sigdump 2>&1; done | {{ masked }}"}

    - community.crypto.x509_certificate: "{{ (ca if item.provider | default('') is eq('ownca') else {}) | combine(item, {'path': '/opt/pki/' ~ item.path}) }}"
      vars:
        ca: {ownca_path: /opt/pki/ca.crt, ownca_privatekey_path: /opt/pki/ca.key, ownca_privatekey_passphrase: sesame}
      loop:
        - {path: ca.crt, provider: selfsigned, csr_path: /opt/pki/ca.csr, privatekey_path: /opt/pki/ca.key, privatekey_passphrase: sesame, selfsigned_not_before: 20200102030405Z}
        - {path: ed.crt, provider: ownca, csr_path: /opt/pki/ed.csr, ownca_not_after: +1w, mode: "0444"}
        - {path: ed.crt, provider: ownca, csr_path: /opt/pki/ed.csr}
        - {path: ec.crt, provider: ownca, csr_path: /opt/pki/ec.csr, ownca_digest: sha512, ownca_create_subject_key_identifier: always_create}
        - {path: own.crt, provider: selfsigned, privatekey_path: /opt/pki/ec.key, selfsigned_create_subject_key_identifier: never_create}
        - {path: own.crt, provider: selfsigned, privatekey_path: /opt/pki/ec.key, selfsigned_not_before: 20200102030405Z, selfsigned_not_after: 20600102030405Z, ignore_timestamps: false}
        - {path: bad.crt, provider: ownca, csr_path: /opt/pki/ed.csr, ownca_privatekey_path: /opt/pki/ec.key, ownca_privatekey_passphrase: null}
        - {path: bad.crt, provider: selfsigned, privatekey_path: /opt/pki/ec.key, selfsigned_not_after: soon}
        - {path: bad.crt, state: absent}
      register: done
      ignore_errors: true
    - assert: {that: "done.results[0].serial_number is integer"}
    - import_tasks: ../record.yml
      vars:
        skip: [serial_number, notBefore, notAfter]
        show: >-
          cd /opt/pki; openssl verify -check_ss_sig -CAfile ca.crt ed.crt; openssl x509 -in own.crt -noout -dates; stat -c '%n %a' *.crt;
          for one in *.crt; do openssl x509 -in $one -noout -text -certopt no_serial,no_validity,no_pubkey,no_sigdump; done | {{ masked }}

    - community.crypto.openssh_keypair: "{{ item | combine({'path': '/opt/pki/' ~ item.path}) }}"
      loop:
        - {path: ssh_a, size: 2048, comment: first one}
        - {path: ssh_a, size: 2048}
        - {path: ssh_a, size: 2048, comment: second}
        - {path: ssh_a, type: ecdsa, regenerate: fail}
        - {path: ssh_b, type: ecdsa, size: 384, owner: ops, comment: b}
        - {path: ssh_b, type: ed25519, mode: "0400", comment: b}
        - {path: ssh_c, type: ed25519, passphrase: sesame, comment: c}
        - {path: ssh_c, type: ed25519}
        - {path: ssh_d, type: ecdsa, size: 100}
        - {path: ssh_d, state: absent}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml
      vars: {skip: [fingerprint, public_key], show: "cd /opt/pki; stat -c '%n %a %U' ssh_*; cut -d' ' -f1,3- ssh_*.pub; ssh-keygen -yP sesame -f ssh_c | cut -c-11"}
