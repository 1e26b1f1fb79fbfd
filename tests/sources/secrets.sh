#!/bin/bash
# Starts a Vault dev server with TLS, then compares hostwright with Ansible and its collections. Started by run.sh.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
export VAULT_ADDR=https://127.0.0.1:$port VAULT_TOKEN=canary-root
vault server -dev-tls -dev-tls-cert-dir=. -dev-no-store-token -dev-root-token-id=$VAULT_TOKEN \
    -dev-listen-address="127.0.0.1:$port" >server.log 2>&1 &
server=$!
trap 'kill $server' EXIT
export VAULT_CACERT=$PWD/vault-ca.pem
for _ in $(seq 120); do grep -q 'Root Token' server.log && break; sleep 0.5; done

base64url() { openssl base64 -A | tr '+/' '-_' | tr -d =; }
openssl genrsa -out gitlab.key 2048 2>/dev/null
claims=$(printf '{"aud":"vault","sub":"project_path:infra/site","iat":%d,"exp":%d}' $EPOCHSECONDS $((EPOCHSECONDS + 3600)))
signed=$(printf '{"alg":"RS256"}' | base64url).$(printf %s "$claims" | base64url)
ANSIBLE_HASHI_VAULT_JWT=$signed.$(printf %s "$signed" | openssl dgst -sha256 -sign gitlab.key | base64url)
export ANSIBLE_HASHI_VAULT_JWT
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ci -keyout client.key -out client.pem 2>/dev/null
{
    vault audit enable file file_path="$PWD/audit.log"
    vault secrets enable -version=1 kv
    vault kv put kv/plain user=canary-user
    vault kv put secret/app password=canary-old
    vault kv put secret/app password='canary-{{ new }}' other=canary-other
    echo 'path "secret/data/app" { capabilities = ["read"] }' | vault policy write app -
    for method in approle cert jwt userpass; do vault auth enable $method; done
    for role in deploy:0 counted:3; do
        vault write "auth/approle/role/${role%:*}" token_policies=app token_num_uses="${role#*:}"
        vault write "auth/approle/role/${role%:*}/role-id" role_id="${role%:*}"
        vault write "auth/approle/role/${role%:*}/custom-secret-id" secret_id=canary-secret-id
    done
    vault write auth/jwt/config jwt_validation_pubkeys="$(openssl rsa -in gitlab.key -pubout 2>/dev/null)"
    vault write auth/jwt/role/ci role_type=jwt user_claim=sub bound_audiences=vault token_policies=app
    vault write auth/cert/certs/ci certificate=@client.pem token_policies=app
    vault write auth/userpass/users/ops password=canary-password token_policies=app
} >/dev/null

mkdir group_vars
cp "$here/secrets.yml" "$here/sops/keys/first.txt" "$here/sops/encrypted/app.yml" .
cp app.yml group_vars/all.sops.yml
export SOPS_AGE_KEY_FILE=$PWD/first.txt ANSIBLE_VARS_ENABLED=host_group_vars,community.sops.sops
ansible-playbook secrets.yml -e out=theirs.json >ansible.log 2>&1 </dev/null || { cat ansible.log; exit 1; }

# expect STATUS TEXT ARGUMENTS...: hostwright ends so, says that, and shows no secret.
expect() {
    local status=0
    "$HOSTWRIGHT" "${@:3}" >said 2>&1 || status=$?
    if [ $status != "$1" ] || ! grep -qF "$2" said || grep -v -e -canary said | grep -q canary; then
        cat said
        echo "expected status $1 and '$2', with no secret" >&2
        exit 1
    fi
    echo "ok: $2"
}
expect 0 failed=0 run secrets.yml -e out=ours.json -vvvv --diff
diff -I request_id theirs.json ours.json
echo "ok: the same $(wc -l <ours.json) lines as Ansible"

echo 'h[1:30] ansible_connection=local' >fleet.ini
logins() { grep '"type":"response"' audit.log | grep -c '"path":"auth/approle/login"'; }
fleet() { expect "$1" "$2" exec all -i fleet.ini -m debug -a "msg={{ lookup('hashi_vault', '$3') }}"; }
approle='auth_method=approle secret_id=canary-secret-id role_id'
for role in deploy:1 counted:10; do
    before=$(logins)
    fleet 0 '********' "secret/data/app:password $approle=${role%:*}"
    [ $(($(logins) - before)) = "${role#*:}" ]
    echo "ok: 30 hosts, ${role#*:} logins"
done
fleet 0 '********' 'secret/data/app auth_method=cert cert_auth_public_key=client.pem cert_auth_private_key=client.key'
fleet 2 "Vault denies reading 'kv/plain'" "kv/plain $approle=deploy"
fleet 2 'Vault refuses the approle login' "kv/plain $approle=other"
fleet 2 'Vault refuses the jwt login' 'kv/plain auth_method=jwt role_id=ci jwt=canary-forged'
fleet 2 "Vault has no secret at 'secret/app'" secret/app
VAULT_CACERT='' fleet 2 'invalid peer certificate' kv/plain
VAULT_CACERT='' VAULT_SKIP_VERIFY=true fleet 0 '********' kv/plain
vault operator seal >/dev/null
fleet 2 'is sealed' kv/plain
