# What does a QoS ceiling do to latency, and does the volume hold to it? Tag the file system flipbench=allowed first.
name: qos
target:
  kind: fsx-ontap
  volume: fsvol-0123456789abcdef0
  admin_secret: flipbench/ontap       # making a QoS policy needs fsxadmin
  scratch: true                       # so that no one else's I/O is held back
clients: {instance_type: c7i.xlarge}

arms:
  - {name: unlimited}
  - {name: capped, settings: {ontap.qos_max_iops: [2000, 500]}}

workloads:
  # One at a time stays under the higher ceiling; sixteen at a time queue behind both.
  - {rw: randwrite, bs: 8k, iodepth: [1, 16], size: 2g, metric: latency}

trial: {runtime: 20s, ramp: 10s}      # a policy allows a short burst, which the ramp spends
stop: {max_rounds: 8}
