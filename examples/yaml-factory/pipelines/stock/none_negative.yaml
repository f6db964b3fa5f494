kind: check
after: [create]
sql: SELECT item FROM stock WHERE count < 0
