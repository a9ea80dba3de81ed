# shellcheck shell=bash disable=SC2154
# A private Podman for the full tests, with storage and settings of its own.

podman_home=/run/sbx-lua-podman-$UID
podman_data=/var/lib/sbx-lua-podman-$UID

# crun refuses hybrid cgroups, and Podman's own ulimits are above what a container may grant.
podman_settings() {
    cat <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]

[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "$podman_home/tmp"

[network]
network_config_dir = "$podman_data/networks"
END
}

# Runs as root in a session of its own, and stops as the private Docker engine does.
keep_podman() {
    local home=$1 data=$2 group=$3
    # conmon leaves a file in the working folder at each OOM kill.
    cd "$home" || return
    CONTAINERS_CONF=$home/containers.conf podman --root "$data/storage" --runroot "$home/storage" \
        system service --time 0 "unix://$home/podman.sock" &
    local service=$!
    until [[ -S $home/podman.sock ]]; do
        kill -0 "$service" || return
        sleep 0.1
    done
    chgrp "$group" "$home/podman.sock"
    chmod g+rw "$home/podman.sock"
    exec 8<"$home/users"
    flock --exclusive 8
    kill "$service"
    wait "$service"
}

podman_answers() {
    answers "$podman_home/podman.sock"
}

start_podman() {
    say "starting a private Podman, with its images in $podman_data"
    podman_settings | as_root tee "$podman_home/containers.conf" >/dev/null
    start_keeper keep_podman "$podman_home" "$podman_data" podman_answers '^Error'
}

provide_podman() {
    install_packages "${PODMAN_PACKAGES[@]}"
    use_service "$podman_home" podman_answers start_podman
    export SBX_TEST_PODMAN=unix://$podman_home/podman.sock
    (cd "$root" && DOCKER_HOST=$SBX_TEST_PODMAN build/sbx-lua tests/prepare.lua base docker)
}
