CREATE QUERY falls AS SELECT * FROM trades MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts MEASURES Fall.price AS price PATTERN (Fall) DEFINE Fall AS price < PREV(price))
