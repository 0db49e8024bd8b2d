# The SSM document for Windows clients: fetches the runner and a task, runs it, and hands in the results.
# SSM checks each parameter against a pattern before it puts it in here. Windows PowerShell 5.1; ASCII only.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

$study = '{{ Study }}'
$task = '{{ Task }}'
$secretNames = '{{ Secrets }}'
$mayInstall = '{{ Install }}' -eq 'true'
$bucket = '@BUCKET@'
$region = '@REGION@'

# Programs go under Program Files, where only administrators can write.
$ownPython = [IO.Path]::Combine($env:ProgramFiles, 'flipbench', 'python', 'python.exe')
$ownFio = [IO.Path]::Combine($env:ProgramFiles, 'fio', 'fio.exe')

# AWS is called here by hand, since importing AWS Tools for PowerShell takes up to minutes, and would for each block.
# No credential or secret is given to a cmdlet, ConvertFrom-Json included: module logging records their arguments.
[Net.ServicePointManager]::SecurityProtocol = [Net.ServicePointManager]::SecurityProtocol -bor [Net.SecurityProtocolType]::Tls12
$utf8 = [Text.Encoding]::UTF8

function Invoke-Http($method, $url, $headers, [byte[]]$body, $seconds, [switch]$withoutProxy) {
    $request = [Net.WebRequest]::Create($url)
    $request.Method = $method
    $request.Timeout = $seconds * 1000
    if ($withoutProxy) { $request.Proxy = $null }
    foreach ($name in $headers.Keys) {
        if ($name -eq 'content-type') { $request.ContentType = $headers[$name] }
        elseif ($name -ne 'host') { $request.Headers.Add($name, $headers[$name]) }
    }
    if ($method -ne 'GET') {
        $request.ContentLength = $body.Length
        $stream = $request.GetRequestStream()
        $stream.Write($body, 0, $body.Length)
        $stream.Close()
    }
    $response = $request.GetResponse()
    try {
        $content = [IO.MemoryStream]::new()
        $response.GetResponseStream().CopyTo($content)
        , $content.ToArray()
    } finally {
        $response.Close()
    }
}

# The text of a JSON document's string field, with its quotes and escapes.
function Get-JsonString($json, $name) {
    [regex]::Match($json, ('"{0}"\s*:\s*("(?:[^"\\]|\\.)*")' -f $name)).Groups[1].Value
}

function Get-InstanceRoleKeys {
    $address = $env:AWS_EC2_METADATA_SERVICE_ENDPOINT
    if (-not $address) { $address = 'http://169.254.169.254' }
    $latest = $address.TrimEnd('/') + '/latest'
    $lifetime = @{ 'x-aws-ec2-metadata-token-ttl-seconds' = '60' }
    $token = @{ 'x-aws-ec2-metadata-token' = $utf8.GetString((Invoke-Http PUT "$latest/api/token" $lifetime @() 5 -withoutProxy)) }
    $roles = "$latest/meta-data/iam/security-credentials/"
    $role = $utf8.GetString((Invoke-Http GET $roles $token @() 5 -withoutProxy)).Trim()
    $json = $utf8.GetString((Invoke-Http GET "$roles$role" $token @() 5 -withoutProxy))
    foreach ($name in 'AccessKeyId', 'SecretAccessKey', 'Token') { [regex]::Unescape((Get-JsonString $json $name).Trim('"')) }
}

# The SSM agent keeps a file of credentials fresh on hybrid nodes, and under Default Host Management Configuration.
function Get-AgentKeys {
    $file, $profileName = $env:AWS_SHARED_CREDENTIALS_FILE, $env:AWS_PROFILE
    if (-not $file) { $file = [IO.Path]::Combine([Environment]::GetFolderPath('UserProfile'), '.aws', 'credentials') }
    if (-not $profileName) { $profileName = 'default' }
    $pattern = '(?ms)^\[' + [regex]::Escape($profileName) + '\](.*?)(?=^\[|\z)'
    $section = [regex]::Match([IO.File]::ReadAllText($file), $pattern).Groups[1].Value
    foreach ($name in 'aws_access_key_id', 'aws_secret_access_key', 'aws_session_token') {
        [regex]::Match($section, "(?m)^$name[ \t]*=[ \t]*(\S+)").Groups[1].Value
    }
}

