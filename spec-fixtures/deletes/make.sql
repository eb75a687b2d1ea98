-- Each way in which a row is deleted or replaced.
CREATE TABLE t AS SELECT range AS id, 'v' || range AS v FROM range(60);
DELETE FROM t WHERE id < 12;                    -- a delete file
DELETE FROM t WHERE id BETWEEN 20 AND 31;       -- a cumulative one, with snapshots
DELETE FROM t WHERE id IN (40, 42);             -- inlined deletes
UPDATE t SET v = 'small' WHERE id = 50;         -- an inlined delete and an inlined row
UPDATE t SET v = 'large' WHERE id >= 45;        -- a file with its own row ids
INSERT INTO t VALUES (100, 'a'), (101, 'b'), (102, 'c');
DELETE FROM t WHERE id = 101;                   -- an inlined row ends
INSERT INTO t SELECT range, 'w' FROM range(200, 212);
DELETE FROM t WHERE id >= 200;                  -- a whole file ends
