# Prometheus alert rules. They expect the scrape job to be named "taskflow".
groups:
  - name: taskflow
    rules:
      - alert: TaskflowDown
        expr: absent(up{job="taskflow"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No Taskflow server answers, so no schedule fires." }
      # The second half sees a failure that came before a new server's or a new DAG's first scrape.
      - alert: TaskflowRunFailed
        expr: >-
          sum by (dag) (
            increase(taskflow_runs_total{state="failed"}[15m]) > 0
            or (taskflow_runs_total{state="failed"} > 0 unless last_over_time(taskflow_runs_total{state="failed"}[1h] offset 15m))
          )
        labels: { severity: warning }
        annotations: { summary: "A run of {{ $labels.dag }} has failed." }
      - alert: TaskflowScheduleFailing
        expr: max(taskflow_schedules_failing) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "A schedule cannot start its runs. The server's log says why." }
      - alert: TaskflowDeliveriesFailing
        expr: max by (dag) (taskflow_deliveries_retrying) > 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "Alerts of {{ $labels.dag }} do not reach their receiver." }
      - alert: TaskflowDeliveryGivenUp
        expr: sum(increase(taskflow_deliveries_given_up_total[1h])) > 0
        labels: { severity: warning }
        annotations: { summary: "An alert was given up. `taskflow runs resend` sends it again." }
      - alert: TaskflowPoolFull
        expr: max by (pool) (taskflow_pool_tasks_queued > 0 and taskflow_pool_slots_used >= taskflow_pool_slots)
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Tasks have waited an hour for the pool {{ $labels.pool }}." }
