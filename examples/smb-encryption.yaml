# What does SMB encryption cost on FSx for ONTAP? Tag the file system flipbench=allowed first.
name: smb-encryption
target:
  kind: fsx-ontap
  volume: fsvol-0123456789abcdef0     # all else is discovered from this id
  protocol: smb
  share: bench
  admin_secret: flipbench/ontap       # Secrets Manager names, never values
  smb_secret: flipbench/smb-user
clients: {os: windows, instance_type: c7i.large, count: 1}
arms:
  - {name: off, settings: {ontap.smb_encryption: false}}
  - {name: on, settings: {ontap.smb_encryption: true}}
workloads:
  - {rw: [randread, randwrite], bs: [4k, 16k, 64k, 256k, 1m], numjobs: 4, size: 1g}
trial: {runtime: auto}                # the shortest trials that read as 15 s ones do
stop: {margin: 5%, max_cost_usd: 25}  # the defaults
