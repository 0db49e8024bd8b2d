# What is the cheapest storage that gives 10,000 IOPS with p99 under 2 ms? The result ranks the arms that do.
name: cheapest-storage
clients: {instance_type: m6i.2xlarge}     # its path to EBS sustains 12,000 IOPS
arms:                                     # each is created for the study, and deleted afterwards
  - {name: gp3, target: {kind: ebs, type: gp3, size: 100g, iops: [3000, 11000]}}
  - {name: gp3-striped, target: {kind: ebs, type: gp3, size: 25g, volumes: 4}}
  - {name: io2, target: {kind: ebs, type: io2, size: 100g, iops: 11000}}
  - {name: efs, target: {kind: efs, provisioned_mibps: 128}}  # elastic throughput would charge for each GiB of every trial
workloads:
  - name: database
    rw: randrw
    rwmixread: 70
    bs: 8k
    numjobs: 8
    iodepth: 4
    working_set: 8g
    capacity: {p99: "< 2ms"}              # each arm's highest rate within this, and its price for 1,000 IOPS
    expect: {capacity: ">= 10000"}
stop: {max_rounds: 12}
