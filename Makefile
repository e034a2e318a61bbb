PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
EXTRAS ?= test

.PHONY: install demo test

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -e ".[$(EXTRAS)]"
	touch $@

demo: install
	$(VENV)/bin/gaussjax demo

test: install
	$(VENV)/bin/pytest -q -n 2
