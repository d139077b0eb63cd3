# docs/deploying.md explains scaling, secrets and probes.

image:
  # Built from deploy/Dockerfile, or on top of that with your net.
  repository: petrimesh
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

net:
  # A path in the image, or `crawler` or `databuild`.
  file: crawler
  # The export to use, if not the default one.
  export: ""
  # Settings of a configurable net, such as {delayMs: 500}. They show in the pods' spec: keep passwords in workers.envFrom.
  set: {}
  # Such as {inboxBytes: 64MiB}.
  limits: {}

logLevel: info
# Use "::" in an IPv6 cluster.
bindAddress: 0.0.0.0

workers:
  # Pod worker-N owns partition pN. Change it with `helm upgrade`, and not with `kubectl scale`. With autoscaling it is the least.
  partitions: 2
  autoscaling:
    enabled: false
    maxPartitions: 8
    # Of the pods' CPU request. 0 leaves CPU out.
    cpuPercent: 70
    # More entries for the HorizontalPodAutoscaler's `metrics`.
    metrics: []
    # With a place, KEDA scales by the tokens that are available there. It needs KEDA, and a Prometheus that scrapes the gateway.
    backlog:
      place: ""
      tokensPerPartition: 1000
      prometheusUrl: ""
    # For how long the load must have been high, or low, before a pod is added or removed. Each is also the least time between two such steps.
    upSeconds: 60
    downSeconds: 600
  # Partitions that own only the keys listed, such as {big: {keys: [example.com]}}. Each may have its own `resources`.
  dedicated: {}
  # A second pod for each partition, on another node if possible.
  standbys: false
  # How long running effects get when a pod stops.
  graceSeconds: 10
  # How long an owner's event loop may be blocked. A lost owner is replaced after a fifth of it, and no less than 2 s.
  leaseSeconds: 10
  # How long a pod may take to replay its partition, or to rebuild its copy of the disk places.
  startupSeconds: 600
  # For the local copy of disk places. With a size, such as 50Gi, each pod has a claim, and keeps its copy when it is
  # replaced. Without one it has an emptyDir. Kubernetes lets neither be changed on an existing StatefulSet.
  disk:
    size: ""
    storageClass: ""
  # Tokens outside archives and disk places live in memory. Node's heap gets three quarters of a limit such as 2Gi or 1500M, through
  # NODE_OPTIONS, unless `env` sets that.
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  # What effects need. Workers' root file system is read-only, /tmp too:
  # mount an emptyDir there for `databuild`, and for any effect that writes temporary files.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  serviceAccountName: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

gateway:
  replicas: 2
  # For how long a pod that is to stop goes on answering, while its Service lets go of it.
  lingerSeconds: 5
  # A backup holds the marking in the gateway's memory, but for disk places, which it copies to an emptyDir.
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 2Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    cpuPercent: 70
  ingress:
    enabled: false
    host: ""
    className: ""
    # Without it, access tokens reach the Ingress as plain text.
    tlsSecret: ""
    # A put may have 32 MiB, which is more than some controllers allow by default.
    annotations: {}

nats:
  # Given a url or a urlSecret, the chart runs no NATS. Yours needs JetStream with `sync_interval: always`.
  external:
    url: ""
    # A Secret whose key `url` has the URL, for one with a password.
    urlSecret: ""
    # A Secret whose key `nats.creds` has a .creds file or an NKey seed.
    credsSecret: ""
    # A Secret whose key `ca.crt` has the authority of its certificate.
    caSecret: ""
  image: nats:2.15.1-alpine
  # Each of the three servers holds everything. JetStream may fill nine tenths of it.
  storageGi: 20
  storageClassName: ""
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# Given a urlSecret, the net lives in your PostgreSQL, and the chart runs no NATS. Each pod needs up to 6 connections.
postgres:
  # The name of a Secret that has the URL, with its password, under urlKey.
  urlSecret: ""
  urlKey: url
  # If that URL leads to PgBouncer in transaction mode: the key, in the same Secret, of one that leads straight to the database.
  listenUrlKey: ""
  # A Secret whose key `ca.crt` has the authority of the server's certificate. It is only mounted, so to use TLS
  # end the URLs with ?sslmode=verify-full&sslrootcert=/etc/petrimesh/ca/ca.crt
  caSecret: ""
  # The ports behind those URLs, which stay open to workers under networkPolicy.workerEgress.
  ports: [5432]

# A Secret with the keys read-token, write-token, admin-token and, for the chart's NATS, nats-password, of
# letters and digits. Without it the chart makes one. Give it if you render the chart without a cluster, as Argo CD does.
existingSecret: ""

networkPolicy:
  enabled: true
  # Peers that may reach the gateway. With none listed, any may. A list must include your Ingress controller and Prometheus.
  gatewayFrom: []
  # Egress rules for workers, beside DNS, and NATS on port 4222 or postgres.ports. With none listed, they may reach anything.
  workerEgress: []

# The first two need the Prometheus operator, and the last Grafana's sidecar.
monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  # By which your Prometheus selects them.
  labels: {}
