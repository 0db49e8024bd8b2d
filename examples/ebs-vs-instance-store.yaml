# How far is EBS from the disk inside the instance? Both arms take turns on one client.
# The study creates the client and the volume, and deletes them afterwards.
name: ebs-vs-instance-store
clients: {instance_type: m6id.xlarge}

arms:
  - {name: instance-store, target: {kind: instance-store}}
  - {name: gp3, target: {kind: ebs, type: gp3, size: 100g, iops: 6000, throughput: 150}}

workloads:
  - {name: one-read, rw: randread, bs: 4k, size: 4g, metric: latency}
  - {name: many-reads, rw: randread, bs: 4k, iodepth: 32, numjobs: 2, size: 4g}
  - {name: commit, rw: write, bs: 8k, sync: dsync, size: 1g, metric: p99}
