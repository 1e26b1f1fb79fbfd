#!/bin/bash
# Installs the same local sources with ansible-galaxy and with hostwright, and compares the trees. Started by run.sh.
set -euo pipefail
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
export ANSIBLE_GALAXY_SERVER=http://127.0.0.1:$port
put() { mkdir -p "$(dirname "$1")" && echo "$2" >"$1"; }
commit() { (cd "$1" && git -c init.defaultBranch=main init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm "$2" && git tag "$2"); }
recipe() { put "$1/galaxy.yml" "{namespace: acme, name: $2, version: $3, readme: README, authors: [t], $4}" && put "$1/README" "$3"; }

put base.git/meta/main.yml 'dependencies: []' && commit base.git v1
put web.git/meta/main.yml "dependencies: [{src: 'git+file://$PWD/base.git', name: common}, own]"
put web.git/files/run old && chmod +x web.git/files/run && ln -s run web.git/files/link
put web.git/.gitattributes 'notes export-ignore' && put web.git/notes x && commit web.git v1
put web.git/files/run new && commit web.git v2
put db/meta/main.yml '{}' && put db/tasks/main.yml '[]' && tar czf db.tar.gz db

recipe site.git/in site 0.1.0 "dependencies: {acme.app: '*'}, build_ignore: ['*.log']"
for file in a.log roles/r/tasks/main.yml plugins/x.pyc tests/output/x; do put site.git/in/$file '[]'; done
ln -s README site.git/in/LINK && commit site.git v1
recipe folder folder 3.0.0 ''
recipe packed packed 4.0.0 '' && ansible-galaxy collection build packed >/dev/null

# A server of plain files, each named as the index of its folder.
put www/api/index.html '{"available_versions": {"v3": "v3/"}}'
for release in 'app 1.0.0 >=1.0.0' 'app 1.10.0 >=2.0.0' 'app 2.0.0-rc.1 *' 'lib 1.2.0' 'lib 1.10.0' 'lib 2.0.0'; do
    read -r name version range <<<"$release"
    needs="{${range:+\"acme.lib\": \"$range\"}}" file=acme-$name-$version.tar.gz api=www/api/v3/collections/acme/$name
    recipe source "$name" "$version" "dependencies: $needs" && ansible-galaxy collection build source --output-path www >/dev/null
    put "$api/index.html" '{"updated_at": "2030-01-01T00:00:00Z"}'
    put "$api/versions/$version/index.html" "{\"version\": \"$version\", \"href\": \"\", \"namespace\": {\"name\": \"acme\"},
        \"collection\": {\"name\": \"$name\"}, \"download_url\": \"$ANSIBLE_GALAXY_SERVER/$file\",
        \"artifact\": {\"sha256\": \"$(sha256sum <"www/$file" | cut -c-64)\"}, \"metadata\": {\"dependencies\": $needs}}"
    listed=$(find "$api/versions" -mindepth 1 -type d -printf '{"version": "%f"}\n' | paste -sd,)
    put "$api/versions/index.html" "{\"data\": [$listed], \"links\": {\"next\": null}}"
done
python3 -u -m http.server --bind 127.0.0.1 --directory www "$port" >server.log 2>&1 &
server=$!
trap 'kill $server' EXIT
for _ in $(seq 120); do grep -q Serving server.log && break; sleep 0.5; done

cat >requirements.yml <<END
roles:
  - {src: "file://$PWD/web.git", scm: git, version: v1}
  - "git+file://$PWD/web.git,main,newer"
  - {src: "$PWD/db.tar.gz", name: db}
collections:
  - {name: "file://$PWD/site.git#/in", type: git, version: v1}
  - {name: acme.lib, version: ">=1.0.0,<2.0.0"}
  - {source: ./folder, type: dir}
  - ./acme-packed-4.0.0.tar.gz
END
ANSIBLE_HOME=$PWD/theirs ansible-galaxy install -r requirements.yml >ansible.log 2>&1 </dev/null || { cat ansible.log; exit 1; }
ANSIBLE_HOME=$PWD/ours "$HOSTWRIGHT" galaxy install -r requirements.yml

# Names, links, executable bits and contents. The records differ in their dates and in the order of their entries.
tree() {
    (cd "$1" && find roles collections -name '*.info' -prune -o -printf '%p %y %l\n' -type f -executable -printf '%p x\n' \
        && find roles collections -name '*.info' -prune -o -type f ! -name '*.json' -exec grep -Hv ^install_date {} +) | sort
}
diff <(tree theirs) <(tree ours)
echo "ok: the same $(tree ours | wc -l) lines as ansible-galaxy"
ANSIBLE_HOME=$PWD/ours ansible-galaxy collection verify --offline acme.{site,app,lib,folder,packed} </dev/null | grep Successfully
