"""One guard for each value of the kernel, whether it comes as a sysctl, a module option or a kernel argument."""

from __future__ import annotations

import re
from typing import Iterator, Mapping, NamedTuple, Sequence

from ..boot import arguments
from ..host import conf_folders, page_pool, proc
from ..host.root import Root
from ..tuning import blocked_modules, hugepages, module_options, modules, sysctl_keys, sysctls, transparent_pages
from . import sysctl_harm

_ARGUMENTS = "node_boot_kernel_args"
_OPTIONS = "node_tuning_module_options"
_BUCKETS = "net.netfilter.nf_conntrack_buckets"
_CONNECTIONS = ("net.netfilter.nf_conntrack_max", "net.nf_conntrack_max")
_CONNECTIONS_FOR_A_BUCKET = 8
_IPVS_BITS = "ip_vs.conn_tab_bits"
_MOST_IPVS_BITS = 27
_TRANSPARENT = "transparent_hugepage"
# The sysctl that each of these module options, kernel arguments and older names sets.
_SYSCTL_OF = {
    "nf_conntrack.hashsize": _BUCKETS,
    "nf_conntrack.acct": "net.netfilter.nf_conntrack_acct",
    "nf_conntrack.tstamp": "net.netfilter.nf_conntrack_timestamp",
    "ipv6.disable_ipv6": "net.ipv6.conf.all.disable_ipv6",
    "hostname": "kernel.hostname",
    "nmi_watchdog": "kernel.nmi_watchdog",
    "numa_balancing": "kernel.numa_balancing",
    _CONNECTIONS[1]: _CONNECTIONS[0],
    **{name: f"kernel.{name}" for name in ("hung_task_panic", "softlockup_panic", "panic_on_warn", "watchdog_thresh")},
}
_SAME_AS = {
    "nomodule": "sysctl.kernel.modules_disabled=1",
    "oops=panic": "sysctl.kernel.panic_on_oops=1",
    "numa_balancing=enable": "numa_balancing=1",
    "numa_balancing=disable": "numa_balancing=0",
}


class _Claim(NamedTuple):
    """A value that one variable gives."""

    name: str
    """The sysctl's name if there is one, and else that of the kernel argument."""
    value: str
    said: str
    """How the user has put it."""
    variable: str


def problems(future: Root, words: Sequence[str], needs: Mapping[str, str]) -> Iterator[str]:
    """Judge our files as they are at `future`, and these kernel arguments of the user's.

    `needs` are the modules that the node cannot do without, each with the reason.
    """
    indirect = [*_of_options(future), *_of_arguments(future, words)]
    every = [*indirect, *_of_files(future)] if indirect else []
    yield from _contradictions(every)
    values = {claim.name: sysctl_keys.canonical(claim.name, claim.value) for claim in every}
    for claim in indirect:
        for problem in _harm(future, claim, values):
            yield f"{claim.variable} has {claim.said}. {problem}"
    if values.get("ipv6.disable", "0") != "0":
        for claim in (claim for claim in every if claim.name.startswith("net.ipv6.")):
            yield f"With ipv6.disable=1 the kernel has no {claim.name}, which {claim.variable} sets. Remove one."
    for name in sorted(modules.barred_by(words).intersection(needs)):
        yield f"{_ARGUMENTS} keeps {name} out, but {needs[name]}. Remove it here."
    loading = [word for word in words if arguments.name_of(word) in ("modules_load", "rd.modules_load")]
    loaded = {modules.plain(name) for word in loading for name in word.partition("=")[2].split(",")}
    for name in sorted(loaded.intersection(blocked_modules.blocked(future))):
        yield f"{_ARGUMENTS} loads {name}, but node_tuning_blocked_modules has it. Remove one of them."


def _of_options(root: Root) -> Iterator[_Claim]:
    for module, values in module_options.in_our_file(root).items():
        for name, value in values.items():
            yield _claim(f"{module}.{name}", value, f"{module} {name}={value}", _OPTIONS)


