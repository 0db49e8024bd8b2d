# Which storage is the cheapest that feeds a training job 400 MiB/s? The result ranks those that do, without burst credits.
name: training-storage
clients: {instance_type: c7i.8xlarge, count: 2}   # their network has no burst that could run out
arms:                                             # each is created for the study, and deleted after it
  - {name: efs, target: {kind: efs, throughput_mode: elastic}}
  - name: ontap
    target: {kind: fsx-ontap, throughput_capacity: 512}
    settings: {nfs.nconnect: 8, ontap.nfs_transfer_size: 1m}
  - {name: lustre, target: {kind: fsx-lustre, tier: 500}}
  - {name: mountpoint, target: {kind: s3-mountpoint}}
workloads:
  - name: shards
    files: common                 # one data set, which both clients read
    working_set: 160g             # well above the servers' caches
    rw: read
    bs: 1m
    numjobs: 16                   # data loaders on each client
    nrfiles: 20                   # shards of 512 MiB for each loader
    file_service_type: random:512 # a whole shard, and then another at random
    total_rate: 440m              # a little more than is expected; EFS bills each byte
    expect: {bandwidth: ">= 400MiB/s"}
stop: {max_rounds: 8, max_cost_usd: 60}            # it is likely to cost about 21 USD
