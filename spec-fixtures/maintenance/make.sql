-- Flushed and merged files hold rows of several snapshots.
CREATE TABLE flushed (id INTEGER, v VARCHAR);
INSERT INTO flushed VALUES (1, 'a'), (2, 'b'), (3, 'c');
INSERT INTO flushed VALUES (4, 'd');
DELETE FROM flushed WHERE id = 2;
UPDATE flushed SET v = 'C' WHERE id = 3;
ALTER TABLE flushed ADD COLUMN extra INTEGER DEFAULT 7;
INSERT INTO flushed VALUES (5, 'e', 8);
CALL ducklake_flush_inlined_data('lake', table_name => 'flushed');
DELETE FROM flushed WHERE id = 1;
CALL ducklake_flush_inlined_data('lake', table_name => 'flushed');

CREATE TABLE merged AS SELECT range AS id FROM range(11);
INSERT INTO merged FROM range(11, 22);
INSERT INTO merged FROM range(22, 33);
CALL ducklake_merge_adjacent_files('lake', 'merged');
DELETE FROM merged WHERE id % 3 = 1;

CREATE TABLE rewritten AS SELECT range AS id FROM range(20);
DELETE FROM rewritten WHERE id < 15;
CALL ducklake_rewrite_data_files('lake', 'rewritten', delete_threshold => 0.5);

-- Snapshot ids have gaps from here on.
CALL ducklake_expire_snapshots('lake', versions => [1, 3]);
CALL ducklake_cleanup_old_files('lake', cleanup_all => true);
