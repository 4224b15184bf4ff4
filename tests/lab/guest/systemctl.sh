#!/bin/sh
# Takes the place of systemctl for the root folder in $NODE. It is a program, so that an undo script can call it too.
for unit; do :; done
units=$NODE/etc/systemd/system
case "$1 $unit" in
"start kubenode-undo-"*)
    exec sh "$NODE$(sed -n 's|^ExecStart=/bin/sh ||p' "$units/$unit")" ;;
"start "*.swap)
    file=$(sed -n 's/^What=//p' "$units/$unit") && test -f "$NODE$file" || exit 1
    if ! test -e "$NODE/run/active/$unit"; then
        echo "$file" > "$NODE/run/active/$unit"
        priority=$(sed -n 's/^Options=pri=//p' "$units/$unit")
        echo "$file file 1020 0 ${priority:--2}" >> "$NODE/proc/swaps"
    fi ;;
"stop "*.swap)
    if test -e "$NODE/run/active/$unit"; then
        read -r file < "$NODE/run/active/$unit"
        sed -i "\|^$file |d" "$NODE/proc/swaps"
        rm "$NODE/run/active/$unit"
    fi ;;
"start kubenode-nfd-worker.service" | "reload kubenode-nfd-worker.service")
    test -f "$units/$unit" && cat "$NODE/etc/kubenode/nfd-worker.conf" > "$NODE/run/active/$unit" ;;
"stop kubenode-nfd-worker.service")
    rm -f "$NODE/run/active/$unit" ;;
esac
