apiVersion: v2
name: topology-agent
description: Keeps each Kubernetes GPU node's NodeResourceTopology right
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [numa, gpu, topology, noderesourcetopology]
