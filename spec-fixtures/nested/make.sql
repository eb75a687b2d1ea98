-- Lists, structs and maps within each other, inlined and in a file.
CREATE TABLE memory.main.source (
    words VARCHAR[], grid INTEGER[][], m MAP(VARCHAR, DECIMAL(9,2)), spans INTERVAL[], blobs BLOB[],
    visits STRUCT(Seen TIMESTAMP, note VARCHAR, ids UUID[])[], by_day MAP(DATE, STRUCT(x DOUBLE, span INTERVAL)),
    plain STRUCT(n INTEGER, deeper STRUCT(ok BOOLEAN, l INTEGER[])));
INSERT INTO memory.main.source VALUES
    (['a b', 'NULL', NULL, 'it''s', '', ' x', 'a\b', '[\,]', '"'], [[1, NULL], [], NULL],
     MAP {'k 1': 1.5, 'k=2': NULL}, [INTERVAL '1 year 2 hours', NULL], ['\x00''a'::BLOB],
     [{'Seen': '2024-01-02 03:04:05', 'note': 'a: {b}', 'ids': ['00000000-0000-4000-8000-000000000001']}, NULL],
     MAP {'2024-01-02': {'x': 'nan', 'span': '1 month'}}, {'n': 1, 'deeper': {'ok': true, 'l': [1, 2]}}),
    ([], [], MAP {}, [], [], [], MAP {}, {'n': NULL, 'deeper': NULL}),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE inlined AS FROM memory.main.source;
CREATE TABLE in_file AS FROM memory.main.source LIMIT 0;
CALL lake.set_option('data_inlining_row_limit', 0, table_name => 'in_file');
INSERT INTO in_file FROM memory.main.source;

-- DuckDB inlines a top-level struct as SQL, which it then misreads itself.
CREATE TABLE memory.main.record (s STRUCT(
    t VARCHAR, d DATE, ts TIMESTAMP, b BLOB, f DOUBLE, i INTERVAL, l VARCHAR[], deeper STRUCT(t VARCHAR)));
INSERT INTO memory.main.record VALUES
    ({'t': 'it''s \\', 'd': '2024-01-01', 'ts': '2024-01-02 03:04:05', 'b': '\x00\xFF', 'f': 'nan',
      'i': '3 days', 'l': ['c,''d'], 'deeper': {'t': 'NULL'}});
CREATE TABLE record AS FROM memory.main.record;
CREATE TABLE memory.truth.record AS
SELECT 0, (FROM lake.current_snapshot()), s FROM memory.main.record;
