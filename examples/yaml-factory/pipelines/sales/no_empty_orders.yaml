kind: check
after: [load]
sql: SELECT shop FROM orders WHERE cents <= 0
