"""`server-metrics.json`: what CloudWatch said of each target over the whole study."""

from flipbench.core.models import StoredModel

# Each series by name, with its label and unit. A name means the same for every service that has it.
SERIES: dict[str, tuple[str, str]] = {
    "cpu_percent": ("Server CPU", "%"),
    "read_iops": ("Reads", "IOPS"),
    "write_iops": ("Writes", "IOPS"),
    "metadata_iops": ("Metadata operations", "IOPS"),
    "read_bytes_per_second": ("Read throughput", "B/s"),
    "write_bytes_per_second": ("Write throughput", "B/s"),
    "read_latency_us": ("Read latency at the server", "µs"),
    "write_latency_us": ("Write latency at the server", "µs"),
    "network_percent": ("Network use, of the baseline", "%"),
    "network_sent_bytes_per_second": ("Network sent", "B/s"),
    "network_received_bytes_per_second": ("Network received", "B/s"),
    "disk_throughput_percent": ("File server's disk throughput use", "%"),
    "disk_iops_percent": ("File server's disk IOPS use", "%"),
    "ssd_iops_percent": ("Provisioned SSD IOPS use", "%"),
    "disk_read_iops": ("Disk reads", "IOPS"),
    "disk_write_iops": ("Disk writes", "IOPS"),
    "disk_read_bytes_per_second": ("Disk read throughput", "B/s"),
    "disk_write_bytes_per_second": ("Disk write throughput", "B/s"),
    "cache_hit_percent": ("Cache hits", "%"),
    "disk_throughput_balance_percent": ("Disk throughput burst balance", "%"),
    "disk_iops_balance_percent": ("Disk IOPS burst balance", "%"),
    "pool_read_iops": ("Capacity pool reads", "IOPS"),
    "pool_write_iops": ("Capacity pool writes", "IOPS"),
    "pool_read_bytes_per_second": ("Capacity pool read throughput", "B/s"),
    "pool_write_bytes_per_second": ("Capacity pool write throughput", "B/s"),
    "ssd_used_bytes": ("SSD in use", "B"),
    "pool_used_bytes": ("Capacity pool in use", "B"),
    "queue_length": ("Queue length", "I/Os"),
    "burst_balance_percent": ("Volume burst balance", "%"),
    "client_ebs_iops_balance_percent": ("Client's EBS IOPS burst balance", "%"),
    "client_ebs_bytes_balance_percent": ("Client's EBS throughput burst balance", "%"),
    "metered_bytes_per_second": ("Metered throughput", "B/s"),
    "permitted_bytes_per_second": ("Permitted throughput", "B/s"),
    "io_limit_percent": ("I/O limit use", "%"),
    "burst_credit_bytes": ("Burst credits", "B"),
}


class Series(StoredModel):
    target: int
    # A key of SERIES.
    name: str
    label: str
    unit: str
    period_seconds: int = 60
    # The start of each period, in seconds since 1970, to its value. A missing point is absent, not zero.
    points: dict[int, float] = {}


class ServerMetrics(StoredModel):
    series: list[Series] = []
    # By target: why CloudWatch could not be read.
    errors: dict[int, str] = {}
    # When it was first asked, and by target the last minute that a trial covered.
    asked_at: float | None = None
    last_minutes: dict[int, int] = {}
