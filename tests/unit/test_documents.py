"""Parsed YAML is remembered, which no reader may notice."""

import pytest
import yaml

from plugins.module_utils.host.documents import parse_mapping
from plugins.module_utils.host.errors import ProvisionError


def test_a_reader_that_changes_its_copy_changes_no_other():
    parse_mapping("pools: [a]", "config.yaml")["pools"].append("b")
    assert parse_mapping("pools: [a]", "config.yaml") == {"pools": ["a"]}


def test_an_error_names_each_file_that_has_it():
    for name in ("one.yaml", "other.yaml", "one.yaml"):
        with pytest.raises(ProvisionError, match=f"^{name} is not valid YAML"):
            parse_mapping("pools: [a", name)


@pytest.mark.parametrize(("length", "parses"), [(100, 1), (20_000, 2)])
def test_only_a_short_text_is_remembered(monkeypatch, length, parses):
    real, calls = yaml.safe_load_all, []
    monkeypatch.setattr(yaml, "safe_load_all", lambda text: calls.append(text) or real(text))
    for _ in range(2):
        assert parse_mapping(f"remembered: {'a' * length}", "config.yaml") == {"remembered": "a" * length}
    assert len(calls) == parses
