description: Keeps the table of stock levels
schedule:
  prod: "@hourly"
