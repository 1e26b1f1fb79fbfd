#!/bin/sh
# On a lab host: a line for each thing that an undo should put back, as the system's own tools see it.
# Arguments name further folders to list.
export LC_ALL=C
has() { command -v "$1" >/dev/null; }
as() { sed "s|^|$1: |"; }

# The account tools append a line that comes back, and keep a copy of each file with a `-` after its name.
ACCOUNTS="/etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/subuid /etc/subgid"
files() {
    find /etc /srv /opt /home /usr/local /var/mail /var/lib/dpkg/alternatives "$@" \
        \( -name .hostwright -o -name .pwd.lock -o -name ld.so.cache -o -regex '/etc/\(passwd\|g?shadow\|group\|sub[ug]id\)-?' \) -prune \
        -o -printf '%p: %y %m %U:%G %l\n' -type f -size +0 -exec md5sum {} + 2>/dev/null |
        sed -E 's/^([0-9a-f]{32})  (.*)/\2: \1/'
}
files "$@"
getfacl -RPsnp /srv /home | awk -v RS= '{ gsub("\n", " "); print "acl: " $0 }'
getcap -r /srv | as capabilities
for file in $ACCOUNTS; do
    case $file in
        /etc/group | /etc/gshadow)
            awk -F: '{ print $1 ":" $2 ":" $3; n = split($4, members, ","); while (n) print $1 " has " members[n--] }' "$file" ;;
        *) cat "$file" ;;
    esac | as "$file"
done
if has crontab; then
    for table in /var/spool/cron/crontabs/*; do [ ! -e "$table" ] || crontab -l -u "${table##*/}" | as "$table"; done
fi

sysctl -a -r '^net\.(core\.somaxconn|ipv4\.(ip_|tcp_keep|tcp_fin|conf\.all))' 2>/dev/null | as sysctl
uname -n | as hostname
findmnt -rn -o TARGET,SOURCE,FSTYPE,OPTIONS | grep -v '^/run/\(user\|credentials\)\|hostwright-lab' | as mount
as swap </proc/swaps | cut -f1
# Those that start on demand, or for a login, come and go.
systemctl list-units --type=service,timer --state=active,failed --plain --no-legend |
    awk '!/^hostwright-firewall-undo-/ { print $1, $2, $3 }' |   # a trial's guard ends up to a second after its task
    grep -v '^\(user\|systemd-\|polkit\|dbus\|getty\|serial-getty\)' | as unit
# What a service has read when it last started or reloaded.
grep -r . /run/seen 2>/dev/null | as seen

for tool in iptables ip6tables; do $tool -S | cat -n | as $tool; done
nft list tables | grep -v 'firewalld\|^table ip6\? ' | while read -r _ family name; do
    nft -s list table "$family" "$name" | cat -n | as "nft $name"
done
if systemctl -q is-active firewalld; then
    bus() { busctl --json=pretty call org.fedoraproject.FirewallD1 "/org/fedoraproject/FirewallD1$1" "org.fedoraproject.FirewallD1.$2" "$3" ${4:+s "$4"}; }
    words() { tr -d ' ,[]{}' | sort | xargs; }
    for zone in public dmz; do
        bus '' zone getZoneSettings2 $zone | words | as "running zone $zone"
        bus "/config/zone/$(bus /config config getZoneByName $zone | grep -o '[0-9]*"$' | tail -n1 | tr -d '"')" config.zone getSettings2 |
            words | as "stored zone $zone"
    done
    bus '' zone getZones | words | as zones
fi

if [ -e /etc/debian_version ]; then
    dpkg-query -W -f '${Package} ${Version} ${Status}\n' | as package
    awk -v RS= '/Auto-Installed: 1/ { print $2 }' /var/lib/apt/extended_states | as automatic
    awk -v RS= '/^Name: lab\// { gsub("\n", " "); print }' /var/cache/debconf/config.dat | as debconf
else
    rpm -qa | as package
fi
