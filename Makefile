VENV := .venv
# Debian's own build runs Ansible a fifth faster than pyenv's.
PYTHON := /usr/bin/python3
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export LC_ALL := C.UTF-8
LAB := PYTHONPATH=tests $(VENV)/bin/python -m lab
PYTEST := $(VENV)/bin/pytest --numprocesses=3
ON_NODES := $(VENV)/bin/pytest tests/nodes --dist=loadgroup --no-loadscope-reorder --durations=10
# A node under User-Mode Linux mostly waits. More than two under QEMU make tests fail falsely.
UML_NODES := 6
UML_NODES_BESIDE_QEMU := 4
QEMU_NODES := 2
PASSED := .cache/matrix-passed
MATRIX := $(ON_NODES) --passed=$(PASSED)
DEMO_LOG := demo.log
PACKAGES := ca-certificates debian-archive-keyring e2fsprogs fakeroot git iproute2 kmod openssh-client procps \
	python3-venv socat util-linux
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends

.PHONY: help demo test test-nodes quick lint types unit api slow versions matrix
.PHONY: kubespray defaults conform bench compare peers setup lab packages

help: ## List these targets
	@sed -n 's/^\([a-z -]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "%-12s %s\n", $$1, $$2 }'

demo: ## Boot a node, provision it, show the result and clean up
	@echo "==> Installing the tools and building a node's image, which takes minutes the first time. Logs go to $(DEMO_LOG)."
	@$(MAKE) lab >$(DEMO_LOG) 2>&1 || { tail -n 20 $(DEMO_LOG); exit 1; }
	@$(LAB) demo $(DEMO_LOG)

test: lint quick demo ## Lint, types, the unit and API tests, and the demo

# A whole control plane on one node needs a core to itself, or its API server times out. So it runs beside QEMU alone.
test-nodes: setup ## The lab tests that CI runs: a test of every file, and a sample of each table of mistakes
	$(ON_NODES) -m "ci and qemu" & qemu=$$!; status=0; \
		$(ON_NODES) -m ci -k test_control_plane || status=$$?; \
		$(ON_NODES) --numprocesses=$(UML_NODES_BESIDE_QEMU) -m "ci and not qemu" -k "not test_control_plane" || status=$$?; \
		wait $$qemu && exit $$status

quick: types ## Types, and the unit and API tests
	$(PYTEST) -m "not slow"

lint: $(VENV)/installed ## ruff and ansible-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ansible-lint

types: $(VENV)/installed ## mypy
	$(VENV)/bin/mypy

unit api: $(VENV)/installed ## One of the quick tiers
	$(PYTEST) -m "not slow" tests/$@

slow: $(VENV)/installed ## The unit and API tests that wait, repeat or need a browser
	@command -v chromium >/dev/null || { $(SUDO) apt-get update && $(APT_INSTALL) chromium; }
	$(PYTEST) -m slow

versions: .venv-2.16/installed .venv-2.22/installed ## Some quick tests with the oldest and newest Ansible and Python
	KUBENODE_NODE_PYTHON=3.8 KUBENODE_ANSIBLE_BIN=$(CURDIR)/.venv-2.16/bin $(PYTEST) -m portable
	KUBENODE_NODE_PYTHON=3.15 KUBENODE_ANSIBLE_BIN=$(CURDIR)/.venv-2.22/bin $(PYTEST) -m portable

matrix: setup ## The other lab tests. It goes on where it was stopped, and starts anew once all have passed
	$(MATRIX) --numprocesses=$(UML_NODES) -m "not (ci or kubespray or qemu)"; status=$$?; \
		$(MATRIX) --numprocesses=$(QEMU_NODES) -m "qemu and not (ci or kubespray)" && exit $$status
	rm $(PASSED)

kubespray: lab ## Take turns with the checkout of Kubespray at KUBESPRAY=
	$(VENV)/bin/python -m venv .venv-kubespray
	.venv-kubespray/bin/pip install --quiet --requirement \
		$(or $(KUBESPRAY),$(error Give a checkout of Kubespray: make kubespray KUBESPRAY=...))/requirements.txt
	KUBENODE_KUBESPRAY=$(abspath $(KUBESPRAY)) $(VENV)/bin/pytest -m kubespray tests/nodes

defaults: $(VENV)/installed ## Write the roles' defaults and the reference from the argument specs
	$(LAB) defaults

conform: $(VENV)/installed ## ansible-test sanity, antsibull-docs and galaxy-importer
	$(LAB) conform

bench: lab ## Measure the figures
	PYTHONPATH=.:tests $(VENV)/bin/python -m benchmarks $(if $(NFD),--nfd=$(NFD)) $(BENCH_FLAGS)

compare: lab ## Compare labels with those of a stock nfd-worker, at NFD_WORKER=
	$(LAB) compare $(or $(NFD_WORKER),$(error Give the path of a stock nfd-worker: make compare NFD_WORKER=...))

peers: $(VENV)/installed ## Test beside stock NFD's programs, in the folder NFD=
	KUBENODE_NFD=$(or $(NFD),$(error Give a folder with a stock nfd-master, nfd-worker and nfd-gc: make peers NFD=...)) \
		$(VENV)/bin/pytest tests/peers

setup: lab .venv-2.16/installed .venv-2.22/installed ## Install all that the tests need
	$(LAB) compile

lab: $(VENV)/installed
	$(LAB) build

packages:
	@if [ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(PACKAGES) 2>&1 | sort -u)" != installed ]; then \
		echo "==> Installing Debian packages"; \
		$(SUDO) apt-get update; \
		$(APT_INSTALL) $(PACKAGES); \
	fi

$(VENV)/installed: tests/requirements.txt | packages
	@echo "==> Installing Ansible and the test tools in $(VENV)"
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --requirement $<
	touch $@

.venv-2.16/installed: $(VENV)/installed
	$(VENV)/bin/python -m venv $(@D)
	$(@D)/bin/pip install "ansible-core>=2.16,<2.17"
	touch $@

# It needs a newer Python than Debian 12 has.
.venv-2.22/installed: $(VENV)/installed
	$$($(LAB) python 3.13) -m venv $(@D)
	$(@D)/bin/pip install "ansible-core>=2.22,<2.23"
	touch $@
