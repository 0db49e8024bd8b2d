# The SmbShare and Storage cmdlets of Windows Server 2022, over the state in $node.
# Each has only the real parameters and their types, and refuses what the real one refuses.

function Deny($code, $message) {
    $failure = [Exception]::new($message)
    throw [Management.Automation.ErrorRecord]::new($failure, "Windows System Error $code,Cmdlet", 'NotSpecified', $null)
}

function Start-Sleep([int]$Milliseconds, [int]$Seconds) { $node.clock += $Seconds + $Milliseconds / 1000 }

function Get-CimInstance([ValidateSet('Win32_ComputerSystem')]$ClassName) { [pscustomobject]@{ PartOfDomain = $node.joined } }

function klist.exe {
    'Cached Tickets:'
    $node.tickets | ForEach-Object { "        Server: $_ @ CORP.EXAMPLE" }
}

function Get-SmbClientConfiguration { [CmdletBinding()] param() [pscustomobject]$node.configuration.Clone() }

function Set-SmbClientConfiguration {
    [CmdletBinding()]
    param([bool]$RequireSecuritySignature, [bool]$EnableMultiChannel, [ValidateRange(1, 16)][uint32]$ConnectionCountPerRssNetworkInterface, [switch]$Force)
    if (-not $Force) { throw 'Windows PowerShell is in NonInteractive mode.' }
    if ($node.configuration_locked) { Deny 5 'Access is denied.' }
    foreach ($name in $PSBoundParameters.Keys -ne 'Force') { $node.configuration[$name] = $PSBoundParameters[$name] }
}

# A connection lingers after its last mapping, and whatever maps the server meanwhile joins it as it is.
function Get-LiveSessions { $node.sessions | Where-Object { $null -eq $_.ends_at -or $_.ends_at -gt $node.clock } }

function Add-Mapping($kind, $path, $user, $password, $sign, $encrypt) {
    if ($path -notmatch '^\\\\([^\\:]+)\\([^\\]+)$') { Deny 67 'The network name cannot be found.' }
    $name, $share, $server = $Matches[1], $Matches[2], $node.server
    if ($path -in $node.mappings.path) { Deny 85 'The local device name is already in use.' }
    if ($name -ne $server.name) { Deny 53 'The network path was not found.' }
    $old = Get-LiveSessions | Where-Object { $_.server -eq $name } | Select-Object -First 1
    if ($old -and $old.user -ne $user) { Deny 1219 'Multiple connections to a server by the same user are not allowed.' }
    if ($kind -eq 'global') {
        if ($user -notmatch '[\\@]') { Deny 1312 'A specified logon session does not exist.' }
        $node.logins += $user
        if (-not [string]::Equals($password, $server.password)) { Deny 1326 'ユーザー名またはパスワードが正しくありません。' }
    } elseif (-not $node.joined) {
        Deny 5 'Access is denied.'
    } elseif ($server.has_spn) {
        $node.tickets += "cifs/$name"
    }
    if ($share -ne $server.share) { Deny 67 'ネットワーク名が見つかりません。' }
    if ($encrypt -and $server.dialect -lt '3') { Deny 50 'The request is not supported.' }
    $settings = $node.configuration
    $session = if ($old) { $old.Clone() } else {
        @{
            signed    = $sign -or $settings.RequireSecuritySignature -or $server.requires_signing
            encrypted = $encrypt -or $server.requires_encryption
            channels  = $(if ($settings.EnableMultiChannel) { [Math]::Min($settings.ConnectionCountPerRssNetworkInterface, $server.most_channels) } else { 0 })
        }
    }
    $session.server, $session.share, $session.path, $session.user, $session.ends_at = $name, $share, $path, $user, $null
    $session.began_at = $node.clock
    $node.sessions += $session
    $node.mappings += @{ kind = $kind; path = $path }
    [pscustomobject]@{ Status = 'OK'; RemotePath = $path }
}

function whoami.exe { 'nt-autoritaet\system' }

function New-SmbGlobalMapping {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$RemotePath, [Parameter(Mandatory)][pscredential]$Credential, [bool]$Persistent, [bool]$RequireIntegrity, [bool]$RequirePrivacy, [string[]]$FullAccess)
    if ("$FullAccess" -ne (whoami.exe)) { throw 'This mapping would serve other users of the node.' }
    Add-Mapping 'global' $RemotePath $Credential.UserName $Credential.GetNetworkCredential().Password $RequireIntegrity $RequirePrivacy
}

function New-SmbMapping {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$RemotePath, [bool]$Persistent, [bool]$RequireIntegrity, [bool]$RequirePrivacy)
    Add-Mapping 'logon' $RemotePath 'CORP\NODE$' $null $RequireIntegrity $RequirePrivacy
}

function Get-Mappings($kind) { $node.mappings | Where-Object { $_.kind -eq $kind } | ForEach-Object { [pscustomobject]@{ RemotePath = $_.path } } }
function Get-SmbGlobalMapping { [CmdletBinding()] param() Get-Mappings 'global' }
function Get-SmbMapping { [CmdletBinding()] param() Get-Mappings 'logon' }

function Remove-Mapping($path, $force) {
    if (-not $force) { throw 'Windows PowerShell is in NonInteractive mode.' }
    if ($node.mappings_locked) { Deny 2404 'The device is in use by an active process and cannot be disconnected.' }
    $node.mappings = @($node.mappings | Where-Object { $_.path -ne $path })
    Get-LiveSessions | Where-Object { $_.path -eq $path } | ForEach-Object { $_.ends_at = $node.clock + 10 }
}

