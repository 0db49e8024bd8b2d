# How many files a second can EBS and EFS create, stat and delete?
# The study creates the client, the volume and the file system, and deletes them afterwards.
name: metadata
clients: {instance_type: m6i.large}

arms:
  # A local file system answers stat from memory, so the comparison of stat gets no verdict.
  - {name: ebs, target: {kind: ebs, type: gp3, size: 100g}}
  # With no attribute cache, every stat goes to the server.
  - {name: efs, target: {kind: efs, throughput_mode: bursting}, settings: {nfs.actimeo: 0}}

# Three workloads: create, stat and delete. Each job has a folder of its own, with `nrfiles` empty files.
workloads:
  - {preset: metadata, numjobs: 4, nrfiles: 5000}

stop: {max_rounds: 8}
