CALL lake.set_option('write_deletion_vectors', true);
CREATE TABLE t AS SELECT range AS id FROM range(40);
DELETE FROM t WHERE id % 3 = 0;
DELETE FROM t WHERE id = 1;
