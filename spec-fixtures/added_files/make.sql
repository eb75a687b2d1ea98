-- Files that were written without field ids, and registered where they lie.
CREATE TABLE t (id BIGINT, Name VARCHAR, l INTEGER[], s STRUCT(a INTEGER, b VARCHAR), m MAP(VARCHAR, INTEGER),
                later INTEGER DEFAULT 9);
COPY (SELECT {'b': 'x', 'a': 1} AS s, 'one' AS NAME, 1 AS id, [1, NULL] AS l, MAP {'k': 1} AS m, 'no' AS extra)
TO 'other order.parquet';
CALL ducklake_add_data_files('lake', 't', 'other order.parquet', allow_missing => true, ignore_extra_columns => true);
ALTER TABLE t RENAME COLUMN Name TO title;

CREATE TABLE hive (id INTEGER, site VARCHAR, visit DATE);
COPY (FROM (VALUES (1, 'a/b c%', DATE '2024-01-02'), (2, NULL, NULL), (3, 'é', DATE '2024-01-03')) v(id, site, visit))
TO 'hive' (FORMAT parquet, PARTITION_BY (site, visit));
CALL ducklake_add_data_files('lake', 'hive', 'hive/*/*/*.parquet');
