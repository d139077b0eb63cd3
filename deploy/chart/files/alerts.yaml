# Every gateway pod reports the same, so each rule takes one of them. The chart puts its own selector for RELEASE.
groups:
  - name: petrimesh
    rules:
      - alert: PetrimeshPartitionDown
        expr: max by (namespace, net, partition) (petrimesh_partition_up{RELEASE}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.net }} does not answer
          description: Its tokens are safe, and wait. Look at its pod. After a kubectl scale, set workers.partitions and run helm upgrade.
      - alert: PetrimeshUnseen
        expr: absent(petrimesh_net_status{RELEASE})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No gateway reports a net
          description: The gateways are down, or NATS or PostgreSQL is, or no worker has ever started.
      - alert: PetrimeshStuck
        expr: max by (namespace, net) (petrimesh_net_status{RELEASE, status="stuck"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Net {{ $labels.net }} has work that it cannot do
          description: Run petrimesh incidents, and petrimesh why.
      - alert: PetrimeshIncidents
        expr: max by (namespace, net, partition) (petrimesh_incidents{RELEASE}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Net {{ $labels.net }} has open incidents
          description: Run petrimesh incidents, mend the cause, and release them.
      - alert: PetrimeshMoveStalled
        expr: max by (namespace, net) (petrimesh_net_moving{RELEASE}) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Keys of {{ $labels.net }} have been moving for half an hour
          description: petrimesh partitions list shows what the move waits for.
      - alert: PetrimeshLinkLag
        expr: max by (namespace, net, partition) (petrimesh_link_lag_parcels{RELEASE}) > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.net }} is far behind its inbox
          description: Give its hot keys a dedicated partition, or add partitions.
      - alert: PetrimeshSlowCommits
        expr: histogram_quantile(0.99, sum by (namespace, net, le) (rate(petrimesh_commit_duration_seconds_bucket{RELEASE}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commits of {{ $labels.net }} take over a second
          description: Look at the disks and the network of NATS or PostgreSQL.
      - alert: PetrimeshMemoryHigh
        expr: max by (namespace, net, partition) (petrimesh_memory_bytes{RELEASE} / petrimesh_memory_limit_bytes{RELEASE}) > 0.6
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.net }} has used most of its memory limit
          description: Puts are refused from 80%. Add partitions, or give the workers more memory.
      # Only for a partition that has had a standby in the last day, since many nets run none.
      - alert: PetrimeshStandbyLost
        expr: max by (namespace, net, partition) (petrimesh_standby_up{RELEASE}) == 0 and max by (namespace, net, partition) (max_over_time(petrimesh_standby_up{RELEASE}[1d])) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.net }} has lost its standby
          description: If its worker fails now, its keys wait until another has started. Look at the standby's pod.
      # Only a net on PostgreSQL has the metrics of these two.
      - alert: PetrimeshSqlRejects
        expr: max by (namespace, net) (increase(petrimesh_sql_rejects_total{RELEASE}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Net {{ $labels.net }} has rejected tokens that were put from SQL
          description: The table petrimesh.rejects has each token and the reason. Mend the caller, and put them again.
      - alert: PetrimeshSqlPutsWaiting
        expr: max by (namespace, net) (petrimesh_oldest_sql_put_age_seconds{RELEASE}) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Net {{ $labels.net }} has had puts from SQL waiting for a quarter of an hour
          description: They are safe in the table petrimesh.puts. Look for a partition that is down or too slow. If a place refuses them, a worker's log says why.
