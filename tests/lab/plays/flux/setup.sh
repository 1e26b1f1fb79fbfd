#!/bin/bash
# On h1: Flux's program and stand-in images, and Gitea at https://10.77.0.11:3000 with SSH on port 2222.
# Its user `ops` has the token in /srv/gitea/token, and the key /srv/gitea/key.
set -euo pipefail
dpkg -i /share/tools/*.deb >/dev/null
touch /run/flux-calls
install /dev/stdin /usr/local/bin/flux <<'END'
#!/bin/sh
echo "$@" >>/run/flux-calls
exec /share/gitops/flux "$@"
END
for image in /share/images/flux/*.tar; do ctr -n k8s.io images import "$image" >/dev/null; done

mkdir -p /srv/gitea/custom/conf; cd /srv/gitea
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gitea -addext subjectAltName=IP:10.77.0.11 \
    -keyout tls.key -out tls.crt 2>/dev/null
ssh-keygen -q -t ed25519 -N '' -f key
cat >custom/conf/app.ini <<'END'
[server]
PROTOCOL = https
ROOT_URL = https://10.77.0.11:3000/
CERT_FILE = /srv/gitea/tls.crt
KEY_FILE = /srv/gitea/tls.key
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_PORT = 2222
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[migrations]
ALLOW_LOCALNETWORKS = true
SKIP_TLS_VERIFY = true
[ssh.minimum_key_sizes]
ECDSA = 256
END
chown -R ops .
gitea() { runuser -u ops -- /share/gitops/gitea --work-path /srv/gitea "$@"; }
gitea migrate >/dev/null
gitea admin user create --admin --username ops --password gitea-word --email ops@example.org >/dev/null
gitea admin user generate-access-token --username ops --scopes all --raw | tail -n 1 >token
systemd-run -q -u gitea --uid ops /share/gitops/gitea --work-path /srv/gitea web

cat >api <<'END'
#!/bin/sh
# api PATH [JSON]
exec curl -sSf --retry 60 --retry-delay 1 --retry-connrefused --cacert /srv/gitea/tls.crt -H 'Content-Type: application/json' \
    -H "Authorization: token $(cat /srv/gitea/token)" ${2:+-d "$2"} "https://10.77.0.11:3000/api/v1/$1"
END
chmod +x api
./api user/keys "{\"title\": \"key\", \"key\": \"$(cat key.pub)\"}" >/dev/null 2>&1
./api orgs '{"username": "platform"}' >/dev/null
