# Runs the SSM document's script with mocked msiexec and Defender, and without AWS Tools for PowerShell.
param($Script)

function Write-Call($file, $text) { [IO.File]::AppendAllText("$env:OUTBOX/$file", "$text`n") }

$msiexecCodes = [Collections.Queue]::new(@("$env:MSIEXEC_CODES 0".Trim() -split ' '))

function Start-Process {
    [CmdletBinding()]
    param([ValidateSet('msiexec.exe')]$FilePath, [string]$ArgumentList, [Parameter(Mandatory)][switch]$Wait, [Parameter(Mandatory)][switch]$PassThru)
    if ($ArgumentList -notmatch '^/i "(.+\.msi)" /qn /norestart$' -or -not [IO.File]::Exists($Matches[1])) { throw 'msiexec waits for a click.' }
    $code = [int]$msiexecCodes.Dequeue()
    Write-Call changes "msiexec $code"
    if ($code -in 0, 3010) { $null = New-Item -Force "$env:ProgramFiles/fio/fio.exe" }
    [pscustomobject]@{ ExitCode = $code }
}

# A zip file made on Linux does not make its programs executable again.
function Expand-Archive {
    [CmdletBinding()] param($LiteralPath, $DestinationPath, [switch]$Force)
    [IO.Compression.ZipFile]::ExtractToDirectory($LiteralPath, $DestinationPath, $Force)
    chmod +x "$DestinationPath/python.exe"
}

function Get-WinEvent {
    [CmdletBinding()] param([hashtable]$FilterHashtable, [long]$MaxEvents)
    [pscustomobject]@{ TimeCreated = 'today'; ProviderName = $FilterHashtable.LogName; Id = 153; Message = 'An I/O was retried.' }
}

function Start-Sleep($Seconds) {}

function Add-MpPreference {
    [CmdletBinding()] param([string[]]$ExclusionProcess)
    Write-Call changes "exclude $($ExclusionProcess | Split-Path -Leaf)"
}

# $env:OUTBOX/processes has a line for each process: its id, its parent's id and its name.
function Get-CimInstance {
    [CmdletBinding()] param([ValidateSet('Win32_Process')]$ClassName, $Filter)
    if ($Filter -notmatch "^ParentProcessId = (\d+) AND Name = '(.+)'$") { throw 'Invalid query' }
    Get-Content "$env:OUTBOX/processes" -ErrorAction SilentlyContinue | Where-Object { $_.EndsWith(" $($Matches[1]) $($Matches[2])") } |
        ForEach-Object { [pscustomobject]@{ ProcessId = $_.Split(' ')[0] } }
}

function Stop-Process { [CmdletBinding()] param([int]$Id, [switch]$Force) Write-Call changes "stop $Id" }

& $Script
exit $LASTEXITCODE
