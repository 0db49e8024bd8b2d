# SMB mappings and the client's configuration.
# Cmdlets list everything and the script picks from it: their own filters take [ and * for wildcards, and fail on no match.

function Get-Configuration {
    $configuration = Get-SmbClientConfiguration
    @{
        RequireSecuritySignature              = [bool]$configuration.RequireSecuritySignature
        EnableMultiChannel                    = [bool]$configuration.EnableMultiChannel
        ConnectionCountPerRssNetworkInterface = [int]$configuration.ConnectionCountPerRssNetworkInterface
    }
}

# Only what differs is written, so that nothing else gains an entry in the registry.
function Set-Configuration($wanted) {
    $present = Get-Configuration
    $changes = @{}
    foreach ($setting in $wanted.PSObject.Properties) {
        if ($present[$setting.Name] -ne $setting.Value) { $changes[$setting.Name] = $setting.Value }
    }
    if ($changes.Count) { $null = Set-SmbClientConfiguration @changes -Force }
}

function Get-Connections($server) {
    Get-SmbConnection | Where-Object { $_.ServerName -eq $server }
}

function Remove-Mappings($paths) {
    $null = Get-SmbGlobalMapping | Where-Object { $_.RemotePath -in $paths } | Remove-SmbGlobalMapping -Force
    $null = Get-SmbMapping | Where-Object { $_.RemotePath -in $paths } | Remove-SmbMapping -Force
}

# What the node is like before the study touches it.
function Read-Node($request) {
    @{
        configuration = Get-Configuration
        joined        = [bool](Get-CimInstance -ClassName Win32_ComputerSystem).PartOfDomain
        mapped        = @(@(Get-SmbGlobalMapping) + @(Get-SmbMapping) | ForEach-Object { $_.RemotePath })
    }
}

# NT AUTHORITY\SYSTEM, in the node's own language.
function Get-OwnAccount { whoami.exe }

# A connection outlasts its last mapping, and a new mapping would join it, old settings and all.
function Connect-Share($request, $password) {
    Remove-Mappings $request.own_paths
    Set-Configuration $request.configuration
    foreach ($poll in 1..240) {
        $open = @(Get-Connections $request.server)
        if (-not $open) { break }
        Start-Sleep -Milliseconds 250
    }
    $shares = @($open | ForEach-Object { $_.ShareName } | Sort-Object -Unique)
    if ($open -and -not $request.may_join) { return @{ connected = $false; open_shares = $shares } }

    $mapping = @{
        RemotePath       = $request.path
        RequireIntegrity = $request.sign
        RequirePrivacy   = $request.encrypt
        Persistent       = $false
    }
    if ($request.username) {
        # Otherwise every user of the node could use the share with the study's login.
        $mapping.FullAccess = Get-OwnAccount
        $null = New-SmbGlobalMapping @mapping -Credential ([pscredential]::new($request.username, $password))
    } else {
        $null = New-SmbMapping @mapping
    }
    @{ connected = $true; open_shares = $shares }
}

# Multichannel opens several connections only on a card with receive-side scaling. A card without it has no row.
function Get-RssState {
    Get-NetAdapterRss -ErrorAction SilentlyContinue |
        ForEach-Object { @{ enabled = [bool]$_.Enabled; queues = [int]$_.NumberOfReceiveQueues } }
}

# Called during I/O, without which Windows opens no further channel.
function Read-Connection($request) {
    foreach ($poll in 1..$request.polls) {
        # Each row is a pair of interfaces. There is none without multichannel.
        $channels = 0
        Get-SmbMultichannelConnection | Where-Object { $_.ServerName -eq $request.server } |
            ForEach-Object { $channels += $_.CurrentChannels }
        if ($channels -ge $request.channels) { break }
        Start-Sleep -Milliseconds 250
    }
    $connections = Get-Connections $request.server | Where-Object { $_.ShareName -eq $request.share }
    @{
        connections = @($connections | ForEach-Object { @{ dialect = $_.Dialect; signed = $_.Signed; encrypted = $_.Encrypted } })
        channels    = $channels
        rss         = @(Get-RssState)
        ciphers     = [string](Get-SmbClientConfiguration).EncryptionCiphers
        tickets     = $(if ($request.tickets) { [string](klist.exe) })
    }
}

# The configuration goes back whatever becomes of the mappings.
function Restore-Node($request) {
    $problems = @()
    try { Remove-Mappings $request.own_paths } catch { $problems += $_.Exception.Message }
    try { Set-Configuration $request.configuration } catch { $problems += $_.Exception.Message }
    $node = Read-Node
    $node.problems = $problems
    $node
}
