"""`ontap.*`: the settings that are flipped through ONTAP's REST API."""

from flipbench.core.plugins.setting import Setting
from flipbench.settings.ontap import efficiency, server, smb, tiering

SETTINGS: list[Setting] = [
    smb.SvmEncryption(),
    smb.ShareEncryption(),
    smb.Signing(),
    smb.Multichannel(),
    smb.LargeMtu(),
    tiering.TieringPolicy(),
    tiering.CoolingDays(),
    tiering.CloudWrite(),
    tiering.ReadAhead(),
    efficiency.Compression(),
    efficiency.Deduplication(),
    efficiency.CrossVolumeDeduplication(),
    server.NfsTransferSize(),
    server.NvmeCache(),
]
