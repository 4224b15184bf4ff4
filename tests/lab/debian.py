"""Download and unpack Debian packages without touching this machine's own package state."""

from __future__ import annotations

import platform
import subprocess
import tempfile
from pathlib import Path

from .support import LabError, cached, run, step

LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "ld-linux-x86-64.so.2"


def _download(release: str, packages: list[str], work: Path) -> list[Path]:
    """Fetch `packages` and all that they depend on, from the mirror that this machine uses."""
    for folder in ("lists/partial", "archives/partial", "empty"):
        (work / folder).mkdir(parents=True)
    (work / "status").touch()
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (work / "sources.list").write_text(f"deb [arch=amd64 signed-by={keyring}] {_mirror()} {release} main\n")
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "empty",
        "Dir::Etc::PreferencesParts": work / "empty",
        "Dir::State": work,
        "Dir::State::Lists": work / "lists",
        "Dir::State::status": work / "status",
        "Dir::Cache": work,
        "Dir::Cache::Archives": work / "archives",
        "APT::Architecture": "amd64",
        "APT::Install-Recommends": "false",
        "Acquire::Languages": "none",
        "Acquire::Retries": "3",
        "Debug::NoLocking": "true",
    }
    # This machine's hooks act on its own package cache.
    (work / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")
    options = [f"-c={work / 'apt.conf'}", *(f"-o{key}={value}" for key, value in settings.items())]
    run("apt-get", *options, "update", "--error-on=any")
    run("apt-get", *options, "install", "--download-only", "--yes", *packages)
    return sorted((work / "archives").glob("*.deb"))


def _unpack(archives: list[Path], root: Path) -> None:
    """Unpack into a merged /usr. No maintainer script runs, so no chroot is needed."""
    for folder in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    unwanted = [f"--exclude=./usr/share/{folder}" for folder in ("doc", "man", "locale", "info")]
    for archive in archives:
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as reader:
            run("tar", "-xp", "--keep-directory-symlink", *unwanted, "-C", root, stdin=reader.stdout)
        if reader.returncode:
            raise LabError(f"dpkg-deb could not read {archive}.")


def fill(root: Path, release: str, packages: list[str], only: tuple[str, ...] = ("",)) -> None:
    """Unpack `packages` and all that they depend on, or only the archives whose names begin in one of these ways."""
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        archives = _download(release, packages, Path(scratch))
        _unpack([archive for archive in archives if archive.name.startswith(only)], root)


def program_of(package: str, name: str, release: str = "bookworm") -> Path:
    """Return a program from a package that is only unpacked. Installing it would start a service on this machine."""
    return file_of(package, f"usr/bin/{name}", release)


def file_of(package: str, path: str, release: str = "bookworm") -> Path:
    def build(folder: Path) -> None:
        with step(f"Downloading {package}"):
            fill(folder, release, [package], only=(f"{package}_",))

    return cached(package, f"{release} package".encode(), build) / path


def command_from(root: Path, program: str) -> list[str]:
    """Return the command that runs a program of an unpacked system on this machine, with that system's libraries."""
    libraries = root / LIBRARIES
    return [str(libraries / LOADER), "--library-path", str(libraries), f"{root}{program}"]


def _mirror() -> str:
    releases = {platform.freedesktop_os_release().get("VERSION_CODENAME"), "stable", "oldstable", "testing", "sid"}
    listing = run("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(COMPONENT) $(REPO_URI)")
    for release, component, mirror in (line.split(" ", 2) for line in listing.splitlines()):
        if release in releases and component == "main" and "debian" in mirror:
            return mirror
    raise LabError("apt's sources name no Debian mirror. The lab builds its nodes on a Debian machine.")
