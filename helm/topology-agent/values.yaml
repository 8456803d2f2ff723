# docs/values.md explains every value. Names that node-feature-discovery's (NFD's) chart has mean the same here.

image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: topology-agent
  tag: "" # the chart's appVersion
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""

priorityClassName: system-node-critical
# GKE admits system-* priorities only in a namespace with a quota for them. null: add one on GKE.
priorityQuota: null

topologyUpdater:
  enable: true
  createCRDs: true

  # The kubelet's --root-dir. Only its pod-resources folder is mounted.
  kubeletRootDir: /var/lib/kubelet
  kubeletPodResourcesSockPath: ""
  kubeletStateDir: "" # accepted, never mounted

  # The kubelet's policy comes from its /configz (Kubernetes 1.33 and later), unless it is given below.
  # This adds an account that may read /configz and nothing else, for kubelets whose certificate does not verify.
  selfSignedKubelets: true
  kubeletConfigPath: ""
  kubeletConfigPathType: File
  kubeletConfigDir: ""
  kubeletConfigDirType: Directory
  topologyManagerPolicy: ""
  topologyManagerScope: ""
  cpuManagerPolicy: ""
  memoryManagerPolicy: ""

  # As in the scheduler's NodeResourceTopologyMatch arguments: informerMode and cacheResyncPeriodSeconds.
  schedulerInformer: dedicated
  schedulerCacheResync: ""
  omitUnmanaged: false
  podSetFingerprint: true
  updateInterval: 60s
  watchNamespace: "*"
  config: {}
  logFormat: text
  port: 8080

  # Any mode but none runs a second DaemonSet on the nodes that have nodeLabel. Only that one gains access.
  nvml:
    mode: none # none, runtime or driverRoot
    nodeLabel:
      key: nvidia.com/gpu.present
      values: ["true"] # empty: any value
    runtimeClassName: nvidia # runtime
    addSysAdmin: false # runtime, where it serves only containers with that capability
    driverRoot: /run/nvidia/driver # driverRoot, which is privileged

  # Lets each agent write its own node's object only. null: on Kubernetes 1.30 and later.
  admissionPolicy:
    enable: null
  rbac:
    create: true
  serviceAccount:
    create: true
    name: ""
    annotations: {}

  # The socket belongs to root.
  securityContext:
    runAsUser: 0
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
  podSecurityContext:
    seccompProfile:
      type: RuntimeDefault
  seLinuxOptions: {} # {type: spc_t} where SELinux is enforced

  resources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 192Mi
  livenessProbe:
    periodSeconds: 20
    timeoutSeconds: 10
    failureThreshold: 3
  readinessProbe:
    initialDelaySeconds: 2
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 3

  tolerations:
    - operator: Exists
  nodeSelector: {}
  affinity: {}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  revisionHistoryLimit: null
  hostNetwork: false
  hostUsers: null
  dnsPolicy: ClusterFirstWithHostNet
  labels: {}
  annotations: {}
  daemonsetAnnotations: {}
  extraArgs: []
  extraEnvs: []
  extraVolumes: []
  extraVolumeMounts: []
  initContainers: []

  networkPolicy:
    enabled: false
    ingress:
      - ports:
          - {protocol: TCP, port: http}
    # The API server, which some clusters name by DNS. The kubelet's port is added when /configz is read.
    egress:
      - ports:
          - {protocol: TCP, port: 443}
          - {protocol: TCP, port: 6443}
          - {protocol: TCP, port: 53}
          - {protocol: UDP, port: 53}

# These need the Prometheus Operator's CRDs.
prometheus:
  enable: false # a PodMonitor
  scrapeInterval: 30s
  labels: {}
  rules:
    enable: false # a PrometheusRule with the alerts in files/alerts/
  dashboard:
    enable: false # a ConfigMap with the Grafana dashboard in files/dashboards/
    namespace: "" # in place of the release's
    labels: {grafana_dashboard: "1"} # what Grafana's sidecar looks for

# The controller that publishes which nodes share an NVLink domain or a switch: docs/fabric.md.
fabric:
  enable: false
  nfdNamespace: node-feature-discovery
  # So that the controller's Role has a place. Unset: only if Helm sees that it is missing.
  createNfdNamespace: null
  names: named # leaf, spine and core; or numbered: fabric-tier-N
  publishedNodes: "" # a label selector, as in kubectl's -l

  # Clouds' labels and NVLink cliques are read with no setting.
  tierLabels: [] # your own Node labels, nearest switch first
  domainLabels: []
  model: "" # the text of a topograph model: --set-file fabric.model=FILE
  ibnetdiscover: "" # likewise
  excludeAdapters: []

  # This lets the controller patch Nodes. Empty keys are topograph's.
  nodeLabels:
    enable: false
    tiers: []
    domain: ""
  cleanup:
    enable: true
    grace: 60s
    limit: 100

  logFormat: text
  port: 8080
  rbac:
    create: true
  serviceAccount:
    create: true
    name: ""
  securityContext:
    runAsNonRoot: true
    runAsUser: 65534
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
  podSecurityContext:
    seccompProfile:
      type: RuntimeDefault
  resources:
    requests:
      cpu: 10m
      memory: 96Mi
    limits:
      memory: 512Mi
  tolerations: []
  nodeSelector: {}
  affinity: {}
  labels: {}
  annotations: {}
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
