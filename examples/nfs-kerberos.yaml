# What does each NFS security flavour cost on FSx for ONTAP? docs/kerberos.md has the server's set-up.
name: nfs-kerberos
target:
  kind: fsx-ontap
  volume: fsvol-0123456789abcdef0
  protocol: nfs
  admin_secret: flipbench/ontap
  kerberos_secret: flipbench/kerberos-user   # user, password, realm and KDC; the client joins no domain
  scratch: true
clients: {instance_type: c7i.8xlarge}        # its network has no burst that could run out
settings: {nfs.version: "4.1"}
arms:                                        # the others are compared with sys
  - {settings: {nfs.sec: [sys, krb5, krb5i, krb5p]}}
workloads:
  - {rw: [randread, randwrite], bs: 8k, numjobs: 4, iodepth: 16, size: 8g}
  - {rw: [read, write], bs: 64k, numjobs: 4, iodepth: 1, size: 8g}   # FSx's NFS transfer size; larger ones are split
trial: {runtime: auto}                       # short trials: the arms leave no state in the storage
