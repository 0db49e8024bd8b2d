# What a machine outside a domain needs in order to use the domain's Kerberos. Neither change needs a restart.

$ntlmKey = 'HKLM:\SYSTEM\CurrentControlSet\Control\Lsa\MSV1_0'
$denyAll = 2

function Remove-Rules($comment) {
    Get-DnsClientNrptRule | Where-Object { $_.Comment -eq $comment } |
        ForEach-Object { $null = Remove-DnsClientNrptRule -Name $_.Name -Force }
}

function Read-NtlmPolicy($request) {
    @{ value = (Get-ItemProperty -Path $ntlmKey).PSObject.Properties['RestrictSendingNTLMTraffic'] | ForEach-Object { $_.Value } }
}

# Windows finds the controller through the domain's own DNS. Left alone, it falls back to NTLM without a word.
function Enter-Realm($request) {
    Remove-Rules $request.comment
    $null = Add-DnsClientNrptRule -Namespace $request.namespaces -NameServers $request.controller -Comment $request.comment
    Clear-DnsClientCache
    Set-ItemProperty -Path $ntlmKey -Name RestrictSendingNTLMTraffic -Value $denyAll -Type DWord
}

function Exit-Realm($request) {
    Remove-Rules $request.comment
    if ($null -ne $request.ntlm_policy) {
        Set-ItemProperty -Path $ntlmKey -Name RestrictSendingNTLMTraffic -Value $request.ntlm_policy -Type DWord
    } elseif ($null -ne (Read-NtlmPolicy).value) {
        Remove-ItemProperty -Path $ntlmKey -Name RestrictSendingNTLMTraffic
    }
}
