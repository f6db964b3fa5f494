SELECT shop, count(*) AS orders, sum(cents) AS cents
FROM orders
WHERE day = '{{ params.day }}'
GROUP BY shop
ORDER BY shop
