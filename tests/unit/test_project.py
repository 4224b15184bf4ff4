import ast
import collections
import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from lab import kubespray_page, reference
from lab.collection import THIRD_RELEASE, TOOLS, install_commit, install_from_git
from lab.main_job import MAIN_JOB
from lab.support import CHECKOUT, run
from plugins.module_utils.kubespray import table
from plugins.module_utils.run.catalog import PARTS
from plugins.plugin_utils.inputs.argument_specs import OF_ROLE, VARIABLES

HELM_PLUGIN = "scripts/helm/plugin.yaml"
LAYERS = [
    *(
        "host",
        "api",
        "runtime",
        "kubelet",
        "nfd",
        "engine",
        "tuning",
        "boot",
        "kubespray",
        "swap",
        "pulls",
        "labelling",
    ),
    *("checks", "proof", "resources", "parts", "run", "audit", "capture", "calls"),
]
NODE_CODE = CHECKOUT / "plugins/module_utils"


def test_imports_point_up_the_layers_and_never_to_ansible():
    top = NODE_CODE
    paths = [path.relative_to(top) for path in top.glob("*/**/*.py")]
    assert {path.parts[0] for path in paths} == set(LAYERS)
    # `calls` is the top, where the internal modules hand over.
    for path in (path for path in paths if path.parts[0] != "calls"):
        tree = ast.parse((top / path).read_text(), feature_version=(3, 8))
        for found in (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)):
            package = (found.module or "").partition(".")[0]
            assert package != "ansible", path
            assert found.level < len(path.parts) or LAYERS.index(package) < LAYERS.index(path.parts[0]), path


def test_parts_are_the_roles_and_name_no_other_part():
    files = {path.stem: path.read_text() for path in NODE_CODE.glob("parts/*.py")}
    assert files.keys() == PARTS.keys() == OF_ROLE.keys() - {"nfd_cluster"}
    for name, text in files.items():
        nodes = list(ast.walk(ast.parse(text)))
        assert not [node for node in nodes if isinstance(node, ast.ImportFrom) and node.level == 1], name
        assert not {node.value for node in nodes if isinstance(node, ast.Constant)} & PARTS.keys() - {name}, name


def test_the_engine_knows_only_the_host():
    text = "".join(path.read_text() for path in NODE_CODE.glob("engine/*.py"))
    assert set(re.findall(r"from \.\.(\w+)", text)) == {"host"}


@pytest.mark.parametrize(
    ("pattern", "places"),
    [
        pytest.param(r"time\.sleep\(", {"waiting.py", "exporter.py"}, id="waiting, and the pause of a server's loop"),
        pytest.param(r"subprocess\.(run|Popen)\(", {"commands.py", "exec_plugin.py"}, id="commands"),
        pytest.param(r'"systemctl", "restart"', {"actions.py"}, id="restarts"),
        pytest.param(r"json\.load\(stream", {"store.py"}, id="state files"),
    ],
)
def test_there_is_one_way_to_do_each_shared_thing(pattern, places):
    assert {path.name for path in CHECKOUT.glob("plugins/**/*.py") if re.search(pattern, path.read_text())} == places


def test_only_one_package_uses_what_is_private_to_ansible():
    documented = "errors|module_utils|plugins|utils.display"
    private = re.compile(
        rf"from ansible\.(?!{documented})|\"_ansible_|ansible\._|(?<!self)\._(?!_|replace|asdict|fields)\w"
    )
    paths = [*CHECKOUT.glob("plugins/**/*.py"), *CHECKOUT.glob("playbooks/**/*.py")]
    of_controller = (path for path in paths if path.relative_to(CHECKOUT).parts[1] not in ("module_utils", "modules"))
    texts = {path: re.sub(r"provision\._|os\._exit", "", path.read_text()) for path in of_controller}
    assert {path.parent.name for path, text in texts.items() if private.search(text)} == {"ansible_private"}


def test_no_two_classes_have_one_name():
    names = [
        name for path in CHECKOUT.glob("plugins/**/*.py") for name in re.findall(r"(?m)^class (\w+)", path.read_text())
    ]
    repeated = {name for name, count in collections.Counter(names).items() if count > 1}
    # Ansible asks for the first three, and each part has its own `Spec`.
    assert repeated == {"ActionModule", "FilterModule", "ModuleDocFragment", "Spec"}


def test_the_first_hook_is_run_by_one_file_of_tasks():
    files = [*CHECKOUT.glob("roles/*/tasks/*.yml"), *CHECKOUT.glob("playbooks/**/*.yml")]
    assert [path.name for path in files if "kubelet_before_restart" in path.read_text()] == ["before_hook.yml"]


def test_the_facts_module_loads_no_api_client():
    """A node compiles a module's imports anew for each run, and the client is slow to load."""
    program = "import sys, plugins.modules.node_features; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT, text=True).split()
    assert "plugins.module_utils.nfd.labels.collector" in loaded
    assert "plugins.module_utils.api.client" not in loaded


