kind: query
after: [create]
sql: |
  INSERT OR REPLACE INTO orders
  VALUES ({{ ds }}, 'Berlin', 4498), ({{ ds }}, 'Lisbon', 3000)
