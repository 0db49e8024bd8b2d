# ext4 or XFS on EBS, and what does striping two volumes add?
# The study creates the client and the volumes, and deletes them afterwards.
name: file-systems
clients: {instance_type: m6i.4xlarge}  # its own path to EBS is faster than two of these volumes
target: {kind: ebs, type: gp3, size: 100g}

# Each arm gets its own volumes. A striped arm is compared with the same file system on one volume.
arms:
  - {name: single, target: {filesystem: [ext4, xfs]}}
  - {name: raid0, baseline: single, target: {filesystem: [ext4, xfs], volumes: 2, raid: 0}}

workloads:
  - {name: stream, rw: [read, write], bs: 1m, iodepth: 8, size: 4g}
  - {name: random, rw: randrw, rwmixread: 70, bs: 16k, iodepth: 32, size: 4g}
  - {name: log, rw: write, bs: 8k, fdatasync: 1, files: fresh, metric: p99}
