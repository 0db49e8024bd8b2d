# CrystalDiskMark's eight cases on a local disk: is a 1 GiB file enough, or do caches flatter it?
# Runs on this machine, with no AWS. It takes hours; `flipbench plan` says how many.
name: disk

# The study makes a folder of its own in here, and removes it afterwards.
target: {kind: directory, path: .}

# A list multiplies an arm. Each size is compared with the first, which is the preset's own.
arms:
  - {name: size, fio: {size: [3g, 1g, 6g]}}
  # For several disks, give each an entry like this in its place. Every chart over size then has a line for each.
  # - {name: ssd, baseline: ssd, target: {path: /mnt/ssd}, fio: {size: [3g, 1g, 6g]}}
  # - {name: hdd, baseline: hdd, target: {path: /mnt/hdd}, fio: {size: [3g, 1g, 6g]}}

# 60 s a case, with the pauses and ramps that let a hard disk repeat itself.
workloads:
  - preset: crystaldiskmark

trial: {warmup_rounds: 1}              # a disk drifts over its first runs
stop: {max_rounds: 8}
