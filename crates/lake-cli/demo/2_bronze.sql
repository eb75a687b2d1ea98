-- Bronze is the transfer, untouched. The same statements read Parquet or SAS transport files.
BEGIN;
CALL lake.set_commit_message('Data Manager', 'Load the SDTM transfer as received');

CREATE TABLE bronze.dm AS FROM 'transfer/dm.*';
CREATE TABLE bronze.ds AS FROM 'transfer/ds.*';
CREATE TABLE bronze.ex AS FROM 'transfer/ex.*';
CREATE TABLE bronze.ae AS FROM 'transfer/ae.*';

COMMENT ON TABLE bronze.dm IS 'Demographics';
COMMENT ON TABLE bronze.ds IS 'Disposition';
COMMENT ON TABLE bronze.ex IS 'Exposure';
COMMENT ON TABLE bronze.ae IS 'Adverse Events';

COMMIT;

-- The labels in the files are now column comments.
SELECT column_name, comment
FROM duckdb_columns()
WHERE database_name = 'lake' AND schema_name = 'bronze' AND table_name = 'dm'
ORDER BY column_name
LIMIT 5;
