# What does a QoS ceiling do to latency, and does the volume hold to it?
name: qos
target:
  kind: fsx-ontap
  throughput_capacity: 256            # a file system is created for the study, and deleted afterwards
  ssd_iops: 12000
  # For a file system that you have, tag it flipbench=allowed and replace its size with these, or use `init --lab`:
  # volume: fsvol-0123456789abcdef0, scratch: true, admin_secret: flipbench/ontap
clients: {instance_type: c7i.xlarge}

arms:
  - {name: unlimited}
  - {name: capped, settings: {ontap.qos_max_iops: [2000, 500]}}

workloads:
  # One at a time stays under the higher ceiling; sixteen at a time queue behind both.
  - {rw: randwrite, bs: 8k, iodepth: [1, 16], size: 2g, metric: latency}

trial: {runtime: 20s, ramp: 10s}      # a policy allows a short burst, which the ramp spends
stop: {max_rounds: 8}