def test_a_step_of_the_lock_loads_nothing_that_looks_at_the_node():
    program = "import sys, plugins.module_utils.calls.bookkeeping; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT, text=True)
    assert set(re.findall(r"module_utils\.(\w+)\.", loaded)) == {"calls", "host", "run"}


def test_every_link_in_the_docs_leads_to_a_file_and_a_heading():
    for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("roles/*/README.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in (re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings), (
                page,
                anchor,
            )


def test_the_readme_shows_the_job_that_the_lab_runs():
    first = re.search(r"```yaml\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)
    assert yaml.safe_load(first[1]) == MAIN_JOB


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_an_install_holds_the_collection_and_nothing_else(installed, tmp_path, source):
    folder = (
        installed if source == "tarball" else install_from_git(tmp_path)
    ) / "ansible_collections/kubenode/provision"
    assert {path.name for path in folder.iterdir()} - {"FILES.json", "MANIFEST.json"} == {
        "CHANGELOG.md",
        "LICENSE",
        "README.md",
        "docs",
        "meta",
        "playbooks",
        "plugins",
        "roles",
        "scripts",
        "tests",
    }
    assert [path.name for path in (folder / "tests").iterdir()] == ["lab"]
    assert "pycache" not in (folder / "FILES.json").read_text()


def test_the_readmes_install_replaces_the_last_release(tmp_path):
    """ansible-galaxy does nothing if the version that it finds is the checkout's."""
    manifest = install_commit(tmp_path, THIRD_RELEASE) / "ansible_collections/kubenode/provision/MANIFEST.json"
    command = [TOOLS / "ansible-galaxy", "collection", "install", "."]
    run(*command, cwd=CHECKOUT, env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path)}, input="")
    newest = re.findall(r"(?m)^## (.*)", (CHECKOUT / "CHANGELOG.md").read_text())[0]
    assert json.loads(manifest.read_text())["collection_info"]["version"] == newest
    assert manifest.with_name("CHANGELOG.md").read_text() == (CHECKOUT / "CHANGELOG.md").read_text()


def test_the_helm_plugin_has_the_collections_version():
    plugin, collection = (yaml.safe_load((CHECKOUT / name).read_text()) for name in (HELM_PLUGIN, "galaxy.yml"))
    assert plugin["version"] == collection["version"]


@pytest.mark.parametrize("page", [reference, kubespray_page])
def test_a_generated_page_is_that_of_its_source(page):
    assert page.PAGE.read_text() == page.text(), "Run `make defaults`."


def test_each_roles_readme_lists_its_variables():
    for path, text in reference.readmes().items():
        assert path.read_text() == text, "Run `make defaults`."
        assert all(f"`{name}`" in text for name in OF_ROLE[path.parent.name])


def test_every_variable_that_the_docs_name_is_one_of_ours_and_each_of_ours_is_named():
    text = "".join(page.read_text() for page in CHECKOUT.glob("docs/*.md") if page.name != "architecture.md")
    named = set(
        re.findall(
            r"\b(?:kubelet|swap|image_pulls|node_(?:tuning|admin|runtime|boot)|nfd_worker|nfd_cluster|kubenode|feature)_[a-z_]*[a-z]\b(?!_)",
            text,
        )
    )
    others = {
        *("kubelet_config", "kubelet_facts", "nfd_worker_archive", "feature_file"),
        *(
            "kubelet_node_name",
            "kubenode_gate_phase",
            "kubenode_scheduling_overrides",
            "swap_sise",
            "swap_behavior",
            "swap_limit",
        ),
    }
    others.update(f"kubenode_{name}" for name in ("nodes", "to_change", "changed", "rolled_back", "failed", "down"))
    others.update(row.name for row in (*table.APPLIED, *table.LEFT_TO_KUBESPRAY))
    assert {name.partition("__")[0] for name in named} - others == set(VARIABLES)


def lab_tests(*options):
    """Return the ids of the lab tests that pytest chooses with these options."""
    command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", "tests/nodes", *options]
    return [line for line in subprocess.check_output(command, cwd=CHECKOUT, text=True).splitlines() if "::" in line]


def test_ci_runs_something_of_every_file_of_lab_tests_and_of_every_table_of_mistakes():
    in_ci, others = lab_tests("-m", "ci"), lab_tests("-m", "not ci and not kubespray")
    assert {test.partition("::")[0] for test in others} <= {test.partition("::")[0] for test in in_ci}
    tables = collections.Counter(test.partition("[")[0] for test in others if "mistakes.py" in test)
    assert {table for table, rows in tables.items() if rows > 2} <= {test.partition("[")[0] for test in in_ci}


def test_a_run_of_lab_tests_goes_on_where_it_was_stopped(tmp_path):
    def run(words):
        tests = "tests/nodes/test_every_part.py::test_a_part_has_values_of_its_own_for_all_five_cases"
        command = [sys.executable, "-m", "pytest", tests, "-k", words, f"--passed={tmp_path}/passed"]
        return subprocess.check_output(command, cwd=CHECKOUT, text=True).splitlines()[-1]

    assert " 1 passed, " in run("swap")
    assert " 1 passed, 1 skipped, " in run("swap or kubelet")
