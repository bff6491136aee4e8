CREATE QUERY bars WITH (lateness = '2s') AS
SELECT symbol, window_start, last(price) AS close FROM TUMBLE(trades, ts, 1 MINUTE) GROUP BY symbol, window_start
