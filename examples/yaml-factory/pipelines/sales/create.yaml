kind: query
sql: CREATE TABLE IF NOT EXISTS orders (day TEXT, shop TEXT, cents INTEGER, PRIMARY KEY (day, shop))
