# Runs the runner's scripts against the mocked cmdlets: one for each line of standard input, so that PowerShell starts once.
. "$PSScriptRoot/storage_cmdlets.ps1"
. "$PSScriptRoot/kerberos_cmdlets.ps1"
$orders, $answers = [Console]::In, [Console]::Out
while ($line = $orders.ReadLine()) {
    $order = ConvertFrom-Json $line -AsHashtable
    $node, $output = $order.node, [IO.StringWriter]::new()
    [Console]::SetIn([IO.StringReader]::new($order.stdin))
    [Console]::SetOut($output)
    try { & $order.file | ForEach-Object { $output.WriteLine("$_") } } catch { $output.WriteLine("$_") }
    $answers.WriteLine((ConvertTo-Json @{ node = $node; stdout = "$output" } -Depth 9 -Compress -EscapeHandling EscapeNonAscii))
}
