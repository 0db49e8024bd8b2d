# Which size of FSx for ONTAP is the cheapest that carries this load? The result ranks the sizes that do, without burst credits.
name: which-fsx-size
target:
  kind: fsx-ontap
  ssd_iops: 12000                     # the smallest SSD comes with 3,072
clients: {instance_type: c7i.8xlarge} # its network has no burst that could run out
settings: {nfs.nconnect: 8, ontap.nfs_transfer_size: 1m}
arms:                                 # a file system each, made at the same time; 384 is of the second generation
  - {name: fsx, target: {throughput_capacity: [128, 256, 384, 512]}}
workloads:                            # reads would need a working_set well above the 64 GB that the largest caches
  - {name: ingest, rw: write, bs: 1m, numjobs: 4, iodepth: 4, size: 4g, expect: {bandwidth: ">= 200MiB/s"}}
  - {name: database, rw: randwrite, bs: 8k, numjobs: 4, iodepth: 8, size: 4g, expect: {iops: ">= 8000"}}
stop: {max_rounds: 8}
