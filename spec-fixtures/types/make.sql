-- Every scalar type at its limits, inlined and in a file.
CREATE TABLE memory.main.source AS
SELECT true AS bo, 127::TINYINT AS i8, 32767::SMALLINT AS i16, 2147483647 AS i32,
       9223372036854775807 AS i64, 255::UTINYINT AS u8, 65535::USMALLINT AS u16,
       4294967295::UINTEGER AS u32, 18446744073709551615::UBIGINT AS u64,
       1099511627776::HUGEINT AS i128, 1099511627776::UHUGEINT AS u128,
       1.1::FLOAT AS f32, 1e100 AS f64, 99.99::DECIMAL(4,2) AS d4, 1234567890123.45678::DECIMAL(18,5) AS d18,
       '1234567890123456789012345678.0123456789'::DECIMAL(38,10) AS d38,
       DATE '9999-12-31' AS d, TIME '23:59:59.999999' AS t, TIMETZ '01:02:03+00' AS ttz,
       TIMESTAMP '9999-12-31 23:59:59.999999' AS ts, TIMESTAMP_S '2024-01-02 03:04:05' AS ts_s,
       TIMESTAMP_MS '2024-01-02 03:04:05.12' AS ts_ms, TIMESTAMP_NS '2024-01-02 03:04:05.123456789' AS ts_ns,
       TIMESTAMPTZ '2024-01-02 03:04:05+09' AS tstz, INTERVAL '14 months 3 days 04:05:06.789' AS iv,
       'it''s Zoë, "quoted" \' AS s, '{"a": [1, null]}'::JSON AS j, '\x00\xFFa'::BLOB AS b,
       UUID 'ffffffff-0000-4000-8000-000000000001' AS u;
INSERT INTO memory.main.source VALUES
    (false, -128, -32768, -2147483648, -9223372036854775808, 0, 0, 0, 0, -1, 0, '-inf', 'nan', -99.99, 0,
     -0.5, '0044-03-15 (BC)', '00:00:00', '23:00:00+00', '0044-03-15 (BC) 12:00:00', '1960-01-01', '1960-01-01',
     '1960-01-01', '1960-01-01', '0 days', '', '"x"', '', '00000000-0000-4000-8000-000000000002');
INSERT INTO memory.main.source (d, t, ts, tstz, f32, f64, s) VALUES
    ('infinity', '24:00:00', 'infinity', '-infinity', 'nan', 5e-324, repeat('é', 200)),
    ('-infinity', NULL, '-infinity', 'infinity', 0, 2.5, 'a' || chr(0) || 'b');

CREATE TABLE inlined AS FROM memory.main.source;
CREATE TABLE in_file AS FROM memory.main.source LIMIT 0;
CALL lake.set_option('data_inlining_row_limit', 0, table_name => 'in_file');
INSERT INTO in_file FROM memory.main.source;

-- Values that DuckDB keeps only while they are inlined.
CREATE TABLE only_inlined (i128 HUGEINT, u128 UHUGEINT, iv INTERVAL, t_ns TIME_NS);
INSERT INTO only_inlined VALUES
    (170141183460469231731687303715884105727, 340282366920938463463374607431768211455,
     '-1 year 2 days -03:00:00.000001', '01:02:03.123456789'),
    (-170141183460469231731687303715884105728, 0, '-1 month', NULL);

CREATE TABLE special (id INTEGER, v VARIANT, g GEOMETRY, note VARCHAR);
INSERT INTO special VALUES (1, {'a': 1}::VARIANT, 'POINT(1 2)', 'one'), (2, 'text'::VARIANT, NULL, 'two');
