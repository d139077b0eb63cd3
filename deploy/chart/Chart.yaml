apiVersion: v2
name: petrimesh
description: One Petrimesh net as partitions on NATS JetStream or PostgreSQL, with its gateway
version: 0.2.0
appVersion: 0.2.0
# For StatefulSet ordinals that start at 1, matchLabelKeys in anti-affinity, and the sleep hook.
kubeVersion: ">=1.31.0-0"
