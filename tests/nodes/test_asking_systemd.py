"""What we make of a node's units, beside what its systemd then does."""

import json

import pytest

UNIT = r"""
[Service]
Type=oneshot
Environment="SPACED=one two" 'SINGLE=it is' ESCAPED=a\x20b NAME=%N HOST=%H "GONE=soon"
Environment=BEATEN=by-the-file "LIST=--a='b c' --d=\\e" PERCENT=100%%
EnvironmentFile=-/run/probe/%N
EnvironmentFile=-/run/probe/*.env
EnvironmentFile=-/run/probe/missing
UnsetEnvironment=GONE
ExecStart=/usr/bin/python3 /run/probe/show.py $SPACED ${SPACED} x${NAME}y $LIST $UNSET \
# A comment does not end the line.
    "a quoted word" %n $$plain $QUOTED
"""
ENVIRONMENT = r"""
# A comment
BEATEN=it won
QUOTED="first \"line\"
second \$line \\ \n"
LITERAL='a\b "c"
d'
  PADDED =   inner  space
JOINED=one\
two
BARE=a"b"c\ d # no comment
EMPTY=
"""
SHOW = "import json, os, sys; json.dump([sys.argv[1:], dict(os.environ)], open('/run/probe/seen', 'w'))"
READ = """
import json
from kubenode.host.commands import run
from kubenode.host.root import Root
from kubenode.host.units import read_service
services = [read_service(root, "probe.service") for root in (Root(), Root().live(run))]
print(json.dumps([[service.command()[2:], service.environment] for service in services]))
"""
NAMES = "SPACED SINGLE ESCAPED NAME HOST GONE BEATEN LIST PERCENT QUOTED LITERAL PADDED JOINED BARE EMPTY MORE"
GENERATOR = r"""#!/bin/sh
printf '[Swap]\nWhat=/opt/swap\n' > $3/opt-swap.swap
mkdir -p $3/swap.target.wants; ln -s ../opt-swap.swap $3/swap.target.wants/
"""


@pytest.mark.ci
@pytest.mark.usefixtures("direct")
def test_a_units_command_and_environment_are_what_its_process_gets(node):
    files = {"probe": ENVIRONMENT, "b.env": "MORE=b", "a.env": "MORE=a", "show.py": SHOW}
    for name, text in files.items():
        node.write(f"/run/probe/{name}", text)
    node.write("/run/systemd/system/probe.service", UNIT)
    real = json.loads(node.run("systemctl start probe; cat /run/probe/seen"))
    from_files, from_systemd = json.loads(node.run("PYTHONPATH=/opt/change python3", READ))

    def compared(words, environment):
        return words, {name: environment.get(name) for name in NAMES.split()}

    assert compared(*from_files) == compared(*real)
    assert compared(*from_systemd) == compared(*real)


def test_swap_that_a_generator_turns_on_at_boot_counts_until_it_is_masked(direct, node):
    generators = "/run/systemd/system-generators"
    node.write(f"{generators}/swap", GENERATOR)
    node.run(f"touch /opt/swap; chmod +x {generators}/swap; systemctl daemon-reload")
    variables = {"kubelet_max_parallel_image_pulls": 2}
    found = direct.change(variables, "check")
    node.run("systemctl mask opt-swap.swap 2>&1")
    masked = direct.change(variables, "check")
    assert "opt-swap.swap, at the next boot" in found["error"]
    assert masked.get("error") is None
