"""Take each secret out of the items, before they leave the node."""

from __future__ import annotations

import hmac
from typing import Any

from ..host.secrets import Secrets, may_be_secret, names_a_secret
from ..tuning import sysctls
from .item import SECRET, Item

_NO_REASON = "A run would change it or refuse it."


def masked(item: Item, salt: str, known: Secrets) -> Item:
    """Return the item with a mark in the place of each secret text. `known` are those that earlier runs have set."""

    def mark(text: str, beginning: str = "") -> dict[str, str]:
        return {SECRET: hmac.new(salt.encode(), text.encode(), "sha256").hexdigest(), "beginning": beginning}

    def within(value: Any, is_secret: bool) -> Any:
        if isinstance(value, dict) and SECRET in value:
            return value
        if isinstance(value, dict):
            return {key: within(each, is_secret or _is_secret_key(item, key)) for key, each in value.items()}
        if isinstance(value, list):
            return [within(each, is_secret) for each in value]
        name, equals, text = str(value).partition("=")
        if item.variable == "node_boot_kernel_args" and may_be_secret(str(value)):
            return mark(text, name + equals)
        return mark(value) if isinstance(value, str) and (is_secret or known.are_in(value)) else value

    value = within(item.value, item.variable == "node_tuning_sysctls" and sysctls.is_secret(item.key))
    # A reason may quote a secret, such as the value that the kernel has in place of the file's.
    has_reason_to_hide = item.why_not and value != item.value
    return item._replace(value=value, why_not=_NO_REASON if has_reason_to_hide else known.hide(item.why_not))


def _is_secret_key(item: Item, key: str) -> bool:
    return key == "header" or (item.variable == "node_tuning_module_options" and names_a_secret(key))
