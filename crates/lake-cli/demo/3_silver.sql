-- Blanks become NULL. A column that keeps its name keeps its label.
BEGIN;
CALL lake.set_commit_message('Data Manager', 'Blanks to NULL');

CREATE TABLE silver.dm AS SELECT * REPLACE (nullif(DTHDTC, '') AS DTHDTC) FROM bronze.dm;
CREATE TABLE silver.ae AS SELECT * REPLACE (nullif(AEENDTC, '') AS AEENDTC) FROM bronze.ae;

COMMIT;

-- Most subjects have no date of death: blank in bronze, NULL in silver.
SELECT (SELECT count(*) FROM bronze.dm WHERE DTHDTC = '') AS blank_in_bronze,
       (SELECT count(*) FROM silver.dm WHERE DTHDTC IS NULL) AS null_in_silver;
