# Is this disk quick enough for etcd? Its guidance is a 99th percentile of fdatasync under 10 ms.
# Runs on this machine, with no AWS.
name: etcd

# Point this at the file system that will hold etcd's data. The study makes a folder there, and removes it afterwards.
target: {kind: directory, path: .}

# Small appends to a log, each followed by fdatasync.
workloads:
  - name: wal
    rw: write
    bs: 2300
    size: 256m
    files: fresh
    direct: 0
    ioengine: sync
    fdatasync: 1
    metric: sync.p99
    expect: {sync.p99: "< 10ms"}

stop: {margin: 20%, max_rounds: 8}     # the margin is how closely the level is wanted
