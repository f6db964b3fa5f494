kind: query
sql: CREATE TABLE IF NOT EXISTS stock (item TEXT PRIMARY KEY, count INTEGER)