function Remove-SmbGlobalMapping {
    [CmdletBinding()] param([Parameter(Mandatory, ValueFromPipeline)]$InputObject, [switch]$Force)
    process { Remove-Mapping $InputObject.RemotePath $Force }
}

function Remove-SmbMapping {
    [CmdletBinding()] param([Parameter(Mandatory, ValueFromPipeline)]$InputObject, [switch]$Force)
    process { Remove-Mapping $InputObject.RemotePath $Force }
}

function Get-SmbConnection {
    [CmdletBinding()] param()
    Get-LiveSessions | ForEach-Object {
        [pscustomobject]@{ ServerName = $_.server; ShareName = $_.share; Dialect = $node.server.dialect; Signed = $_.signed; Encrypted = $_.encrypted }
    }
}

function Get-NetAdapterRss {
    [CmdletBinding()] param()
    if (-not $node.cards) { Write-Error 'No MSFT_NetAdapterRssSettingData objects found.' }
    $node.cards | ForEach-Object { [pscustomobject]@{ Enabled = $_.rss; NumberOfReceiveQueues = [uint32]$_.queues } }
}

# The channels after the first take a moment.
function Get-SmbMultichannelConnection {
    [CmdletBinding()] param()
    Get-LiveSessions | Where-Object { $_.channels } | Select-Object -Last 1 | ForEach-Object {
        $count = if ($node.clock -gt $_.began_at) { $_.channels } else { 1 }
        [pscustomobject]@{ ServerName = $_.server; CurrentChannels = [uint32]$count }
    }
}

function Get-Disk {
    [CmdletBinding()] param()
    $node.disks | Where-Object { $_.appears_at -le $node.clock } | ForEach-Object { [pscustomobject]$_.Clone() }
}

function Get-WritableDisk($number) {
    $disk = $node.disks | Where-Object { $_.Number -eq $number }
    if ($disk.IsOffline -or $disk.IsReadOnly) { throw 'The disk is offline or read only.' }
    $disk
}

function Set-Disk {
    [CmdletBinding()]
    param([Parameter(Mandatory)][uint32]$Number, [Parameter(ParameterSetName = 'Online')][bool]$IsOffline, [Parameter(ParameterSetName = 'Attributes')][bool]$IsReadOnly)
    $disk = $node.disks | Where-Object { $_.Number -eq $Number }
    foreach ($name in $PSBoundParameters.Keys -ne 'Number') { $disk[$name] = $PSBoundParameters[$name] }
}

function Initialize-Disk {
    [CmdletBinding()] param([Parameter(Mandatory)][uint32]$Number, [ValidateSet('GPT', 'MBR')]$PartitionStyle)
    $disk = Get-WritableDisk $Number
    if ($disk.PartitionStyle -ne 'RAW') { throw 'The disk has already been initialized.' }
    $disk.PartitionStyle = $PartitionStyle
    $node.partitions += @{ DiskNumber = $Number; PartitionNumber = 1; Type = 'Reserved'; letter = ''; filesystem = '' }
}

function New-Partition {
    [CmdletBinding()] param([Parameter(Mandatory)][uint32]$DiskNumber, [Parameter(Mandatory)][switch]$UseMaximumSize)
    if ((Get-WritableDisk $DiskNumber).PartitionStyle -eq 'RAW') { throw 'The disk has not been initialized.' }
    if (Get-Partition | Where-Object { $_.DiskNumber -eq $DiskNumber -and $_.Type -eq 'Basic' }) { throw 'Not enough available capacity' }
    $node.partitions += @{ DiskNumber = $DiskNumber; PartitionNumber = 2; Type = 'Basic'; letter = ''; filesystem = '' }
    (Get-Partition)[-1]
}

function Get-Partition {
    [CmdletBinding()] param()
    $node.partitions | ForEach-Object {
        $letter = if ($_.letter) { [char]$_.letter } else { [char]0 }
        [pscustomobject]@{ DiskNumber = $_.DiskNumber; PartitionNumber = $_.PartitionNumber; Type = $_.Type; DriveLetter = $letter }
    }
}

function Get-StoredPartition($disk, $number) { $node.partitions | Where-Object { $_.DiskNumber -eq $disk -and $_.PartitionNumber -eq $number } }

function Get-Volume {
    [CmdletBinding()] param([Parameter(Mandatory)]$Partition)
    [pscustomobject]@{ FileSystem = (Get-StoredPartition $Partition.DiskNumber $Partition.PartitionNumber).filesystem }
}

function Format-Volume {
    [CmdletBinding(SupportsShouldProcess)]
    param([Parameter(Mandatory)]$Partition, [ValidateSet('NTFS', 'ReFS')]$FileSystem, [string]$NewFileSystemLabel)
    if ($PSBoundParameters.Confirm -ne $false) { throw 'Windows PowerShell is in NonInteractive mode.' }
    $null = Get-WritableDisk $Partition.DiskNumber
    (Get-StoredPartition $Partition.DiskNumber $Partition.PartitionNumber).filesystem = $FileSystem
    $node.formatted += $Partition.DiskNumber
    Get-Volume -Partition $Partition
}

function Add-PartitionAccessPath {
    [CmdletBinding()] param([Parameter(Mandatory)][uint32]$DiskNumber, [Parameter(Mandatory)][uint32]$PartitionNumber, [switch]$AssignDriveLetter)
    $partition = Get-StoredPartition $DiskNumber $PartitionNumber
    if ($partition.letter) { throw 'Cannot assign multiple drive letters to a partition.' }
    $partition.letter = 'D', 'E', 'F' | Where-Object { $_ -notin $node.partitions.letter } | Select-Object -First 1
}
