"""`flipbench live-test`: proves a deployed service on its own account, with small real studies."""
