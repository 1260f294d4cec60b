-- Fills a table, indexes it, and joins and groups it.
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 400000)
INSERT INTO orders
SELECT n, n * 7919 % 50021, printf('item %d', n * 104729 % 9973), n * 31 % 1000 / 10.0 FROM numbers;
CREATE INDEX by_customer ON orders (customer);
SELECT item, sum(price) AS total FROM orders GROUP BY item ORDER BY total DESC, item LIMIT 3;
SELECT count(*) FROM orders a JOIN orders b USING (customer) WHERE a.id < 50000 AND a.price < b.price;
