#!/usr/bin/env bash
# The one node of the test cluster. scripts/cluster.sh runs it as the first process of new PID,
# mount and network namespaces, so its processes, mounts, bridge and firewall rules end with it.
# Usage: node.sh KUBECONFIG DATA GROUP NAME ADDRESS, with the host's network namespace on fd 7.
set -euo pipefail

kubeconfig=$1 data=$2 group=$3 name=$4 address=$5
network=${address%.*.*}
registry=$address:5000
CPUS=16 MEMORY_GIB=64 VOLUMES=100

# The API server has the address and port of its own Service, so pods need no kube-proxy.
# Nothing has a default route.
connect() {
    ip link set lo up
    ip link add pods type bridge
    ip address add "$address/23" dev pods
    ip link add host type veth peer name "$name" netns /proc/self/fd/7
    ip link set host master pods up
    ip link set pods address 02:73:62:78:00:01 up
    nsenter --net=/proc/self/fd/7 ip address add "$network.1.1/23" dev "$name"
    nsenter --net=/proc/self/fd/7 ip link set "$name" up
}

make_credentials() {
    local token
    token=$(openssl rand -hex 24)
    echo "$token,admin,admin,system:masters" >tokens.csv
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj "/CN=$name" \
        -addext "subjectAltName=IP:$address" -keyout server.key -out server.crt
    openssl genrsa -out accounts.key 2048
    cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: $name
contexts: [{name: $name, context: {cluster: $name, user: admin}}]
users: [{name: admin, user: {token: "$token"}}]
clusters:
- name: $name
  cluster: {server: "https://$address", certificate-authority-data: "$(base64 -w0 server.crt)"}
END
    install --mode 640 --group "$group" kubeconfig "$kubeconfig"
}

# The kubelet would change the host's kernel settings, and write to fixed folders. It is shown
# more CPUs and memory than there are, so that several sandboxes fit on a small machine.
shield_host() {
    local setting cpu
    mount --make-rshared /
    mkdir log
    mount --bind log /var/log
    mount --bind . /var/lib
    mount --types tmpfs run /run
    for setting in vm/{overcommit_memory,panic_on_oom} kernel/panic{,_on_oops} \
        kernel/keys/root_max{keys,bytes}; do
        cat "/proc/sys/$setting" >"/run/${setting##*/}"
        mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
    done
    [[ ! -d /sys/devices/system/node ]] || mount --types tmpfs nodes /sys/devices/system/node
    mount --types tmpfs cpus /sys/devices/system/cpu
    for ((cpu = 0; cpu < CPUS; cpu++)); do mkdir "/sys/devices/system/cpu/cpu$cpu"; done
    echo "0-$((CPUS - 1))" >/sys/devices/system/cpu/online
    sed "s/^MemTotal:.*/MemTotal: $((MEMORY_GIB << 20)) kB/" /proc/meminfo >/run/meminfo
    mount --bind /run/meminfo /proc/meminfo
}

start_registry() {
    cat >registry.yml <<END
version: 0.1
log: {level: warn, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: /var/lib/registry}, delete: {enabled: true}}
http: {addr: "$registry"}
END
    docker-registry serve registry.yml &>log/registry &
}

start_containerd() {
    mkdir -p networks "registries/$registry"
    echo "[host.\"http://$registry\"]" >"registries/$registry/hosts.toml"
    cat >networks/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "ipam":
  {"type": "host-local", "subnet": "$network.0.0/23", "rangeStart": "$network.1.2"}}]}
END
    cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/var/lib/networks"}
registry = {config_path = "/var/lib/registries"}
END
    containerd --config containerd.toml --log-level warn &>log/containerd &
}

# What holds a pod's namespaces, since Kubernetes' own cannot be pulled.
import_pause_image() (
    mkdir pause && cd pause
    gcc -static -include signal.h -include unistd.h -o pause -x c - \
        <<<'int main(void) { signal(SIGCHLD, SIG_IGN); for (;;) pause(); }'
    tar --create --file layer.tar pause
    cat >config.json <<END
{"os": "linux", "architecture": "$(dpkg --print-architecture)", "config": {"Cmd": ["/pause"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -c-64)"]}}
END
    echo '[{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]' \
        >manifest.json
    tar --create ./*.json layer.tar | ctr --namespace k8s.io images import -
)

start_control_plane() {
    local client=(--kubeconfig kubeconfig --leader-elect=false --secure-port 0)
    etcd --data-dir /run/etcd &>log/etcd &
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address "$address" \
        --advertise-address "$address" --secure-port 443 --service-cluster-ip-range "$network.0.0/24" \
        --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv \
        --authorization-mode RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
        --service-account-issuer "https://$address" --service-account-key-file accounts.key \
        --service-account-signing-key-file accounts.key --endpoint-reconciler-type none \
        --kubelet-preferred-address-types Hostname &>log/apiserver &
    until kubectl get --raw /readyz &>/dev/null; do
        kill -0 $!
        sleep 0.5
    done
    kube-controller-manager "${client[@]}" --root-ca-file server.crt \
        --service-account-private-key-file accounts.key \
        --flex-volume-plugin-dir /var/lib/volume-plugins &>log/controller-manager &
    kube-scheduler "${client[@]}" &>log/scheduler &
}

start_kubelet() {
    cat >kubelet.yml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupRoot: /$name
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
evictionHard: {memory.available: 100Mi, nodefs.available: 500Mi}
imageGCHighThresholdPercent: 100
END
    kubelet --config kubelet.yml --kubeconfig kubeconfig --hostname-override localhost \
        --node-ip "$address" &>log/kubelet &
}

# Each serves one claim, once.
offer_volumes() {
    local number
    mkdir volumes
    cat <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: host, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
END
    for ((number = 1; number <= VOLUMES; number++)); do
        mkdir --mode 777 "volumes/$number"
        cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: host-$number}
spec:
  storageClassName: host
  accessModes: [ReadWriteMany, ReadWriteOnce]
  capacity: {storage: 1Ti}
  hostPath: {path: /var/lib/volumes/$number}
END
    done
}

cd "$data"
export HOME=$data KUBECONFIG=$data/kubeconfig
connect
exec 7<&-
make_credentials
shield_host
cd /var/lib
HOME=$PWD KUBECONFIG=$PWD/kubeconfig
start_registry
start_containerd
start_control_plane
import_pause_image
start_kubelet
offer_volumes | kubectl create --filename - >/dev/null
kubectl wait --timeout 2m --for create node/localhost serviceaccount/default
kubectl wait --timeout 2m --for condition=Ready node/localhost
echo "the cluster is ready"
wait -n
