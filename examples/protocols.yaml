# NFS, SMB, iSCSI or NVMe/TCP, on one FSx for ONTAP file system?
name: protocols
target:
  kind: fsx-ontap
  throughput_capacity: 768            # one file system is created for the study, with a volume for each protocol
  ssd_iops: 25000
  # For a file system that you have, tag it flipbench=allowed and replace its size with these, or use `init --lab`:
  # volume: fsvol-0123456789abcdef0, scratch: true, admin_secret: flipbench/ontap, and for SMB smb_secret
clients: {instance_type: c7i.8xlarge} # its network has no burst that could run out
arms:                                 # each with two connections that carry data
  - name: nfs                         # FSx splits NFS requests at 64 KiB unless told otherwise
    target: {protocol: nfs}
    settings: {nfs.nconnect: 2, ontap.nfs_transfer_size: 1m}
  - name: smb
    target: {protocol: smb}
    settings: {smb.multichannel: true, smb.connections: 2, ontap.smb_multichannel: true}
  - {name: iscsi, target: {protocol: iscsi}, settings: {iscsi.sessions: 2}}
  - {name: nvme, target: {protocol: nvme}, settings: {nvme.queues: 2}}   # not on the first generation
workloads:
  - {rw: [randread, randwrite], bs: 8k, numjobs: 4, iodepth: 16, size: 4g}
  - {rw: [read, write], bs: 1m, numjobs: 4, iodepth: 1, size: 4g}
