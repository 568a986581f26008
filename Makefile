PYTHON ?= python3
TOX = .venv/bin/tox

.PHONY: test demo bench fuzz mutation generate lock image-test

test: $(TOX)
	$(TOX) run

demo: $(TOX)
	@echo "Setting up; the first run installs the package and fetches the control plane."
	@$(TOX) run -qq -e demo

bench fuzz mutation generate lock: $(TOX)
	$(TOX) run -q -e $@ -- $(ARGS)

image-test:
	sh lab/image.sh

$(TOX): requirements/development.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint $< tox
	@touch $@
