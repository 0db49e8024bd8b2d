# Each target sets up all that it needs.
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/node_modules/.bin:$(CURDIR)/.tools/powershell/bin:$(PATH)
export CDK_DISABLE_CLI_TELEMETRY := true
# Without bytecode, every command that a test starts takes a second longer.
unexport PYTHONDONTWRITEBYTECODE
# One more than the cores, since many tests wait for fio or for a server.
WORKERS := $(shell expr $$(nproc 2>/dev/null || sysctl -n hw.ncpu) + 1)

.PHONY: demo test test-system test-platforms quick golden docs lint lock set-up test-tools system-test-tools

demo: set-up
	@$(BIN)/flipbench demo

# Each test is in one of these two. Those that measure real I/O run last, with the machine to themselves.
test: test-tools
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not system and not alone"
	$(BIN)/pytest -m "not system and alone"

test-system: system-test-tools
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "system and not alone"
	$(BIN)/pytest -m "system and alone"

# Windows under Wine, Arm under qemu, the guest's longest cases, and the guest on Linux 6.18.
# Not part of CI: the tools take 2.5 GB.
test-platforms: system-test-tools
	@scripts/install-platform-tools
	$(BIN)/pytest tests/platforms
	GUEST_KERNEL=.tools/guest-6.18 $(BIN)/pytest tests/runner/guest

quick: set-up
	$(BIN)/pytest -n auto -m "not slow and not system and not alone"

golden: set-up
	$(BIN)/python -m tests.golden.outputs

docs: set-up
	$(BIN)/python -m tests.manual_tables

lint: set-up
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lock: set-up
	$(BIN)/uv pip compile -q pyproject.toml --group deploy --group test --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements.lock

set-up: .venv/installed
	@scripts/install-system fio

test-tools: set-up
	@scripts/install-test-tools

system-test-tools: test-tools
	@scripts/install-system-test-tools

.venv/installed: requirements.lock pyproject.toml
	@scripts/install-python
	@touch $@

-include infra/deploy.mk
-include benchmarks/bench.mk
