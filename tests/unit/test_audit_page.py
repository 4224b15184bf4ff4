import json
import re
import textwrap

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from playwright.sync_api import sync_playwright

from lab.collection import Ansible
from lab.support import program
from plugins.module_utils.audit.findings import Finding
from plugins.module_utils.host.secrets import Secrets
from plugins.plugin_utils.audit import report

MARKUP = """</pre></td></table></script><img src=x onerror="window.hit=1"><b id='bold'>{{ 7*7 }}&amp;"""


def answer(number, text=""):
    found = [Finding(f"swap{text}", f"Unused.{text}", f"Use it.{text}", "advice").to_json()] * (number % 100 == 0)
    labels = {f"example.com/label-{each}": "true" for each in range(60)} | {f"rack{text}": f"r{number % 40}{text}"}
    texts = {name: f"{name}{text}" for name in ("layout", "version", "worker", "swap_behavior")}
    row = {"pulls": text or number % 12, "swap_mebibytes": 512, "gpus": {"allocatable": f"8{text}"}, **texts}
    change = {"what": f"kubelet maxPods{text}", "before": "110", "after": f"200{text}", "why": text}
    row["history"] = [
        {"time": "2030-01-31T12:00:00Z", "outcome": "kept", "error": text, "changes": [change], "more_changes": 0}
    ]
    return {"audit": {**row, "labels": labels, "config": {f"field{text}": text}, "findings": found}}


@pytest.fixture
def open_page(tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page, trouble = browser.new_page(), []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url.endswith("/audit.html") or trouble.append(request.url))

        def show(results):
            report.write(report.build(results, "now"), tmp_path)
            page.goto((tmp_path / "audit.html").as_uri())
            return page

        yield show
        browser.close()
    assert trouble == []


@pytest.mark.slow
def test_a_thousand_nodes_can_be_sorted_and_filtered(open_page):
    page = open_page({f"node-{number}": answer(number) for number in range(1000)})

    def column(index):
        cells = page.locator(f"#nodes tbody tr:not([hidden]) td:nth-child({index})").all_text_contents()
        return [text.strip() for text in cells]

    page.get_by_role("button", name="Pulls").click()
    assert list(map(int, column(4))) == sorted(number % 12 for number in range(1000))
    page.get_by_role("button", name="Pulls").click()
    assert column(4)[0] == "11"
    page.fill("#filter", "RACK=r20 node-1")
    assert sorted(column(1)) == ["node-100", "node-140", "node-180"]
    page.check("#troubled")
    assert (column(1), page.text_content("#count")) == (["node-100"], "1 of 1000")
    assert "kubelet maxPods: 110 → 200" in column(9)[0]
    assert page.locator("#findings summary").all_text_contents() == ["10 nodes"]


@pytest.mark.slow
def test_markup_in_every_text_field_stays_text(open_page):
    results = {f"a{MARKUP}": answer(0, MARKUP), "b": answer(1), "c": {"unreachable": True, "msg": MARKUP}}
    page = open_page(results)
    assert (page.locator("img, b").count(), page.locator("script").count(), page.evaluate("window.hit")) == (0, 1, None)
    cells = page.locator("#nodes tbody tr:first-child td, #findings tbody tr:last-child td").all_text_contents()
    assert [MARKUP in text for text in cells] == [True, False, *[True] * 12, False]
    assert MARKUP in page.text_content("#findings tbody tr:first-child")


def short_of_memory(number):
    found = Finding("reservation", f"They use {number % 50}Mi.", "Set `a: <b>`.").to_json()
    return {"audit": {**answer(1)["audit"], "findings": [found]}}


@pytest.mark.slow
def test_a_shared_finding_is_one_row_whose_code_is_code(open_page):
    page = open_page({f"node-{number}": short_of_memory(number) for number in range(1000)})
    assert page.locator("#findings summary").all_text_contents() == ["1000 nodes", "50 variants"]
    assert page.locator("#findings code").all_text_contents() == ["a: <b>"]
    assert "`" not in page.text_content("#findings")