function Get-Hex([byte[]]$bytes) { [BitConverter]::ToString($bytes).Replace('-', '').ToLowerInvariant() }
function Get-Sha256([byte[]]$bytes) { Get-Hex ([Security.Cryptography.SHA256]::Create().ComputeHash($bytes)) }

# Signature Version 4, for an address that has no query and needs no escaping. Returns the headers with their signature.
function Get-SignedHeaders($service, $method, [uri]$url, $given, [byte[]]$body, $keys) {
    $id, $secretKey, $token = $keys
    $time = [DateTime]::UtcNow.ToString("yyyyMMdd'T'HHmmss'Z'", [Globalization.CultureInfo]::InvariantCulture)
    $headers = $given + @{ host = $url.Authority; 'x-amz-content-sha256' = Get-Sha256 $body; 'x-amz-date' = $time }
    if ($token) { $headers['x-amz-security-token'] = $token }
    $names = [string[]]@($headers.Keys)
    [Array]::Sort($names, [StringComparer]::Ordinal)
    $lines = foreach ($name in $names) { $name + ':' + $headers[$name] }
    $request = @($method, $url.AbsolutePath, '') + $lines + @('', ($names -join ';'), $headers['x-amz-content-sha256'])
    $scope = $time.Substring(0, 8), $region, $service, 'aws4_request'
    $toSign = 'AWS4-HMAC-SHA256', $time, ($scope -join '/'), (Get-Sha256 ($utf8.GetBytes($request -join "`n")))
    $signature = $utf8.GetBytes("AWS4$secretKey")
    foreach ($part in $scope + ($toSign -join "`n")) {
        $signature = [Security.Cryptography.HMACSHA256]::new($signature).ComputeHash($utf8.GetBytes($part))
    }
    $headers['authorization'] = 'AWS4-HMAC-SHA256 Credential={0}/{1}, SignedHeaders={2}, Signature={3}' -f
        $id, ($scope -join '/'), ($names -join ';'), (Get-Hex $signature)
    $headers
}

# Returns the answer's bytes. $path starts with a slash, and for S3 it is the key.
# The instance's own role is tried before the agent's, which under Default Host Management Configuration is another.
function Invoke-Aws($service, $method, $path, $headers = @{}, [byte[]]$body = @()) {
    $domain = if ($region.StartsWith('cn-')) { 'amazonaws.com.cn' } else { 'amazonaws.com' }
    $url = if ($service -eq 's3') { "https://$bucket.s3.$region.$domain$path" } else { "https://$service.$region.$domain$path" }
    if ($env:AWS_ENDPOINT_URL) { $url = $env:AWS_ENDPOINT_URL + $(if ($service -eq 's3') { "/$bucket" }) + $path }
    $sources = @('Get-AgentKeys')
    if ($client.StartsWith('i-')) { $sources = @('Get-InstanceRoleKeys') + $sources }
    $reasons = @()
    foreach ($source in $sources) {
        foreach ($pauseSeconds in 1, 3, 9, 0) {
            try {
                $signed = Get-SignedHeaders $service $method $url $headers $body (& $source)
                return , (Invoke-Http $method $url $signed $body 300)
            } catch {
                $failure = $_.Exception
                while ($failure.InnerException -and $failure -isnot [Net.WebException]) { $failure = $failure.InnerException }
                $status = [int]$failure.Response.StatusCode
                if ($failure.Response) { $failure.Response.Close() }
                $mayPass = $failure -is [Net.WebException] -and ($status -in 0, 429 -or $status -ge 500)
                if (-not $mayPass -or -not $pauseSeconds) { $reasons += $failure.Message.TrimEnd('.'); break }
                Start-Sleep -Seconds $pauseSeconds
            }
        }
    }
    throw ($reasons -join '; ')
}

function Get-StackFile($key, $name) {
    $path = Join-Path $scratch $name
    try {
        [IO.File]::WriteAllBytes($path, (Invoke-Aws s3 GET "/$key"))
    } catch {
        throw ("Could not fetch $key ($_). Check that the node's role may read the bucket, that its subnet reaches S3, " +
            'and that flipbench deploy did not warn of this file.')
    }
    $path
}

function Get-Tool($name, $sha256) {
    $path = Get-StackFile "assets/windows/$name" $name
    if ((Get-FileHash -LiteralPath $path -Algorithm SHA256).Hash -ne $sha256) {
        throw "assets/windows/$name in the bucket does not have its published hash, so it was not run. Deploy again."
    }
    $path
}

