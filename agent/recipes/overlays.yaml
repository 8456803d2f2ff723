# A recipe is the base, then its service, accelerator and intent, merged in that order. A layer may have:
#   agent, nfd      values for this project's chart, and for node-feature-discovery's
#   notes           what the reader should know, by topic; printed above the agent's values
#   kubeletConfig   by operating system, the values that find the policy on kubelets before 1.33.
#                   The first serves when the system is not known, and `any` serves all.

# The combinations that exist, and the oldest Kubernetes that each supports.
recipes:
  eks:
    h100: {training: "1.32.4", inference: "1.32.4"}
    gb200: {training: "1.32.4", inference: "1.32.4"}
  aks:
    h100: {training: "1.32.4", inference: "1.32.4"}
  gke:
    h100: {training: "1.32", inference: "1.32"}
  oke:
    gb200: {training: "1.34", inference: "1.32.4"}
  lke:
    rtx-pro-6000: {training: "1.32", inference: "1.31"}
  kind:
    h100: {training: "1.34", inference: "1.30"}

base:
  agent:
    topologyUpdater:
      enable: true
      createCRDs: true
      kubeletStateDir: ""
      tolerations:
        - operator: Exists
      nvml:
        mode: runtime
        runtimeClassName: nvidia
    fabric:
      enable: false
  nfd:
    enableNodeFeatureApi: true # older charts ask; newer ones always have it
    master: {enable: true}
    gc: {enable: true}
    topologyUpdater: {enable: false}
  notes:
    nvml: >-
      NVML comes from the NVIDIA runtime. Agents on nodes labelled nvidia.com/gpu.present can open every GPU
      there. They are not privileged and have no capabilities.

services:
  eks:
    kubeletConfig:
      amazonlinux:
        kubeletConfigPath: /etc/kubernetes/kubelet/config.json
        # It holds the user's own settings, and is absent on a node that has none.
        kubeletConfigDir: /etc/kubernetes/kubelet/config.json.d
        kubeletConfigDirType: DirectoryOrCreate
      amazonlinux2: &bootstrap-script
        kubeletConfigPath: /etc/kubernetes/kubelet/kubelet-config.json
      ubuntu: *bootstrap-script
  aks:
    agent:
      topologyUpdater:
        nvml:
          runtimeClassName: nvidia-container-runtime
          addSysAdmin: true
    kubeletConfig:
      any:
        # Only a pool with a custom kubelet configuration has it. Without one, the policy is the default.
        kubeletConfigPath: /etc/default/kubeletconfig.json
        kubeletConfigPathType: FileOrCreate
    notes:
      nvml: >-
        NVML comes from the NVIDIA runtime, which here may serve only containers with CAP_SYS_ADMIN. Agents on
        nodes labelled nvidia.com/gpu.present get that capability, which is close to root on the node, and can
        open every GPU there. Set topologyUpdater.nvml.mode=none to do without.
  gke:
    agent:
      priorityQuota: true
      topologyUpdater:
        nvml:
          mode: driverRoot
          runtimeClassName: ""
          driverRoot: /home/kubernetes/bin/nvidia
          nodeLabel: {key: cloud.google.com/gke-accelerator, values: []}
    kubeletConfig:
      any:
        kubeletConfigPath: /home/kubernetes/kubelet-config.yaml
    notes:
      nvml: >-
        NVML comes from the node's driver folder, since GKE has no NVIDIA runtime of its own. Agents on nodes
        labelled cloud.google.com/gke-accelerator are privileged, which is root on the node. Set
        topologyUpdater.nvml.mode=none to do without.
  oke:
    kubeletConfig:
      any:
        kubeletConfigPath: /etc/kubernetes/kubelet-config.json
  lke:
    kubeletConfig:
      any:
        kubeletConfigPath: /var/lib/kubelet/config.yaml
  kind:
    agent:
      topologyUpdater:
        enable: false
        nvml: {mode: none}
    notes:
      nvml: The updater is off. Every kind node shows the same host's hardware, so each would claim all of it.

accelerators:
  h100: {}
  # Which nodes share an NVLink domain matters to inference too.
  gb200: &fabric
    agent:
      fabric: {enable: true}
    nfd:
      featureGates: {NodeFeatureGroupAPI: true}
  rtx-pro-6000: {}

intents:
  training: *fabric
  inference: {}
