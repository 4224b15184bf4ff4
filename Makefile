VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export LC_ALL := C.UTF-8
LAB := PYTHONPATH=tests $(VENV)/bin/python -m lab
PYTEST := $(VENV)/bin/pytest --numprocesses=3
# Without KVM, these are what fits in an hour on two slow cores.
SCENARIOS := layouts mistakes upgrade rolling
ALL_SCENARIOS := mistakes crashes changes rolling layouts default swap tuning recipes upgrade pull yours
ONE_NODE = $(filter-out rolling,$(SCENARIOS))
DEMO_LOG := demo.log
PACKAGES := ca-certificates debian-archive-keyring e2fsprogs fakeroot git kmod openssh-client python3-venv \
	qemu-system-x86 qemu-utils socat util-linux
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends

.PHONY: demo test quick lint types unit api slow versions molecule matrix containerd-1 containerd-2 kubelets
.PHONY: kubespray defaults conform bench compare peers setup lab packages

demo:
	@echo "==> Installing the tools and building a node's image, which takes minutes the first time. Logs go to $(DEMO_LOG)."
	@$(MAKE) lab >$(DEMO_LOG) 2>&1 || { tail -n 20 $(DEMO_LOG); exit 1; }
	@$(LAB) demo $(DEMO_LOG)

test: lint types unit api slow versions conform molecule

quick: types
	$(PYTEST) -m "not slow"

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ansible-lint

types: $(VENV)/installed
	$(VENV)/bin/mypy

unit api: $(VENV)/installed
	$(PYTEST) -m "not slow" tests/$@

slow: $(VENV)/installed
	@command -v chromium >/dev/null || { $(SUDO) apt-get update && $(APT_INSTALL) chromium; }
	$(PYTEST) -m slow

# The oldest ansible-core with the oldest Python for nodes, and the newest with the newest.
versions: .venv-2.18/installed .venv-2.22/installed
	KUBENODE_NODE_PYTHON=3.8 KUBENODE_ANSIBLE_BIN=$(CURDIR)/.venv-2.18/bin $(PYTEST) -m "not slow"
	KUBENODE_NODE_PYTHON=3.15 KUBENODE_ANSIBLE_BIN=$(CURDIR)/.venv-2.22/bin $(PYTEST) -m "not slow"

# Two nodes at a time, and rolling has two of its own. The others print when they have ended.
molecule: setup
	$(if $(filter rolling,$(SCENARIOS)),$(MAKE) scenario-rolling)
	$(if $(ONE_NODE),$(MAKE) --jobs=2 --output-sync=target $(ONE_NODE:%=scenario-%))

scenario-%:
	$(VENV)/bin/molecule test -s $*

matrix: setup
	KUBENODE_THOROUGH=1 $(MAKE) molecule SCENARIOS="$(ALL_SCENARIOS)"
	$(MAKE) --jobs=2 --output-sync=target containerd-1 containerd-2 kubelets

containerd-1:
	for system in debian12 debian13; do \
		KUBENODE_THOROUGH=1 KUBENODE_LAB_SYSTEM=$$system PYTEST_ADDOPTS="-k test_pulls" \
			$(VENV)/bin/molecule test -s tuning || exit; \
	done

containerd-2:
	KUBENODE_THOROUGH=1 KUBENODE_LAB_SYSTEM=debian13-containerd2 PYTEST_ADDOPTS="-k 'cgroupDriver or podPidsLimit'" \
		$(VENV)/bin/molecule test -s mistakes

kubelets:
	for version in 1.31.4 1.32.3 1.33.4; do \
		KUBENODE_THOROUGH=1 KUBENODE_LAB_KUBELET=$$version PYTEST_ADDOPTS="-k systemd" \
			$(VENV)/bin/molecule test -s layouts || exit; \
	done

kubespray: lab
	$(VENV)/bin/python -m venv .venv-kubespray
	.venv-kubespray/bin/pip install --quiet --requirement \
		$(or $(KUBESPRAY),$(error Give a checkout of Kubespray: make kubespray KUBESPRAY=...))/requirements.txt
	KUBENODE_KUBESPRAY=$(abspath $(KUBESPRAY)) $(VENV)/bin/molecule test -s kubespray

defaults: $(VENV)/installed
	$(LAB) defaults

conform: $(VENV)/installed
	$(LAB) conform

bench: lab
	PYTHONPATH=.:tests $(VENV)/bin/python -m benchmarks $(if $(NFD),--nfd=$(NFD)) $(BENCH_FLAGS)

compare: lab
	$(LAB) compare $(or $(NFD_WORKER),$(error Give the path of a stock nfd-worker: make compare NFD_WORKER=...))

peers: $(VENV)/installed
	KUBENODE_NFD=$(or $(NFD),$(error Give a folder with a stock nfd-master and nfd-worker: make peers NFD=...)) \
		$(VENV)/bin/pytest tests/peers

setup: lab .venv-2.18/installed .venv-2.22/installed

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
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(VENV)/bin/pip install --requirement $<
	touch $@

.venv-2.18/installed: $(VENV)/installed
	$(VENV)/bin/python -m venv $(@D)
	$(@D)/bin/pip install "ansible-core>=2.18,<2.19"
	touch $@

# It needs a newer Python than Debian 12 has.
.venv-2.22/installed: $(VENV)/installed
	$$($(LAB) python 3.13) -m venv $(@D)
	$(@D)/bin/pip install "ansible-core>=2.22,<2.23"
	touch $@
