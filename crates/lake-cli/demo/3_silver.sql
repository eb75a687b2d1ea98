-- Blanks become NULL, in whatever columns there are. Each keeps its name, type and label.
BEGIN;
CALL lake.set_commit_message('Data Manager', 'Standardize SDTM: blanks to NA');

CREATE MACRO blank_to_null(x) AS CASE WHEN CAST(x AS VARCHAR) <> '' THEN x END;

CREATE TABLE silver.dm AS SELECT blank_to_null(COLUMNS(*)) FROM bronze.dm;
CREATE TABLE silver.ds AS SELECT blank_to_null(COLUMNS(*)) FROM bronze.ds;
CREATE TABLE silver.ex AS SELECT blank_to_null(COLUMNS(*)) FROM bronze.ex;
CREATE TABLE silver.ae AS SELECT blank_to_null(COLUMNS(*)) FROM bronze.ae;

COMMENT ON TABLE silver.dm IS 'Demographics';
COMMENT ON TABLE silver.ds IS 'Disposition';
COMMENT ON TABLE silver.ex IS 'Exposure';
COMMENT ON TABLE silver.ae IS 'Adverse Events';

COMMIT;

-- Most subjects have no date of death: blank in bronze, NULL in silver.
SELECT (SELECT count(*) FROM bronze.dm WHERE DTHDTC = '') AS blank_in_bronze,
       (SELECT count(*) FROM silver.dm WHERE DTHDTC IS NULL) AS null_in_silver,
       (SELECT count(DTHDTC) FROM silver.dm) AS filled;