function Install-Python {
    $folder = Split-Path $ownPython
    # Unpacked beside its place and then moved, so that a command which is killed leaves no half of it.
    Expand-Archive -LiteralPath (Get-Tool 'python.zip' '@PYTHON_SHA256@') -DestinationPath "$folder.new" -Force
    Move-Item -LiteralPath "$folder.new" -Destination $folder
}

function Install-Fio {
    $arguments = '/i "{0}" /qn /norestart' -f (Get-Tool 'fio.msi' '@FIO_SHA256@')
    foreach ($attempt in 1..12) {
        $code = (Start-Process -FilePath msiexec.exe -ArgumentList $arguments -Wait -PassThru).ExitCode
        # 1618: another installation is under way, as it often is on a first boot.
        if ($code -ne 1618) { break }
        Start-Sleep -Seconds 10
    }
    # 3010 asks for a restart that fio does not need. If it reached SSM, SSM would restart the node.
    if ($code -notin 0, 3010 -or -not (Test-Path -LiteralPath $ownFio)) {
        throw "fio could not be installed (msiexec ended with $code). Run the study again."
    }
}

# Defender scans each file that a program opens or closes, and that time would count as the storage's.
function Add-DefenderExclusion {
    if (Get-Command Add-MpPreference -ErrorAction SilentlyContinue) {
        try {
            Add-MpPreference -ExclusionProcess $ownFio, $ownPython
        } catch {
            [Console]::Error.WriteLine("Defender may scan the study's files ($_).")
        }
    }
}

