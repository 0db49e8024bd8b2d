"""`kind: instance-store`: the NVMe disks inside each client."""
