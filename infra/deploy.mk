# These need AWS credentials. Their variables, such as STACK and VPC, are described in docs/deploying.md.
.PHONY: deploy deploy-lab destroy destroy-lab live-test

deploy deploy-lab destroy destroy-lab live-test: export FLIPBENCH_STACK := $(or $(STACK),$(FLIPBENCH_STACK))

deploy deploy-lab destroy destroy-lab: .venv/installed
	@scripts/install-node-tools
	@$(BIN)/python -m infra.deploy $@

live-test: .venv/installed
	@$(BIN)/python -m infra.live_test
