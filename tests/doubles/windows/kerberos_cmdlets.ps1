# The DNS rules and the NTLM policy of Windows Server 2022, over the state in $node.

function Get-DnsClientNrptRule { [CmdletBinding()] param() $node.dns_rules | Where-Object { $_ } | ForEach-Object { [pscustomobject]$_ } }

function Add-DnsClientNrptRule {
    [CmdletBinding()] param([Parameter(Mandatory)][string[]]$Namespace, [ipaddress[]]$NameServers, [string]$Comment)
    $rule = @{ Name = "{$(New-Guid)}"; Namespace = $Namespace; NameServers = [string[]]$NameServers; Comment = $Comment }
    $node.dns_rules = @($node.dns_rules | Where-Object { $_ }) + $rule
}

function Remove-DnsClientNrptRule {
    [CmdletBinding()] param([Parameter(Mandatory)][string]$Name, [switch]$Force)
    if (-not $Force) { throw 'Windows PowerShell is in NonInteractive mode.' }
    $node.dns_rules = @($node.dns_rules | Where-Object { $_.Name -ne $Name })
}

function Clear-DnsClientCache { [CmdletBinding()] param() }

function Get-NtlmValues($path) {
    if ($path -ne 'HKLM:\SYSTEM\CurrentControlSet\Control\Lsa\MSV1_0') { throw "Cannot find path '$path'." }
    if ($null -eq $node.ntlm_values) { $node.ntlm_values = @{ NtlmMinClientSec = 536870912 } }
    $node.ntlm_values
}

function Get-ItemProperty { [CmdletBinding()] param([string]$Path) [pscustomobject](Get-NtlmValues $Path) }

function Set-ItemProperty {
    [CmdletBinding()] param([string]$Path, [string]$Name, [int]$Value, [Parameter(Mandatory)][ValidateSet('DWord')]$Type)
    (Get-NtlmValues $Path)[$Name] = $Value
}

function Remove-ItemProperty {
    [CmdletBinding()] param([string]$Path, [string]$Name)
    if (-not (Get-NtlmValues $Path).ContainsKey($Name)) { throw "Property $Name does not exist at path $Path." }
    $node.ntlm_values.Remove($Name)
}

# A mapping with a password uses Kerberos only for `user@domain`, with the domain's DNS, and to a name that has an SPN.
$mapWithPassword = ${function:Add-Mapping}
function Add-Mapping($kind, $path, $user) {
    $domain = ".$($user -replace '^.*@')"
    $kerberos = $user -match '@' -and $domain -in $node.dns_rules.Namespace -and $node.server.has_spn
    if ($kind -eq 'global' -and -not $kerberos -and $node.ntlm_values.RestrictSendingNTLMTraffic -eq 2) {
        Deny 1937 'Authentication failed because NTLM authentication has been disabled.'
    }
    & $mapWithPassword $kind $path $user @args
}
