# What does cloud write change on FSx for ONTAP, at 128 and at 512 MBps? Tag the file system flipbench=allowed first.
name: cloud-write
target:
  kind: fsx-ontap
  volume: fsvol-0123456789abcdef0
  protocol: nfs
  admin_secret: flipbench/ontap
  scratch: true                       # tiering moves data for good, so use a volume made for the study
  accept_slow_changes: true           # a failover per level, and up to 6 hours before the restore
clients: {instance_type: c7i.4xlarge} # a smaller one's network would cap 512 MBps
settings: {ontap.nfs_transfer_size: 1m}   # FSx splits NFS writes at 64 KiB unless told otherwise
arms:                                 # cloud write needs tiering policy `all`, which every arm gets
  - {name: off, settings: {ontap.cloud_write: false, fsx.throughput_capacity: [128, 512]}}
  - {name: on, baseline: off, settings: {ontap.cloud_write: true, fsx.throughput_capacity: [128, 512]}}
workloads:                            # 8 GiB a trial, to new files
  - {rw: randwrite, bs: [1m, 4m], ioengine: psync, numjobs: 16, size: 512m, files: fresh}
trial: {runtime: none, ramp: 0s, settle: tiered}
stop: {max_rounds: 8, max_cost_usd: 50}
