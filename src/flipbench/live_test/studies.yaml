# The live test's studies. Each has the keys of `common` too. $Names are the lab stack's outputs.
common:
  workloads: [{rw: randread, bs: 4k, size: 16m, iodepth: 4}]
  trial: {runtime: 2s, ramp: 0s}
  stop: {rounds: 2, max_cost_usd: 1}
  diagnose: {rounds: 0}

# Both of these are cancelled long before they would end.
scheduled: &long
  target: &volume {kind: ebs, type: gp3, size: 4g}
  clients: {instance_type: m6i.large}
  arms: [{name: capped, fio: {rate_iops: 500}}]
  trial: {runtime: 60s, ramp: 0s}
  stop: {rounds: 20, max_cost_usd: 1}
cancelled: *long

# The planted effect is that `slow` is capped 20% below `fast`.
linux:
  clients: {instance_type: m6i.large, count: 2}
  arms:
    - {name: fast, target: *volume, fio: {rate_iops: 100}}
    - {name: slow, target: *volume, fio: {rate_iops: 80}}
    - {name: efs, target: {kind: efs, throughput_mode: bursting, tls: true}, fio: {rate_iops: 100}}
  trial: {runtime: 5s, ramp: 0s}
  stop: {rounds: 4, max_cost_usd: 1}
  diagnose: {rounds: 1}

disks:
  clients: {instance_type: m7g.large}
  target: *volume
  arms:
    - {name: xfs, target: {filesystem: xfs, volumes: 2, raid: 0}}
    - {name: btrfs, target: {filesystem: btrfs}}

windows:
  clients: {os: windows, instance_type: m6i.large}
  target: *volume
  arms: [{name: fast, fio: {rate_iops: 100}}, {name: slow, fio: {rate_iops: 80}}]
  trial: {runtime: 5s, ramp: 0s}
  stop: {rounds: 4, max_cost_usd: 1}

mountpoint:
  clients: {instance_type: m6i.large, count: 2}
  target: {kind: s3-mountpoint}
  arms:
    - {name: usual}
    - {name: tuned, settings: {mountpoint.max_threads: 32, mountpoint.read_part_size: 16m, mountpoint.cache: 256m}}
  workloads:
    - {rw: read, bs: 1m, size: 64m, numjobs: 2, files: common}
    - {rw: write, bs: 1m, size: 4g, files: fresh}

new-ontap:
  clients: {instance_type: m6i.large}
  target: {kind: fsx-ontap, throughput_capacity: 128}
  arms:
    - {name: nfs}
    - {name: smb, target: {protocol: smb}, settings: {ontap.share_encryption: true}}
  stop: {rounds: 2, max_cost_usd: 2}

new-lustre:
  clients: {instance_type: m6i.large}
  target: {kind: fsx-lustre, size: 2400g}
  arms:
    - {name: plain, settings: {lustre.compression: none}}
    - {name: striped, settings: {lustre.compression: lz4, lustre.stripe_count: 2, lustre.stripe_size: 4m}}
  stop: {rounds: 2, max_cost_usd: 2}
  diagnose: {rounds: 1}

nfs:
  clients: {instance_type: m6i.large}
  target: {kind: fsx-ontap, volume: $NfsVolume, protocol: nfs, admin_secret: $AdminSecret}
  arms: [{name: one, settings: {nfs.nconnect: 1}}, {name: two, settings: {nfs.nconnect: 2}}]
  diagnose: {rounds: 1}

iscsi:
  clients: {instance_type: m6i.large}
  target: {kind: fsx-ontap, volume: $NfsVolume, protocol: iscsi, scratch: true, admin_secret: $AdminSecret}
  arms: [{name: one, settings: {iscsi.sessions: 1}}]

smb-linux: &smb
  clients: {instance_type: m6i.large}
  target:
    {kind: fsx-ontap, volume: $SmbVolume, protocol: smb, scratch: true, admin_secret: $AdminSecret, smb_secret: $SmbSecret}
  arms:
    - {name: plain, settings: {ontap.share_encryption: false}}
    - {name: encrypted, settings: {ontap.share_encryption: true}}

smb-windows:
  <<: *smb
  clients: {os: windows, instance_type: m6i.large}
