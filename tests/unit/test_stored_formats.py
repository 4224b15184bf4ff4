"""What we store on a node has its keys written out, and a newer format of any of it is refused before a change."""

import importlib
import json
import re

import pytest

from lab import planning
from lab.support import CHECKOUT
from plugins.module_utils.host.errors import NewerFormatError
from plugins.module_utils.host.store import Store
from plugins.module_utils.kubelet import give_way
from plugins.module_utils.run import formats, stored_specs
from plugins.module_utils.run.catalog import PARTS
from plugins.module_utils.runtime import fragments
from plugins.plugin_utils.inputs.request import ROLES

NODE_CODE = CHECKOUT / "plugins/module_utils"
LISTED = {f"{folder}/{store.name}": store for folder, stores in formats.STORES.items() for store in stores}
NEWER = {path: json.dumps({"format": store.format + 1}) for path, store in LISTED.items()}
NEWER["/etc/kubenode/kubelet.conf.d/90-kubenode.kubespray.json"] = '{"format": 2}'
NEWER["/etc/systemd/system/a.swap"] = "# kubenode-swap-format-2: {}"


def modules_with_a_store():
    paths = [path for path in NODE_CODE.rglob("*.py") if re.search(r"= Store\(", path.read_text())]
    return {path: ".".join(path.relative_to(CHECKOUT).with_suffix("").parts) for path in paths}


def test_the_check_for_newer_formats_has_every_store():
    modules = map(importlib.import_module, modules_with_a_store().values())
    found = {value for module in modules for value in vars(module).values() if isinstance(value, Store)}
    assert found == {*LISTED.values(), give_way.STORE}


@pytest.mark.parametrize("path", NEWER)
def test_a_newer_format_is_refused_by_the_plan_whatever_it_is_to_change(machine, path):
    machine.write(path, NEWER[path])
    with pytest.raises(NewerFormatError, match=re.escape(path)):
        planning.plan(machine, planning.node_spec({"node_tuning_sysctls": {"vm.swappiness": 5}}))


def test_no_stored_format_is_made_of_the_names_of_a_tuples_fields():
    for path in modules_with_a_store():
        assert not re.search(r"_asdict\(\)|\._fields|\(\*\*(stored|kept|fragment)", path.read_text()), path


def test_each_key_of_a_stored_spec_is_still_a_field_of_its_part():
    specs = planning.node_spec({}, ROLES).parts
    for name, keys in stored_specs.KEYS_OF_0_3.items():
        stored = stored_specs.write(name, specs[name])
        assert stored_specs.read(name, {key: stored[key] for key in keys}) is not None
    assert stored_specs.KEYS_OF_0_3.keys() == PARTS.keys()


def test_containerds_record_is_read_and_written_as_the_last_release_wrote_it():
    fragment = {
        "settings": [[["debug", "level"], "warn"]],
        "parallel_pulls": 2,
        "max_downloads": 0,
        "leaves_limit": False,
    }
    stored = {"format": 1, "parts": {"a": {**fragment, "logins": {}, "hosts_folder": "/x", "replaces_inline": {}}}}
    assert fragments.as_text(fragments.parse(stored)) == json.dumps(stored)
