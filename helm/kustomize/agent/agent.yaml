# Generated from the chart by hack/generate. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater
  namespace: topology-agent
---
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-configz
  namespace: topology-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater
rules:
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - topology.node.k8s.io
  resources:
  - noderesourcetopologies
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - noderesourcetopologies.topology.node.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - nodes/configz
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-configz
rules:
- apiGroups:
  - ''
  resources:
  - nodes/configz
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: topology-agent-updater
subjects:
- kind: ServiceAccount
  name: topology-agent-updater
  namespace: topology-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-configz
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: topology-agent-configz
subjects:
- kind: ServiceAccount
  name: topology-agent-configz
  namespace: topology-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater-events
  namespace: default
rules:
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-configz-token
  namespace: topology-agent
rules:
- apiGroups:
  - ''
  resourceNames:
  - topology-agent-configz
  resources:
  - serviceaccounts/token
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater-events
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: topology-agent-updater-events
subjects:
- kind: ServiceAccount
  name: topology-agent-updater
  namespace: topology-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-configz-token
  namespace: topology-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: topology-agent-configz-token
subjects:
- kind: ServiceAccount
  name: topology-agent-updater
  namespace: topology-agent
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater
  namespace: topology-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: updater
      app.kubernetes.io/instance: topology-agent
      app.kubernetes.io/name: topology-agent
      topology-agent/nodes: default
  template:
    metadata:
      labels:
        app.kubernetes.io/component: updater
        app.kubernetes.io/instance: topology-agent
        app.kubernetes.io/name: topology-agent
        app.kubernetes.io/version: 0.1.0
        role: topology-updater
        topology-agent/nodes: default
    spec:
      containers:
      - args:
        - --port=8080
        - --podresources-socket=/host-var/lib/kubelet/pod-resources/kubelet.sock
        - --pods-fingerprint=true
        - --configz-service-account=topology-agent-configz
        - --log-format=text
        - --scheduler-informer=dedicated
        - --sleep-interval=60s
        - --watch-namespace=*
        command:
        - topology-agent
        - run
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: NODE_ADDRESS
          valueFrom:
            fieldRef:
              fieldPath: status.hostIP
        image: topology-agent:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 3
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 20
          timeoutSeconds: 10
        name: topology-updater
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: http
          initialDelaySeconds: 2
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          limits:
            memory: 192Mi
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsUser: 0
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /host-sys
          name: host-sys
          readOnly: true
        - mountPath: /host-var/lib/kubelet/pod-resources
          name: pod-resources
          readOnly: true
      dnsPolicy: ClusterFirstWithHostNet
      enableServiceLinks: false
      priorityClassName: system-node-critical
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: topology-agent-updater
      tolerations:
      - operator: Exists
      volumes:
      - hostPath:
          path: /sys
          type: Directory
        name: host-sys
      - hostPath:
          path: /var/lib/kubelet/pod-resources
          type: Directory
        name: pod-resources
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater-own-node
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == "system:serviceaccount:topology-agent:topology-agent-updater"
    name: is-the-agent
  matchConstraints:
    resourceRules:
    - apiGroups:
      - topology.node.k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - noderesourcetopologies
  validations:
  - expression: has(request.name) && request.name in request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
    message: topology-agent may write only the NodeResourceTopology of the node that
      its pod runs on
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: topology-agent
    app.kubernetes.io/name: topology-agent
    app.kubernetes.io/version: 0.1.0
  name: topology-agent-updater-own-node
spec:
  policyName: topology-agent-updater-own-node
  validationActions:
  - Deny
