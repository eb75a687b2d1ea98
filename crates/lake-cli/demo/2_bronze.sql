-- A generated study of 60 subjects, shaped like a SAS transfer: labelled, and blank where a
-- value is missing. A real one is loaded with: lake import transfer/*.xpt --schema bronze
BEGIN;
CALL lake.set_commit_message('Data Manager', 'Load the transfer as received');

CREATE TABLE bronze.dm AS
SELECT 'DEMO-' || CAST(1001 + n AS VARCHAR) AS USUBJID,
       55 + n * 7 % 31 AS AGE,
       CASE WHEN n % 2 = 0 THEN 'F' ELSE 'M' END AS SEX,
       CASE n % 3 WHEN 0 THEN 'Placebo' WHEN 1 THEN 'Low Dose' ELSE 'High Dose' END AS ARM,
       CASE WHEN n % 29 = 7 THEN '2026-06-' || CAST(10 + n % 19 AS VARCHAR) ELSE '' END AS DTHDTC
FROM range(60) AS subjects(n);

COMMENT ON TABLE bronze.dm IS 'Demographics';
COMMENT ON COLUMN bronze.dm.USUBJID IS 'Unique Subject Identifier';
COMMENT ON COLUMN bronze.dm.AGE IS 'Age';
COMMENT ON COLUMN bronze.dm.SEX IS 'Sex';
COMMENT ON COLUMN bronze.dm.ARM IS 'Description of Planned Arm';
COMMENT ON COLUMN bronze.dm.DTHDTC IS 'Date/Time of Death';

CREATE TABLE bronze.ae AS
SELECT 'DEMO-' || CAST(1001 + n AS VARCHAR) AS USUBJID,
       seq AS AESEQ,
       CASE (n + 2 * seq) % 4
           WHEN 0 THEN 'HEADACHE' WHEN 1 THEN 'NAUSEA' WHEN 2 THEN 'DIZZINESS' ELSE 'RASH'
       END AS AETERM,
       CASE WHEN (n + seq) % 13 = 0 THEN 'SEVERE'
            WHEN (n + seq) % 4 = 0 THEN 'MODERATE'
            ELSE 'MILD'
       END AS AESEV,
       CASE WHEN (n + seq) % 5 = 0 THEN '' ELSE '2026-05-' || CAST(10 + seq AS VARCHAR) END AS AEENDTC
FROM range(60) AS subjects(n), range(1, 4) AS events(seq)
WHERE seq <= 1 + n % 3
ORDER BY USUBJID, AESEQ;

COMMENT ON TABLE bronze.ae IS 'Adverse Events';
COMMENT ON COLUMN bronze.ae.USUBJID IS 'Unique Subject Identifier';
COMMENT ON COLUMN bronze.ae.AESEQ IS 'Sequence Number';
COMMENT ON COLUMN bronze.ae.AETERM IS 'Reported Term for the Adverse Event';
COMMENT ON COLUMN bronze.ae.AESEV IS 'Severity/Intensity';
COMMENT ON COLUMN bronze.ae.AEENDTC IS 'End Date/Time of Adverse Event';

COMMIT;
