.PHONY: templates deploy deploy-lab destroy destroy-lab live-test

templates: .venv/installed
	@scripts/install-system node=nodejs
	$(BIN)/python -m infra.app

# The rest are flipbench's own commands. Each variable, such as KEEP_DAYS, stands for the flag of that name.
deploy deploy-lab destroy destroy-lab live-test: export FLIPBENCH_STACK := $(or $(STACK),$(FLIPBENCH_STACK))
AGREED = $(if $(filter 1 yes true on,$(YES)),--yes)

deploy: .venv/installed
	@$(BIN)/flipbench deploy $(AGREED) --vpc="$$VPC" --subnets="$$SUBNETS" --zones="$$ZONES" --alerts="$$ALERTS" \
		--keep-days="$$KEEP_DAYS" --tags="$$TAGS" --boundary="$$BOUNDARY" --old-bucket="$$OLD_BUCKET" \
		--lambda-memory="$$LAMBDA_MEMORY" --max-cost-usd="$$MAX_COST_USD" --max-running="$$MAX_RUNNING" \
		--node-servers="$$NODE_SERVERS"

deploy-lab destroy-lab: .venv/installed
	@$(BIN)/flipbench $(@:-lab=) --lab $(AGREED)

destroy live-test: .venv/installed
	@$(BIN)/flipbench $@ $(AGREED)
