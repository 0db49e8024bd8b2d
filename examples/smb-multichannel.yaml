# What does SMB multichannel gain, and what do signing and encryption take back? Any SMB server will do,
# such as Azure NetApp Files, FSx for Windows or a NAS, if the clients can reach it.
name: smb-multichannel
target:
  kind: smb
  server: files.example.com
  share: bench
  smb_secret: flipbench/smb-user      # a Secrets Manager name; it holds username, password and server
# For machines of your own, in Azure or anywhere else that SSM manages: clients: {os: windows, nodes: [mi-…]}
clients: {os: windows, instance_type: c7i.8xlarge}   # a smaller one's network would hide what more connections gain
settings: {smb.signing: false, smb.encryption: false}

# The clients connect afresh for every block, and each setting is proved from that connection.
arms:
  - {name: off, settings: {smb.multichannel: false}}
  - {name: channels, settings: {smb.connections: [1, 4, 8, 16]}}
  - {name: signed, baseline: channels-4, settings: {smb.connections: 4, smb.signing: true}}
  - {name: encrypted, baseline: channels-4, settings: {smb.connections: 4, smb.encryption: true}}
  - {name: five-clients, baseline: channels-4, settings: {smb.connections: 4}, clients: {count: 5}}

fio: {numjobs: 16, iodepth: 16}
workloads:
  - {rw: [randread, randwrite], bs: 4k, working_set: 40g}
  - {rw: [read, write], bs: 64k, iodepth: 2, working_set: 40g}
  - {preset: mix-sweep, working_set: 40g}           # reads from 0 to 100%, in steps of 10
stop: {max_rounds: 8, max_cost_usd: 150}