def test_the_console_shows_a_shared_finding_in_three_lines():
    made = report.build({f"node-{number}": short_of_memory(number) for number in range(1000)}, "now")
    first, _, last = report.lines(made["findings"])
    assert (first.startswith("node-0, node-50, "), last.endswith("That also fixes 47 more.")) == (True, True)


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        pytest.param("r12", "rack=r12, not r123", "rack=(hidden), not r123", id="a short one only as a word"),
        pytest.param("correct-horse-battery", "xcorrect-horse-batteryx", "x(hidden)x", id="a long one anywhere"),
        pytest.param("correct-horse-battery", "is correct-horse-b... now", "is (hidden)... now", id="cut short"),
        pytest.param("example.com/secret", "example.com/rack", "example.com/rack", id="not what begins alike"),
        pytest.param('a"b\nsecond', r'"a\"b" second', '"(hidden)" (hidden)', id="each line, also as JSON"),
    ],
)
def test_a_vaulted_text_is_hidden_in_values_and_names(secret, text, shown):
    assert Secrets([secret]).hide({"labels": {text: [text, 5]}}) == {"labels": {shown: [shown, 5]}}


@pytest.mark.portable
def test_no_vaulted_value_reaches_the_report_or_the_console(installed, tmp_path):
    vault = VaultLib([("default", VaultSecret(b"password"))])
    inline = textwrap.indent(vault.encrypt("inline-hush").decode(), "  ")
    (tmp_path / "password").write_text("password")
    (tmp_path / "group_vars/all").mkdir(parents=True)
    (tmp_path / "group_vars/all/vault.yml").write_bytes(vault.encrypt("vault_state: filed-hush"))
    (tmp_path / "group_vars/all/plain.yml").write_text(
        f"swap_state: '{{{{ vault_state }}}}'\nkubelet_state: in-plain\nswap_size: !vault |\n{inline}"
    )
    inventory = json.dumps({"all": {"hosts": {"away": {"ansible_host": "127.0.0.1", "ansible_port": 1}}}})
    outcome = Ansible(installed, tmp_path).run("kubenode.provision.audit", inventory, "--vault-id=password", "-v")
    for text in (outcome.output, *(path.read_text() for path in (tmp_path / "kubenode-audit").iterdir())):
        assert ("hush" in text, "in-plain" in text, text.count("(hidden)") >= 2) == (False, True, True), text


def test_only_what_differs_is_listed_with_the_usual_value_first():
    made = report.build({"a": answer(1), "b": answer(121), "c": answer(41), "d": {"unreachable": True}}, "now")
    assert made["differences"] == [
        {"name": "pulls", "values": [{"value": "1", "hosts": ["a", "b"]}, {"value": "5", "hosts": ["c"]}]}
    ]


def test_the_playbook_fails_on_hosts_that_cannot_be_audited_and_still_writes_its_report(installed, tmp_path):
    away = {"ansible_host": "127.0.0.1", "ansible_port": 1}
    late = {"kubenode_hosts": "{{ lookup('pipe', 'sleep 0.5; echo all') }}"}  # It still comes first in the report.
    inventory = {"all": {"hosts": {"away": {**away, **late}, "typo": {**away, "swap_size": "4X"}}}}
    outcome = Ansible(installed, tmp_path).run("kubenode.provision.audit", json.dumps(inventory))
    findings = json.loads((tmp_path / "kubenode-audit/audit.json").read_text())["findings"]
    assert [(finding["host"], finding["kind"]) for finding in findings] == [
        ("away", "unreachable"),
        ("typo", "unreachable"),
        ("typo", "unchecked"),
    ]
    assert (outcome.code, outcome.changed, bool(re.search("swap_size is '4X'", outcome.output))) == (2, 0, True)
