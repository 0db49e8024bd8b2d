# What does SMB encryption cost on FSx for ONTAP? Tag the file system flipbench=allowed first.
name: smb-encryption
target:
  kind: fsx-ontap
  volume: fsvol-0123456789abcdef0     # all else is discovered from this id
  protocol: smb
  scratch: true                       # a volume and a share of the study's own, so that nobody else's encryption changes
  admin_secret: flipbench/ontap       # Secrets Manager names, never values
  smb_secret: flipbench/smb-user
clients: {os: windows, instance_type: c7i.4xlarge}   # its network sustains more than one connection carries
arms:                                 # on an SVM that requires encryption, `off` cannot be measured
  - {name: off, settings: {ontap.share_encryption: false}}
  - {name: on, settings: {ontap.share_encryption: true}}
workloads:
  - {rw: [randread, randwrite], bs: [4k, 16k, 64k, 256k, 1m], numjobs: 2, size: 1g}
trial: {runtime: auto}                # short trials: the arms leave no state in the storage
stop: {margin: 5%, max_cost_usd: 25}  # the defaults
