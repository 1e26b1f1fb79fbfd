#!/bin/bash
# Puts Jeff Geerling's roles at their pinned commits in $LAB/roles, and their packages in the lab's repository.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
while read -r role commit; do
    folder=$LAB/roles/ansible-role-$role
    [ -d "$folder" ] || git clone --quiet --no-checkout "https://github.com/geerlingguy/ansible-role-$role" "$folder"
    git -C "$folder" checkout --quiet --force --detach "$commit"
done <<END
security 36640d3af0e91b84c530b65563218b125af9e208
nginx 9616ea992897b3ed864d7b44ffbf69b160f9eb5d
git ec2d4e07ff41afe94d07853c7338c35c12e55a67
pip efe631ae41bb42864b9e1516e15e09c9a6f6e58e
END
[ -e "$LAB/share/bench-roles/InRelease" ] ||
    "$HERE/../../lab/repo.sh" bench-roles fail2ban unattended-upgrades nginx git python3-pip >/dev/null
