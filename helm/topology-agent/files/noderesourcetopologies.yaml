# The NodeResourceTopology API. It accepts and refuses the same objects as the upstream CRD,
# so either may be installed. No list declares a type: each is atomic and has one writer.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations:
    # The API server demands this of every group under k8s.io.
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    singular: noderesourcetopology
    plural: noderesourcetopologies
    shortNames: [node-res-topo]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: What each NUMA zone of one node has, and how much of it is free. Named after the Node.
          type: object
          required: [zones]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            attributes: &attributes
              description: Named facts, such as the kubelet's topology policy or a zone's devices.
              type: array
              items:
                type: object
                required: [name, value]
                properties:
                  name: {type: string}
                  value: {type: string}
            topologyPolicies: &policies
              description: The kubelet's topology policy and scope in one word. Attributes override it.
              type: array
              items: {type: string}
            zones: &zones
              description: The parts of the node that have resources of their own.
              type: array
              items:
                type: object
                required: [name, type]
                properties:
                  name:
                    description: Schedulers expect node-0, node-1 and so on for NUMA nodes.
                    type: string
                  type:
                    description: Node, for a NUMA node.
                    type: string
                  parent:
                    description: The zone that contains this one.
                    type: string
                  attributes: *attributes
                  costs:
                    description: The distance from this zone to each zone, by name. Lower is nearer.
                    type: array
                    items:
                      type: object
                      required: [name, value]
                      properties:
                        name: {type: string}
                        value: {type: integer, format: int64}
                  resources:
                    description: >-
                      For each resource, what the zone has (capacity), what the kubelet may give to pods
                      (allocatable), and what it has not given yet (available).
                    type: array
                    items:
                      type: object
                      required: [name, capacity, allocatable, available]
                      properties:
                        name: {type: string}
                        capacity: &quantity
                          x-kubernetes-int-or-string: true
                          anyOf: [{type: integer}, {type: string}]
                          pattern: '^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$'
                        allocatable: *quantity
                        available: *quantity
    - name: v1alpha1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          description: The older view of the same object, without top-level attributes. Koordinator reads it.
          type: object
          required: [topologyPolicies, zones]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            topologyPolicies: *policies
            zones: *zones
