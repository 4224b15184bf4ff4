"""The lab's command line."""

from __future__ import annotations

import argparse
import signal
import sys
from pathlib import Path

from . import (
    background,
    binaries,
    cluster,
    collection,
    compare,
    conformance,
    containerd_releases,
    demo,
    image,
    kubespray_page,
    reference,
    role_defaults,
    systems,
)
from .support import LabError


def _path_that_is_no_name(text: str) -> Path:
    if "/" not in text:
        raise argparse.ArgumentTypeError(f"`{text}` looks like a node. Give the lab's folder first, such as ./my-lab.")
    return Path(text).absolute()


def main() -> None:
    parser = argparse.ArgumentParser(prog="lab", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("build", help="download and build what the demo needs")
    commands.add_parser("compile", help="compile the releases of containerd that Debian lacks")
    story = commands.add_parser("demo", help="provision a node, show the result and clean up")
    story.add_argument("log", type=Path)
    commands.add_parser("defaults", help="write the roles' defaults and the reference from the argument specs")
    commands.add_parser("conform", help="run ansible-test sanity, antsibull-docs and galaxy-importer")
    commands.add_parser("python", help="download a Python and print its path").add_argument("version")
    stock = commands.add_parser("compare", help="compare features and labels with those of a stock nfd-worker")
    stock.add_argument("binary", type=lambda text: Path(text).absolute())
    up = commands.add_parser("up", help="start a lab in the background and print its Ansible inventory")
    down = commands.add_parser("down", help="stop that lab and delete its folder")
    install = commands.add_parser("install", help="build the collection's tarball and install it in a folder")
    supervise = commands.add_parser("supervise")
    up.add_argument("folder", type=_path_that_is_no_name)
    for command in (down, install, supervise):
        command.add_argument("folder", type=lambda text: Path(text).absolute())
    supervise.add_argument("owner", type=int)
    for command in (up, supervise):
        command.add_argument("nodes", nargs="*", default=["node1"])
        command.add_argument(
            "--needs",
            action="append",
            default=[],
            type=systems.Need,
            metavar="|".join(need.value for need in systems.Need),
            help="what the nodes must have, for which they run under QEMU",
        )
    options = parser.parse_args()

    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        if options.command == "build":
            image.node_image(systems.with_no_compiler())
        elif options.command == "compile":
            for release in containerd_releases.FROM_GO:
                containerd_releases.folder_of(release)
        elif options.command == "demo":
            demo.run(options.log)
        elif options.command == "defaults":
            for path, text in (role_defaults.texts() | reference.readmes()).items():
                path.write_text(text)
            for page in (reference, kubespray_page):
                page.PAGE.write_text(page.text())
        elif options.command == "python":
            print(binaries.python(options.version))
        elif options.command == "compare":
            sys.exit(0 if compare.main(options.binary) else 1)
        elif options.command == "conform":
            sys.exit(0 if conformance.main() else 1)
        elif options.command == "up":
            print(cluster.inventory(background.up(options.folder, options.nodes, options.needs).nodes), end="")
        elif options.command == "install":
            collection.install_tarball(options.folder)
        elif options.command == "down":
            if not background.down(options.folder):
                print(f"There is no lab in {options.folder}.", file=sys.stderr)
        else:
            background.supervise(options.folder, options.owner, options.nodes, options.needs)
    except LabError as error:
        sys.exit(str(error))


main()
