# What does SMB encryption cost on FSx for ONTAP?
name: smb-encryption
target:
  kind: fsx-ontap
  protocol: smb
  throughput_capacity: 1024           # a file system is created for the study, and deleted afterwards
  ssd_iops: 40000
  # For a file system that you have, tag it flipbench=allowed and replace its size with these, or use `init --lab`:
  # volume: fsvol-0123456789abcdef0, scratch: true, admin_secret: flipbench/ontap, smb_secret: flipbench/smb-user
clients: {os: windows, instance_type: c7i.4xlarge}   # its network sustains more than one connection carries
arms:                                 # on an SVM that requires encryption, `off` cannot be measured
  - {name: off, settings: {ontap.share_encryption: false}}
  - {name: on, settings: {ontap.share_encryption: true}}
workloads:
  - {rw: [randread, randwrite], bs: [4k, 16k, 64k, 256k, 1m], numjobs: 2, size: 1g}
trial: {runtime: auto}                # short trials: the arms leave no state in the storage
stop: {margin: 5%, max_cost_usd: 25}  # the defaults
