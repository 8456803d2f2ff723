# Generated from the chart by hack/generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: privileged
  name: topology-agent
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: noderesourcetopologies.topology.node.k8s.io
spec:
  group: topology.node.k8s.io
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    shortNames:
    - node-res-topo
    singular: noderesourcetopology
  scope: Cluster
  versions:
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: What each NUMA zone of one node has, and how much of it is free.
          Named after the Node.
        properties:
          apiVersion:
            type: string
          attributes:
            description: Named facts, such as the kubelet's topology policy or a zone's
              devices.
            items:
              properties:
                name:
                  type: string
                value:
                  type: string
              required:
              - name
              - value
              type: object
            type: array
          kind:
            type: string
          metadata:
            type: object
          topologyPolicies:
            description: The kubelet's topology policy and scope in one word. Attributes
              override it.
            items:
              type: string
            type: array
          zones:
            description: The parts of the node that have resources of their own.
            items:
              properties:
                attributes:
                  description: Named facts, such as the kubelet's topology policy
                    or a zone's devices.
                  items:
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                    type: object
                  type: array
                costs:
                  description: The distance from this zone to each zone, by name.
                    Lower is nearer.
                  items:
                    properties:
                      name:
                        type: string
                      value:
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                    type: object
                  type: array
                name:
                  description: Schedulers expect node-0, node-1 and so on for NUMA
                    nodes.
                  type: string
                parent:
                  description: The zone that contains this one.
                  type: string
                resources:
                  description: For each resource, what the zone has (capacity), what
                    the kubelet may give to pods (allocatable), and what it has not
                    given yet (available).
                  items:
                    properties:
                      allocatable:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      available:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      capacity:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      name:
                        type: string
                    required:
                    - name
                    - capacity
                    - allocatable
                    - available
                    type: object
                  type: array
                type:
                  description: Node, for a NUMA node.
                  type: string
              required:
              - name
              - type
              type: object
            type: array
        required:
        - zones
        type: object
    served: true
    storage: true
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The older view of the same object, without top-level attributes.
          Koordinator reads it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          topologyPolicies:
            description: The kubelet's topology policy and scope in one word. Attributes
              override it.
            items:
              type: string
            type: array
          zones:
            description: The parts of the node that have resources of their own.
            items:
              properties:
                attributes:
                  description: Named facts, such as the kubelet's topology policy
                    or a zone's devices.
                  items:
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                    type: object
                  type: array
                costs:
                  description: The distance from this zone to each zone, by name.
                    Lower is nearer.
                  items:
                    properties:
                      name:
                        type: string
                      value:
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                    type: object
                  type: array
                name:
                  description: Schedulers expect node-0, node-1 and so on for NUMA
                    nodes.
                  type: string
                parent:
                  description: The zone that contains this one.
                  type: string
                resources:
                  description: For each resource, what the zone has (capacity), what
                    the kubelet may give to pods (allocatable), and what it has not
                    given yet (available).
                  items:
                    properties:
                      allocatable:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      available:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      capacity:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      name:
                        type: string
                    required:
                    - name
                    - capacity
                    - allocatable
                    - available
                    type: object
                  type: array
                type:
                  description: Node, for a NUMA node.
                  type: string
              required:
              - name
              - type
              type: object
            type: array
        required:
        - topologyPolicies
        - zones
        type: object
    served: true
    storage: false
