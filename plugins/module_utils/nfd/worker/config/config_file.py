"""Stock NFD's nfd-worker.conf, plus `rules` for what an nfd-master would run, and the section `kubenode`."""

from __future__ import annotations

from typing import Any, NamedTuple

from ....host.documents import parse_mapping
from ....host.errors import ProvisionError, quoted, suggestion
from ....host.root import CONFIG_DIR, Root
from ....host.times import parse_duration
from ...discovery.settings import PCI_FIELDS, USB_FIELDS, DeviceFilter, Settings
from ...labels import custom
from ...labels.options import ALL_SOURCES, CUSTOM, KNOWN_SOURCES, LabelOptions
from ...rules.patterns import compile_pattern
from ...rules.shapes import mapping, text, texts, within
from . import service_options
from .service_options import ServiceOptions

CONFIG_FILE = f"{CONFIG_DIR}/nfd-worker.conf"
_CORE = ("featureSources", "labelSources", "labelWhiteList", "noPublish", "sleepInterval", "sources")
# These shape the NodeFeature object or, with klog, stock NFD's log, and no label.
_CORE_OF_OBJECT = ("klog", "noOwnerRefs", "ownerRefs", "noPublishFeatures")
_DEVICE_KEYS = ("deviceClassWhitelist", "deviceLabelFields")


class Config(NamedTuple):
    labels: LabelOptions = LabelOptions()
    service: ServiceOptions = ServiceOptions()
    sleep_interval: float = 60
    owned_by_node: bool = True
    unpublished_features: tuple[str, ...] = ()


def installed(root: Root) -> Config:
    """Return the config of the worker on this machine, or the defaults if it has none."""
    return from_text(root.read_optional(CONFIG_FILE) or "", CONFIG_FILE)


def from_text(content: str, origin: str) -> Config:
    return parse(parse_mapping(content, origin), origin)


def parse(document: object, origin: str) -> Config:
    """Read the worker's config, and refuse what we cannot honour.

    An option that is silently ignored means wrong labels.
    """
    top = mapping(document, origin, ("core", "sources", "rules", "kubenode"))
    with within(origin):
        core = mapping(top.get("core"), "core", _CORE + _CORE_OF_OBJECT)
        sources = mapping(top.get("sources"), "sources", KNOWN_SOURCES)
        for key in ("noPublish", "noOwnerRefs"):
            if not isinstance(core.get(key, False), bool):
                raise ProvisionError(f"core.{key} is {quoted(core[key])}. Use true or false.")
        service = service_options.parse(top.get("kubenode"), "kubenode")
        with within("core.labelWhiteList"):
            allowed = compile_pattern(core.get("labelWhiteList", ""))
        with within("sources.custom"):
            custom_rules = custom.checked(sources.get(CUSTOM))
        # `sources` is the old name of `labelSources`, and in stock NFD it wins.
        label_key = "sources" if "sources" in core else "labelSources"
        labels = LabelOptions(
            feature_sources=_sources(core.get("featureSources", ["all"]), "core.featureSources"),
            label_sources=_sources(core.get(label_key, ["all"]), f"core.{label_key}"),
            allowed=allowed,
            policy=service.label_policy,
            settings=_settings(sources),
            custom_rules=custom_rules,
            rules=custom.checked(top.get("rules")),
            follows_cluster=service.cluster_rules,
            sets_taints=service.rule_taints,
        )
        return Config(
            labels=labels,
            service=service._replace(publish="none") if core.get("noPublish") else service,
            sleep_interval=_interval(core.get("sleepInterval", "60s")),
            owned_by_node=not core.get("noOwnerRefs") and "node" in _list(core, "core", "ownerRefs", ("node",)),
            unpublished_features=_list(core, "core", "noPublishFeatures", ()),
        )


def _interval(value: object) -> float:
    seconds = 0 if value in (0, "0") else parse_duration(str(value).lstrip("-"))
    if seconds is None:
        raise ProvisionError(f"core.sleepInterval is {quoted(value)}. Give a duration with a unit, such as 60s or 5m.")
    # As in stock NFD: never more often than each second, and never at all if it is not positive.
    return max(seconds, 1) if seconds and not str(value).startswith("-") else float("inf")


def _sources(value: object, where: str) -> frozenset[str]:
    chosen: set[str] = set()
    for item in texts(value, where):
        if item == "all":
            chosen |= ALL_SOURCES
        elif item.startswith("-") and item[1:] in KNOWN_SOURCES:
            chosen.discard(item[1:])
        elif item in KNOWN_SOURCES:
            chosen.add(item)
        else:
            raise ProvisionError(f"{where} names the unknown source {item}. {suggestion(item, KNOWN_SOURCES)}")
    return frozenset(chosen)


def _settings(sources: dict[str, Any]) -> Settings:
    default = Settings()
    for name in sorted(set(sources) - {"cpu", "kernel", "pci", "usb", CUSTOM}):
        mapping(sources[name], f"sources.{name}", ())
    cpu = mapping(sources.get("cpu"), "sources.cpu", ["cpuid"])
    cpuid = mapping(cpu.get("cpuid"), "sources.cpu.cpuid", ("attributeBlacklist", "attributeWhitelist"))
    kernel = mapping(sources.get("kernel"), "sources.kernel", ("kconfigFile", "configOpts"))
    return Settings(
        _list(cpuid, "sources.cpu.cpuid", "attributeBlacklist", default.cpuid_hidden),
        _list(cpuid, "sources.cpu.cpuid", "attributeWhitelist", default.cpuid_only),
        text(kernel.get("kconfigFile", ""), "sources.kernel.kconfigFile"),
        _list(kernel, "sources.kernel", "configOpts", default.kconfig_options),
        _device_filter(sources.get("pci"), "sources.pci", default.pci, PCI_FIELDS),
        _device_filter(sources.get("usb"), "sources.usb", default.usb, USB_FIELDS),
    )


def _list(section: dict[str, Any], where: str, key: str, default: tuple[str, ...]) -> tuple[str, ...]:
    return texts(section[key], f"{where}.{key}") if key in section else default


def _device_filter(given: object, where: str, default: DeviceFilter, known: tuple[str, ...]) -> DeviceFilter:
    section = mapping(given, where, _DEVICE_KEYS)
    fields = _list(section, where, "deviceLabelFields", ())
    for field in fields:
        if field not in known:
            raise ProvisionError(f"{where}.deviceLabelFields names {field}. {suggestion(field, known)}")
    classes = tuple(prefix.lower() for prefix in _list(section, where, "deviceClassWhitelist", default.classes))
    # A label has the fields in NFD's order, whatever the order in the list.
    return DeviceFilter(classes, tuple(field for field in known if field in fields) or default.fields)
