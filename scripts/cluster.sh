# shellcheck shell=bash disable=SC2154
# A private one-node Kubernetes cluster with a registry, for the full tests. It starts empty.

cluster_home=/run/sbx-lua-cluster-$UID
cluster_data=/var/lib/sbx-lua-cluster-$UID
cluster_address=10.213.0.1

# Runs as root in a session of its own, and stops as the private Docker engine does.
keep_cluster() {
    local home=$1 data=$2 group=$3 script=$4 address=$5 name=sbx-cluster node hierarchy
    local hierarchies
    PATH=$6:/usr/sbin
    mapfile -t hierarchies < <(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET)
    rm -rf "$data"
    mkdir --mode 700 "$data"
    mkdir -p "${hierarchies[@]/%//$name}"
    {
        unshare --pid --kill-child --mount-proc --propagation slave --net \
            "$script" "$home/kubeconfig" "$data" "$group" "$name" "$address" 7</proc/self/ns/net &
        echo $! >"$home/pid"
        wait $!
        echo "the node has ended; its logs are in $data/log"
    } &
    node=$!
    exec 8<"$home/users"
    flock --exclusive 8
    ip link delete "$name"
    if kill -0 "$node"; then
        pkill --signal KILL --parent "$(<"$home/pid")"
        wait "$node"
        rm -rf "$data"
    fi
    for hierarchy in "${hierarchies[@]}"; do
        find "$hierarchy/$name" -type d -delete
    done
    rm -f "$home/kubeconfig" "$home/pid"
}

# A node that was killed leaves its files, but its link goes with it.
cluster_answers() {
    [[ -e /sys/class/net/sbx-cluster && -f $cluster_home/kubeconfig ]] &&
        [[ $(tail -n 1 "$cluster_home/log") == "the cluster is ready" ]]
}

start_cluster() {
    say "starting a private Kubernetes cluster at $cluster_address, with its files in $cluster_data"
    start_keeper keep_cluster "$cluster_home" "$cluster_data" cluster_answers '^the node has ended' \
        "$root/scripts/node.sh" "$cluster_address" "$PATH"
}

provide_cluster() {
    install_kubernetes
    use_service "$cluster_home" cluster_answers start_cluster
    export SBX_TEST_KUBECONFIG=$cluster_home/kubeconfig
    export SBX_TEST_REGISTRY=http://$cluster_address:5000
    (cd "$root" && KUBECONFIG=$SBX_TEST_KUBECONFIG SBX_REGISTRY=$SBX_TEST_REGISTRY \
        build/sbx-lua tests/prepare.lua full kubernetes)
}
