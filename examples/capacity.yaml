# How many IOPS does a disk carry with p99 under 2 ms, and does the file system change that?
name: capacity
clients: {instance_type: m6i.4xlarge}     # its path to EBS sustains 20,000 IOPS
target: {kind: ebs, type: gp3, size: 100g, iops: 12000}
arms:
  - {name: ext4, target: {filesystem: ext4}}
  - {name: xfs, target: {filesystem: xfs}}
workloads:
  - name: oltp
    rw: randrw
    rwmixread: 70
    bs: 8k
    numjobs: 16                           # 16 files: the search adds jobs, and chooses the rates
    iodepth: 8
    working_set: 8g
    capacity: {p99: "< 2ms"}
