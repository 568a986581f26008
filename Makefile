PYTHON ?= python3
TOX = .venv/bin/tox
# The tests and the benchmark run on the image's Python, which the lab fetches.
LAB_TOX = python=$$(.venv/bin/python -m lab.tools python) && LAB_PYTHON_PATH=$$python $(TOX)
VERSION = $(shell $(PYTHON) -c 'import approver; print(approver.__version__)')
DIST ?= dist
BUILDAH ?= buildah
PLATFORMS ?= linux/amd64,linux/arm64
IMAGE = localhost/csr-approver:$(VERSION)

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
	sh lab/image.sh .tox/demo/bin/python

image:
	mkdir -p $(DIST)
	$(BUILDAH) build --platform $(PLATFORMS) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --manifest $(IMAGE) .
	$(BUILDAH) manifest push --quiet --all --rm $(IMAGE) oci-archive:$(DIST)/csr-approver-$(VERSION)-image.tar

dist: $(TOX)
	$(TOX) run -q -e $@ -- $(DIST) $(TAG)

$(TOX): requirements/development.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint $< tox filelock py-rattler
	@touch $@
