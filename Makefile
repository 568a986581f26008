PYTHON ?= python3
TOX = .venv/bin/tox
# The tests and the benchmark run on the image's Python, which the lab fetches.
LAB_TOX = python=$$(.venv/bin/python -m lab.tools python) && LAB_PYTHON_PATH=$$python $(TOX)
VERSION = $(shell $(PYTHON) -c 'import approver; print(approver.__version__)')
TAG ?= v$(VERSION)
DIST ?= dist
BUILDAH ?= buildah
PLATFORMS ?= linux/amd64,linux/arm64
IMAGE = localhost/csr-approver:$(VERSION)
BUILD_IMAGE = $(BUILDAH) build --platform $(PLATFORMS) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --manifest $(IMAGE) .
ARCHIVE = oci-archive:$(DIST)/csr-approver-$(VERSION)-image.tar

.PHONY: test quick release release-test e2e simulation demo bench fuzz mutation generate lock promise image-test pod-test image dist

test: $(TOX)
	$(LAB_TOX) run-parallel --parallel all --parallel-live

quick: $(TOX)
	$(LAB_TOX) run-parallel --parallel all --parallel-live -e ruff,imports,mypy,quick

demo: $(TOX)
	@echo "Setting up; the first run installs the package and fetches the control plane."
	@$(TOX) run -qq -e demo

e2e simulation bench fuzz mutation generate lock: $(TOX)
	$(LAB_TOX) run -q -e $@ -- $(ARGS)

promise: $(TOX)
	$(LAB_TOX) run -q -e $@ -- $(COMMIT)

image-test:
	sh lab/image.sh

pod-test: $(TOX)
	$(TOX) run -q -e demo --notest
	sh lab/image.sh .tox/demo/bin/python pod
release-test: $(TOX)
	$(TOX) run -q -e demo --notest
	sh lab/image.sh .tox/demo/bin/python release

image:
	mkdir -p $(DIST)
	$(BUILD_IMAGE)
	$(BUILDAH) manifest push --quiet --all --rm $(IMAGE) $(ARCHIVE)

dist: $(TOX)
	$(TOX) run -q -e $@ -- $(DIST) --tag $(TAG)

# The versions are compared first, as nothing that was pushed can be taken back. PLAIN_HTTP=1 is for a registry with no TLS.
release: $(TOX)
	@test -n "$(REGISTRY)" || { echo "Say where to push: make release REGISTRY=registry.example.com/team" >&2; exit 2; }
	$(TOX) run -q -e dist -- $(DIST) --tag $(TAG) --check
	mkdir -p $(DIST)
	$(BUILD_IMAGE)
	$(BUILDAH) manifest push --quiet --all $(IMAGE) $(ARCHIVE)
	$(BUILDAH) manifest push --quiet --all --rm $(if $(PLAIN_HTTP),--tls-verify=false) --digestfile $(DIST)/.digest \
		$(IMAGE) docker://$(REGISTRY)/csr-approver:$(VERSION)
	$(TOX) run -q -e dist -- $(DIST) --tag $(TAG) --registry $(REGISTRY) --digest "$$(cat $(DIST)/.digest)" $(if $(PLAIN_HTTP),--plain-http)

$(TOX): requirements/development.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint $< tox filelock py-rattler
	@touch $@
