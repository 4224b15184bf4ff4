"""Where each release of containerd keeps a setting.

Version 3 of the config (containerd 2.0) split the CRI plugin's table in three. Version 4 (containerd 2.3) moved the
sockets and ports into plugins. It still dumps their old tables, but does not heed them.
"""

from __future__ import annotations

from .dumped import Dump, Key, text_at, toml

CRI = ("plugins", "io.containerd.grpc.v1.cri")
IMAGES = ("plugins", "io.containerd.cri.v1.images")
RUNTIME = ("plugins", "io.containerd.cri.v1.runtime")
TRANSFER = ("plugins", "io.containerd.transfer.v1.local")
SERVERS = GRPC, TCP, TTRPC, DEBUG, METRICS = tuple(
    ("plugins", f"io.containerd.server.v1.{name}") for name in ("grpc", "grpc-tcp", "ttrpc", "debug", "metrics")
)
_OF_A_SOCKET = ("address", "uid", "gid")
_MESSAGE_SIZES = ("max_recv_message_size", "max_send_message_size")
# These have also changed their place within the table.
_MOVED: dict[Key, Key] = {
    (*CRI, "sandbox_image"): (*IMAGES, "pinned_images", "sandbox"),
    **{
        (*CRI, "containerd", name): (*IMAGES, name)
        for name in ("snapshotter", "disable_snapshot_annotations", "discard_unpacked_layers")
    },
}
_DROPPED = {
    *("default_runtime", "disable_cgroup", "no_pivot", "runtime_engine", "runtime_root", "sandbox_mode"),
    *("systemd_cgroup", "untrusted_workload_runtime"),
}
# Each row has the version of the config that moved a key, the old key and the new one.
_RENAMED: list[tuple[int, Key, Key]] = [
    (
        3,
        ("plugins", "io.containerd.internal.v1.restart", "interval"),
        ("plugins", "io.containerd.monitor.container.v1.restart", "interval"),
    ),
    (
        3,
        ("plugins", "io.containerd.monitor.v1.cgroups", "no_prometheus"),
        ("plugins", "io.containerd.monitor.task.v1.cgroups", "no_prometheus"),
    ),
    *((4, ("grpc", name), (*GRPC, name)) for name in (*_OF_A_SOCKET, *_MESSAGE_SIZES)),
    *((4, ("grpc", name), (*TCP, name)) for name in _MESSAGE_SIZES),
    *((4, ("grpc", f"tcp_{name}"), (*TCP, name)) for name in ("address", "tls_ca", "tls_cert", "tls_key")),
    (4, ("grpc", "tcp_tls_common_name"), (*TCP, "tls_common_name")),
    *((4, ("ttrpc", name), (*TTRPC, name)) for name in _OF_A_SOCKET),
    *((4, ("debug", name), (*DEBUG, name)) for name in _OF_A_SOCKET),
    (4, ("metrics", "address"), (*METRICS, "address")),
    (4, ("metrics", "grpc_histogram"), ("plugins", "io.containerd.metrics.v1.grpc-prometheus", "grpc_histogram")),
]


def is_split(values: Dump) -> bool:
    """Return whether the CRI plugin has three tables, as it has from containerd 2 on."""
    return _version(values) >= 3


def is_of_release_2_0(values: Dump) -> bool:
    """Return whether a dump is of containerd 2.0, which has the three tables and lacks a key that came with 2.1."""
    has_images = any(key[:2] == IMAGES for key in values)
    return has_images and _version(values) == 3 and (*IMAGES, "use_local_image_pull") not in values


def is_dropped(values: Dump, key: Key) -> bool:
    """Return whether this is a setting of containerd 1 that containerd 2 no longer has."""
    return is_split(values) and key not in values and key[:2] in (CRI, RUNTIME) and bool(_DROPPED.intersection(key))


def images(values: Dump) -> Key:
    return IMAGES if is_split(values) else CRI


def runtime(values: Dump) -> Key:
    return RUNTIME if is_split(values) else CRI


def aliases(values: Dump) -> dict[Key, list[Key]]:
    """Map each key that another release names differently to this release's keys. The CRI plugin's are left out."""
    found: dict[Key, list[Key]] = {}
    for since, old, new in _RENAMED:
        foreign, own = (old, new) if _version(values) >= since else (new, old)
        found.setdefault(foreign, []).append(own)
    return found


def successors(key: Key) -> list[Key]:
    """Return the keys that may stand for this one in the tables of later releases."""
    if key in _MOVED:
        return [_MOVED[key]]
    if key[:2] == CRI:
        return [(*table, *key[2:]) for table in (IMAGES, RUNTIME)]
    return [new for since, old, new in _RENAMED if old == key]


def placed(values: Dump, key: Key) -> Key:
    """Return the key that this containerd has for a setting, whichever release's table it was written for."""
    if key in aliases(values):
        return aliases(values)[key][0]
    if not is_split(values):
        moved_back = {new: old for old, new in _MOVED.items()}
        return moved_back.get(key) or ((*CRI, *key[2:]) if key[:2] in (IMAGES, RUNTIME) else key)
    if key[:2] != CRI or key in _MOVED:
        return _MOVED.get(key, key)
    known = {each[:3] for each in values}
    return next(((*table, *key[2:]) for table in (CRI, IMAGES, RUNTIME) if (*table, *key[2:3]) in known), key)


def with_settings(values: Dump, settings: Dump, socket: str) -> Dump:
    """Return `values` with each of the settings at the keys that this containerd heeds. It listens on `socket`."""
    renamed = aliases(values)
    # Before version 4, TCP shares the socket's message sizes. The socket's own come later, and so win.
    shared = [key for key in settings if key[:2] == TCP and key in renamed]
    ours = {
        place: settings[key]
        for key in [*shared, *(key for key in settings if key not in shared)]
        for place in renamed.get(key, [placed(values, key)])
    }
    result = {**values, **ours}
    if any(key[:2] == TTRPC and key in renamed for key in settings) and not text_at(values, "ttrpc", "address"):
        # Before version 4, a ttrpc socket with no address of its own gets the owner of the gRPC socket.
        owner: Dump = {("ttrpc", name): result[("grpc", name)] for name in ("uid", "gid")}
        return {**values, ("ttrpc", "address"): toml(f"{socket}.ttrpc"), **owner, **ours}
    return result


def _version(values: Dump) -> int:
    """Return the version of a dump. containerd 2 prints its newest, whatever its file has."""
    return int(values[("version",)])
