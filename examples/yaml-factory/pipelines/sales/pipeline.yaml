description: Loads the orders of a day
schedule:
  prod: 0 6 * * *
  other: "@weekly"
retries: 2
