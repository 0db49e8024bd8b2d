"""This machine's counters and facts, from whichever system it runs."""

import sys

if sys.platform == "win32":
    from flipbench_runner.windows import addresses, allowances, busy_seconds, core_ticks, memory_bytes, network_bytes
else:
    from flipbench_runner.linux import addresses, allowances, busy_seconds, core_ticks, memory_bytes, network_bytes

__all__ = ["addresses", "allowances", "busy_seconds", "core_ticks", "memory_bytes", "network_bytes"]
