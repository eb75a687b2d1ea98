-- A second age grouping is added to ADSL in place: declared, filled and labelled in one commit.
BEGIN;
CALL lake.set_commit_message('Statistical Programmer', 'Add the protocol''s age grouping, AGEGR2');

ALTER TABLE gold.adsl ADD COLUMN AGEGR2 VARCHAR;
ALTER TABLE gold.adsl ADD COLUMN AGEGR2N INTEGER;

UPDATE gold.adsl
SET AGEGR2 = CASE WHEN AGE < 65 THEN '<65' WHEN AGE <= 80 THEN '65-80' WHEN AGE > 80 THEN '>80' END,
    AGEGR2N = CASE WHEN AGE < 65 THEN 1 WHEN AGE <= 80 THEN 2 WHEN AGE > 80 THEN 3 END;

COMMENT ON COLUMN gold.adsl.AGEGR2 IS 'Pooled Age Group 2';
COMMENT ON COLUMN gold.adsl.AGEGR2N IS 'Pooled Age Group 2 (N)';

COMMIT;

SELECT AGEGR2N, AGEGR2, count(*) AS subjects FROM gold.adsl GROUP BY ALL ORDER BY AGEGR2N;
