"""`ontap.*`: the settings that are flipped through ONTAP's REST API."""

from flipbench.core.plugins.setting import Setting
from flipbench.settings.ontap import efficiency, qos, server, smb, tiering, volume
from flipbench.targets.ontap.qos import MAX_IOPS, MAX_MBPS

SETTINGS: list[Setting] = [
    smb.SvmEncryption(),
    smb.ShareEncryption(),
    smb.Signing(),
    smb.Multichannel(),
    smb.LargeMtu(),
    smb.Credits(),
    tiering.TieringPolicy(),
    tiering.CoolingDays(),
    tiering.CloudWrite(),
    tiering.ReadAhead(),
    efficiency.Compression(),
    efficiency.Deduplication(),
    efficiency.CrossVolumeDeduplication(),
    server.NfsTransferSize(),
    server.ParallelNfs(),
    server.SessionSlots(),
    server.NvmeCache(),
    volume.AccessTimes(),
    qos.QosCeiling(MAX_IOPS, "IOPS"),
    qos.QosCeiling(MAX_MBPS, "MBps"),
]
