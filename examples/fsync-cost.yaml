# What does an fsync after every write cost here? Runs on this machine, with no AWS.
name: fsync-cost

# The study makes a folder of its own in here, and removes it afterwards.
target: {kind: directory, path: .}

# The alternatives. Each is compared with the first.
arms:
  - name: plain
  - {name: synced, fio: {fsync: 1}}

# fio options, under fio's own names. A list multiplies out.
workloads:
  - {rw: randwrite, bs: [4k, 64k], size: 64m}

trial: {runtime: auto}                 # short trials: the arms leave no state in the storage
stop: {margin: 5%}                     # changes within the margin count as the same