def _of_arguments(root: Root, words: Sequence[str]) -> Iterator[_Claim]:
    # Of several words with one name, the last counts.
    last = {arguments.name_of(_SAME_AS.get(word, word)): word for word in words}
    for name, word in last.items():
        spelled, dummy, value = _SAME_AS.get(word, word).partition("=")
        if spelled.startswith("sysctl."):
            yield _sysctl(sysctl_keys.dotted(spelled[len("sysctl.") :]), value, word, _ARGUMENTS)
        else:
            yield _claim(name, value, word, _ARGUMENTS)
    for size, count in arguments.huge_pages(words).items():
        yield _Claim(_pages(root, size), str(count), f"hugepages={count}", _ARGUMENTS)


def _claim(name: str, value: str, said: str, variable: str) -> _Claim:
    return _sysctl(name, module_options.canonical(value), said, variable)


def _sysctl(name: str, value: str, said: str, variable: str) -> _Claim:
    return _Claim(_SYSCTL_OF.get(name, name), value, said, variable)


def _of_files(root: Root) -> Iterator[_Claim]:
    for file in sysctls.our_files(root):
        variable = "node_tuning_sysctls" if file == sysctls.file_of("node_tuning") else file
        for each in sysctl_keys.in_file(root, file).values():
            yield _sysctl(each.name, each.value, f"{each.name}: {each.value}", variable)
    for line in conf_folders.lines(root, transparent_pages.FILE):
        yield _Claim(_TRANSPARENT, line.split()[-1], line.split()[-1], "node_tuning_transparent_hugepages")
    for kibibytes, count in re.findall(r"(?m)^w! \S+-(\d+)kB/.* (\d+)$", root.read_optional(hugepages.FILE) or ""):
        yield _Claim(_pages(root, int(kibibytes) * 1024), count, count, "node_tuning_hugepages")


def _pages(root: Root, size: int) -> str:
    return hugepages.SYSCTL if size in (0, page_pool.default_size(root)) else page_pool.resource(size)


def _contradictions(claims: Sequence[_Claim]) -> Iterator[str]:
    first: dict[str, _Claim] = {}
    for claim in claims:
        other = first.setdefault(claim.name, claim)
        if not sysctl_keys.are_same(claim.name, other.value, claim.value):
            yield (
                f"{other.variable} has {other.said}, but {claim.variable} has {claim.said}. They are one value of the "
                "kernel, so remove one of them."
            )


def _harm(root: Root, claim: _Claim, values: Mapping[str, str]) -> Iterator[str]:
    """Say what harm a claim would do, beside the `values` of all claims."""
    file, number = sysctls.file_of("node_tuning"), int(claim.value) if claim.value.isdecimal() else 0
    together = next((names for names in sysctl_harm.JUDGED_TOGETHER if claim.name in names), [claim.name])
    yield from sysctl_harm.problems(root, file, {name: values[name] for name in together if name in values})
    sizes_table = claim.name == _BUCKETS and "hashsize" in claim.said and number
    if sizes_table and not {*sysctl_keys.at_boot(root), *values} & set(_CONNECTIONS):
        # The module works its limit out from that size when it is loaded.
        limit = number * _CONNECTIONS_FOR_A_BUCKET
        if any(sysctl_harm.problems(root, file, {_CONNECTIONS[0]: str(limit)})):
            least = sysctl_harm.LEAST[_CONNECTIONS[0]] // _CONNECTIONS_FOR_A_BUCKET
            yield f"After a boot, {_CONNECTIONS[0]} is {limit} then. Give at least {least}, or set that sysctl too."
    if claim.name == _IPVS_BITS:
        maximum = int(proc.memory(root, "MemTotal") * sysctl_harm.MOST_TAKEN / 8).bit_length() - 1
        if min(number, _MOST_IPVS_BITS) > maximum:
            yield f"That table would take over a quarter of this node's memory. Give at most {maximum}."