# Python comes last, so that its presence says that all is done.
function Install-Tools {
    $turn = New-Object Threading.Mutex $false, 'Global\flipbench-install'
    try { $null = $turn.WaitOne() } catch [Threading.AbandonedMutexException] { <# Its holder was killed. #> }
    try {
        if (-not (Test-Path -LiteralPath $ownPython)) {
            if (-not (Test-Path -LiteralPath $ownFio)) { Install-Fio }
            Add-DefenderExclusion
            Install-Python
        }
    } finally {
        $turn.ReleaseMutex()
    }
}

# Not through the pipeline, which in 5.1 sends '?' for all but ASCII, and takes any line on stderr for a failure.
function Invoke-Program($path, $arguments, $text = '') {
    $start = New-Object Diagnostics.ProcessStartInfo
    $start.FileName = $path
    $start.Arguments = ($arguments | ForEach-Object { '"{0}"' -f $_ }) -join ' '
    $start.UseShellExecute = $false
    $start.RedirectStandardInput = $true
    $process = [Diagnostics.Process]::Start($start)
    try {
        $process.StandardInput.Write($text)
        $process.StandardInput.Close()
    } catch [IO.IOException] { <# It has ended already, and its exit code says why. #> }
    $process.WaitForExit()
    $process
}

# The agent's PATH does not learn of programs installed since it started, so the usual folders are tried too.
function Find-Python {
    if (Test-Path -LiteralPath $ownPython) { return $ownPython }
    $onPath = Get-Command python.exe -CommandType Application -All -ErrorAction SilentlyContinue
    $usual = Get-ChildItem -LiteralPath $env:ProgramFiles -Filter 'Python3*' -Directory
    $candidates = @($onPath | ForEach-Object { $_.Source }) + @($usual | ForEach-Object { Join-Path $_.FullName 'python.exe' })
    foreach ($path in $candidates | Where-Object { $_ -and (Test-Path -LiteralPath $_) }) {
        if ((Invoke-Program $path '-c', 'import sys; sys.exit(sys.version_info < (3, 9))').ExitCode -eq 0) { return $path }
    }
    throw 'This node has no Python 3.9 or later, and flipbench installs nothing on existing nodes. Install it for all users.'
}

function Assert-Fio($taskFile) {
    $found = (Test-Path -LiteralPath $ownFio) -or (Get-Command fio.exe -CommandType Application -ErrorAction SilentlyContinue)
    # Cleaning up is tried with whatever is there.
    if (-not $found -and [IO.File]::ReadAllText($taskFile) -notmatch '"action":\s*"remove"') {
        throw "This node lacks fio, and flipbench installs nothing on existing nodes. Install fio's MSI package."
    }
}

# In ASCII, since 5.1 writes to a program in the local code page.
# Each is the study's own copy, and the runner knows it by the original's name.
function Get-SecretsAsJson {
    $escape = [Text.RegularExpressions.MatchEvaluator] { param($match) '\u{0:x4}' -f [int]$match.Value[0] }
    $pairs = foreach ($name in $secretNames.Split(',')) {
        if ($name -eq 'none') { continue }
        try {
            $headers = @{ 'content-type' = 'application/x-amz-json-1.1'; 'x-amz-target' = 'secretsmanager.GetSecretValue' }
            $answer = Invoke-Aws secretsmanager POST / $headers ($utf8.GetBytes('{"SecretId":"' + $name + '"}'))
            $secret = Get-JsonString ($utf8.GetString($answer)) SecretString
            if (-not $secret) { throw 'It is not text' }
            '"{0}":{1}' -f ($name -replace '^flipbench-lent(/[^/]+){3}/'), [regex]::Replace($secret, '[^ -~]', $escape)
        } catch {
            # The runner says so where it is needed, and can still clean up.
            [Console]::Error.WriteLine("The secret $name could not be read ($_).")
        }
    }
    '{' + ($pairs -join ',') + '}'
}

# Windows ends no child with its parent. While $runner is held, its id cannot pass to another process.
function Stop-SurvivingFio($runner) {
    Get-CimInstance -ClassName Win32_Process -Filter "ParentProcessId = $($runner.Id) AND Name = 'fio.exe'" |
        ForEach-Object { Stop-Process -Id $_.ProcessId -Force -ErrorAction SilentlyContinue }
}

# Any user may add files under ProgramData, and what is in here runs as SYSTEM.
function New-PrivateFolder($path) {
    $null = [IO.Directory]::CreateDirectory($path)
    $icacls = [IO.Path]::Combine($env:SystemRoot, 'System32', 'icacls.exe')
    $systemAndAdministrators = '*S-1-5-18:(OI)(CI)F', '*S-1-5-32-544:(OI)(CI)F'
    if ((Invoke-Program $icacls (@($path, '/Q', '/inheritance:r', '/grant:r') + $systemAndAdministrators)).ExitCode) {
        throw "Could not keep other users out of $path. Check that its disk is NTFS."
    }
}

# SSM keeps 24,000 characters of standard output, which the service saves if the client is ended for a fault.
function Write-SystemLog {
    try {
        foreach ($entry in Get-WinEvent -FilterHashtable @{ LogName = 'System'; Level = 1, 2, 3 } -MaxEvents 50) {
            [Console]::Out.WriteLine("$($entry.TimeCreated) $($entry.ProviderName) $($entry.Id) $($entry.Message)")
        }
    } catch {
        [Console]::Out.WriteLine("The System log gave nothing: $_")
    }
}

$scratch = $null
$exitCode = 1
try {
    $client = $env:AWS_SSM_INSTANCE_ID
    if (-not $client) { throw 'The SSM agent did not say which node this is. Update the agent.' }

    $root = $env:FLIPBENCH_WORK
    if (-not $root) { $root = Join-Path $env:ProgramData 'flipbench' }
    $work = Join-Path $root $study
    New-PrivateFolder $work
    # SSM may run two commands of a study at once, so each has a folder of its own.
    $scratch = [IO.Directory]::CreateDirectory((Join-Path $work "command.$([guid]::NewGuid())")).FullName

    $runnerFile = Get-StackFile 'assets/runner.pyz' 'runner.pyz'
    $taskFile = Get-StackFile "tasks/$study/$task.json" 'task.json'
    if ($mayInstall) { Install-Tools } else { Assert-Fio $taskFile }

    $archive = Join-Path $scratch 'results.zip'
    $runner = Invoke-Program (Find-Python) @($runnerFile, $taskFile, $client, $work, $archive) (Get-SecretsAsJson)
    if ($runner.ExitCode -ne 0) {
        Stop-SurvivingFio $runner
        throw "The runner ended without results. Check the node's memory and the space on its system disk."
    }

    try {
        $null = Invoke-Aws s3 PUT "/incoming/$study/$task/$client.zip" @{} ([IO.File]::ReadAllBytes($archive))
    } catch {
        throw "Could not hand in the results ($_). Check that the node's role may write under incoming/ in the bucket."
    }
    $exitCode = 0
} catch {
    [Console]::Error.WriteLine("$_")
} finally {
    if ($scratch) { Remove-Item -LiteralPath $scratch -Recurse -Force -ErrorAction SilentlyContinue }
    # Reading the log takes time, so it is left to a failure and to the study's last command.
    if ($mayInstall -and ($exitCode -ne 0 -or $task -like 'remove-*')) { Write-SystemLog }
}
exit $exitCode
