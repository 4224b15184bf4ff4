set -e
# User-Mode Linux has a name of its own for the interface.
test -e /sys/class/net/eth0 || ip link set vec0 name eth0
read -r mac < /sys/class/net/eth0/address
ip -batch - <<END
address add 10.0.2.$((0x${mac##*:}))/24 dev eth0
link set eth0 up
route add 10.88.0.0/16 via 10.0.2.100
route add 10.96.0.0/24 via 10.0.2.100
END
