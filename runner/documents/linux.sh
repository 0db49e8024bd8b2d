#!/bin/sh
# The SSM document for Linux clients: fetches the runner and a task, runs it, and hands in the results.
# SSM checks each parameter against a pattern before it puts it in here.
set -eu

study='{{ Study }}'
task='{{ Task }}'
secret_names='{{ Secrets }}'
may_install='{{ Install }}'
bucket='s3://@BUCKET@'
region='@REGION@'

export PATH="$PATH:/usr/local/bin:/usr/sbin:/sbin" AWS_PAGER=''

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

copy() {
    aws s3 cp "$1" "$2" --region "$region" --only-show-errors </dev/null
}

# SSM keeps 24,000 characters of standard output, which the service saves if the client is ended for a fault.
# An existing node's log is its owner's, and stays there.
print_kernel_log() {
    [ "$may_install" != true ] || { dmesg | tail -c 20000; } 2>/dev/null || :
}

find_python() {
    for python in python3 python3.13 python3.12 python3.11 python3.10 python3.9; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' </dev/null 2>/dev/null && return
    done
    fail "This node has no Python 3.9 or later. Install it, and run the study again."
}

unknown_package() {
    case $(tail -n 5 "$scratch/dnf.log") in *'Unable to find a match'*) return 0 ;; esac
    return 1
}

# On a new instance, cloud-init may still hold the package database.
install_packages() {
    for pause in 0 5 20; do
        sleep "$pause"
        dnf install -y -q "$@" </dev/null >"$scratch/dnf.log" 2>&1 && return
        # What the core repository lacks, as it may btrfs-progs, can be among Amazon's supplementary packages.
        if unknown_package; then dnf install -y -q spal-release </dev/null >/dev/null 2>&1 || :; fi
    done
    tail -n 5 "$scratch/dnf.log" >&2
    if unknown_package; then fail "Amazon Linux lacks one of $*. Give clients.nodes that have it."; fi
    fail "dnf could not install $*. Give the clients' subnet an S3 gateway endpoint or a route to the internet."
}

# Secrets stay in this shell's memory and in pipes: printf is built in, and a here-document may be a file.
# Each is the study's own copy, and the runner knows it by the original's name.
fetch_secrets() {
    secrets=''
    [ "$secret_names" != none ] || return 0
    for name in $(printf '%s' "$secret_names" | tr , ' '); do
        # One that cannot be read is left out. The runner says so where it is needed, and can still clean up.
        if quoted=$(aws secretsmanager get-secret-value --secret-id "$name" --query SecretString --output json \
            --region "$region" </dev/null); then
            secrets="$secrets${secrets:+,}\"${name#flipbench-lent/*/*/*/}\":$quoted"
        fi
    done
}

client="${AWS_SSM_INSTANCE_ID:-}"
[ -n "$client" ] || fail "The SSM agent did not say which node this is. Update the agent."
command -v aws >/dev/null || fail "This node has no AWS CLI. Install it, and run the study again."
find_python

work="${FLIPBENCH_WORK:-/var/lib/flipbench}/$study"
# SSM may run two commands of a study at once, so each has a folder of its own.
{ mkdir -p "$work" && chmod 700 "$work" && scratch=$(mktemp -d "$work/command.XXXXXX"); } ||
    fail "Could not write in $work. Make room on the node's root disk."
trap 'rm -rf "$scratch"; print_kernel_log' EXIT

reach="Check that the node's role may read the bucket, and that its subnet reaches S3."
# Under Default Host Management Configuration, the agent's variables hide an instance's own role behind another.
case "$client ${AWS_SHARED_CREDENTIALS_FILE:-}" in
    i-*' '?*)
        if (unset AWS_SHARED_CREDENTIALS_FILE AWS_PROFILE && copy "$bucket/assets/runner.pyz" "$scratch/runner.pyz"); then
            unset AWS_SHARED_CREDENTIALS_FILE AWS_PROFILE
        fi
        ;;
esac
copy "$bucket/assets/runner.pyz" "$scratch/runner.pyz" || fail "Could not fetch the runner. $reach"
copy "$bucket/tasks/$study/$task.json" "$scratch/task.json" || fail "Could not fetch the task. $reach"

if [ "$may_install" = true ]; then
    packages=$("$python" "$scratch/runner.pyz" --packages "$scratch/task.json" </dev/null) || exit 1
    # shellcheck disable=SC2086  # a list of names
    [ -z "$packages" ] || install_packages $packages
else
    "$python" "$scratch/runner.pyz" --check "$scratch/task.json" </dev/null || exit 1
fi

fetch_secrets
printf '{%s}' "$secrets" | "$python" "$scratch/runner.pyz" "$scratch/task.json" "$client" "$work" "$scratch/results.zip" ||
    fail "The runner ended without results. Check the node's memory and the space on its root disk."

copy "$scratch/results.zip" "$bucket/incoming/$study/$task/$client.zip" ||
    fail "Could not hand in the results. Check that the node's role may write under incoming/ in the bucket."
