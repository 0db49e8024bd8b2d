# Does a database's log stay quick while its checkpoints get heavier? Runs on this machine, with no AWS.
name: database

# The study makes a folder of its own in here, and removes it afterwards.
target: {kind: directory, path: .}

# Each workload's jobs run together. A named job keeps its own figures, and can have its own bounds.
workloads:
  - name: steady
    size: 256m
    jobs:
      - &wal {name: wal, rw: write, bs: 8k, fdatasync: 1, expect: {p99: "< 5ms"}}
      - &queries {name: queries, rw: randread, bs: 8k, numjobs: 4, rate_iops: 250, expect: {p99: "< 10ms"}}
      - {name: data, rw: randwrite, bs: 8k, numjobs: 2, rate_iops: 100}
  - name: checkpoint
    size: 256m
    jobs:
      - *wal
      - *queries
      - {name: data, rw: randwrite, bs: 8k, numjobs: 8}

stop: {max_rounds: 8}
