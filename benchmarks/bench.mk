# `make bench` runs them all, in about four hours; `make bench ONLY=overhead` runs one.
ONLY ?= calibration time_to_answer planted_storage capacity capacity_jobs job_error capacity_fio cpu watching laws folders truth regressions overhead commands real_noise across_time report reading index planning collecting workflow aws_faults

.PHONY: bench
bench: export PATH := $(PATH):$(CURDIR)/.tools/fio-plot/bin
bench: export AWS_EC2_METADATA_DISABLED := true
bench: export AWS_CONFIG_FILE := /dev/null
bench: export AWS_SHARED_CREDENTIALS_FILE := /dev/null
bench: export AWS_DEFAULT_REGION := us-east-1
bench: set-up .tools/fio-plot .tools/otava
	@scripts/install-node-tools
	@scripts/install-system hyperfine
	@for name in $(ONLY); do echo "== $$name"; $(BIN)/python -m benchmarks.$$name || exit; done

# bench-fio, to compare with.
.tools/fio-plot: | set-up
	$(BIN)/uv venv -q --python $(BIN)/python $@
	$(BIN)/uv pip install -q --python $@/bin/python --compile-bytecode fio-plot

# Apache Otava, to compare the regression rule with. The benchmark goes on without it.
.tools/otava: | set-up
	$(BIN)/uv venv -q --python $(BIN)/python $@
	-$(BIN)/uv pip install -q --python $@/bin/python apache-otava==0.8.0
