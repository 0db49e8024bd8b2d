# What does cloud write change on FSx for ONTAP, at 128 and at 512 MBps?
name: cloud-write
target:
  kind: fsx-ontap
  protocol: nfs
  # For a file system that you have, tag it flipbench=allowed and add these, or use `init --lab`:
  # volume: fsvol-0123456789abcdef0, scratch: true, admin_secret: flipbench/ontap, accept_slow_changes: true
  # Then give the sizes as the setting fsx.throughput_capacity: a failover each, and up to 6 hours between them.
clients: {instance_type: c7i.4xlarge} # a smaller one's network would cap 512 MBps
settings: {ontap.nfs_transfer_size: 1m}   # FSx splits NFS writes at 64 KiB unless told otherwise
arms:                                 # cloud write needs tiering policy `all`, which every arm gets
  - name: off                         # a file system of each size is created for the study, so all four take turns
    target: {throughput_capacity: [128, 512]}
    settings: {ontap.cloud_write: false}
  - name: on
    baseline: off
    target: {throughput_capacity: [128, 512]}
    settings: {ontap.cloud_write: true}
workloads:                            # 8 GiB a trial, to new files
  - {rw: randwrite, bs: [1m, 4m], ioengine: psync, numjobs: 16, size: 512m, files: fresh}
trial: {runtime: none, ramp: 0s, settle: tiered}
stop: {max_rounds: 8, max_cost_usd: 50}
