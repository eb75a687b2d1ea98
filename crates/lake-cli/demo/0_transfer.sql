-- A made-up study of 60 subjects stands in for a transfer from data management. Like SAS files,
-- its four SDTM domains have labels, blanks for missing text, and dates as text, some partial.
CREATE TEMPORARY TABLE subjects AS
SELECT n,
       CAST(701 + (n - 1) // 20 AS VARCHAR) AS site,
       '01-' || site || '-' || (1000 + n) AS USUBJID,
       CASE WHEN n % 10 = 4 THEN 'SCREEN FAILURE'
            WHEN n % 19 = 7 THEN 'DEATH'
            WHEN n % 7 = 2 THEN 'ADVERSE EVENT'
            WHEN n % 11 = 5 THEN 'WITHDRAWAL BY SUBJECT'
            ELSE 'COMPLETED'
       END AS outcome,
       outcome <> 'SCREEN FAILURE' AS treated,
       n % 3 * 50 AS planned_dose,
       CASE WHEN n = 23 THEN 50 ELSE planned_dose END AS dose,  -- one got the wrong kit
       DATE '2025-01-06' + 4 * n AS first_day,
       first_day + CASE WHEN outcome = 'COMPLETED' THEN 167 ELSE 40 + n END AS last_dose_day,
       CASE WHEN treated THEN last_dose_day + 3 ELSE first_day END AS last_day
FROM (SELECT CAST(range AS INTEGER) AS n FROM range(1, 61));

CREATE TEMPORARY TABLE arms AS
FROM (VALUES (0, 'Placebo'), (50, 'Low Dose'), (100, 'High Dose')) AS arms(dose, name);

CREATE TEMPORARY TABLE dm AS
SELECT 'DEMO01' AS STUDYID,
       'DM' AS DOMAIN,
       USUBJID,
       site AS SITEID,
       CASE WHEN outcome <> 'DEATH' THEN ''
            WHEN n = 45 THEN strftime(last_day, '%Y-%m')
            ELSE strftime(last_day, '%Y-%m-%d')
       END AS DTHDTC,
       CASE WHEN outcome = 'DEATH' THEN 'Y' ELSE '' END AS DTHFL,
       CAST(54 + n * 11 % 35 AS DOUBLE) AS AGE,
       'YEARS' AS AGEU,
       CASE WHEN n % 7 < 4 THEN 'F' ELSE 'M' END AS SEX,
       CASE WHEN treated THEN planned.name ELSE 'Screen Failure' END AS ARM,
       CASE WHEN treated THEN actual.name ELSE 'Screen Failure' END AS ACTARM
FROM subjects
JOIN arms AS planned ON planned.dose = subjects.planned_dose
JOIN arms AS actual ON actual.dose = subjects.dose
ORDER BY USUBJID;

COMMENT ON COLUMN dm.STUDYID IS 'Study Identifier';
COMMENT ON COLUMN dm.DOMAIN IS 'Domain Abbreviation';
COMMENT ON COLUMN dm.USUBJID IS 'Unique Subject Identifier';
COMMENT ON COLUMN dm.SITEID IS 'Study Site Identifier';
COMMENT ON COLUMN dm.DTHDTC IS 'Date/Time of Death';
COMMENT ON COLUMN dm.DTHFL IS 'Subject Death Flag';
COMMENT ON COLUMN dm.AGE IS 'Age';
COMMENT ON COLUMN dm.AGEU IS 'Age Units';
COMMENT ON COLUMN dm.SEX IS 'Sex';
COMMENT ON COLUMN dm.ARM IS 'Description of Planned Arm';
COMMENT ON COLUMN dm.ACTARM IS 'Description of Actual Arm';

CREATE TEMPORARY TABLE ds AS
WITH events AS (
    SELECT USUBJID, 'RANDOMIZED' AS term, 'PROTOCOL MILESTONE' AS category, first_day AS happened
    FROM subjects
    WHERE treated
    UNION ALL
    SELECT USUBJID, outcome, 'DISPOSITION EVENT', last_day
    FROM subjects
)
SELECT 'DEMO01' AS STUDYID,
       'DS' AS DOMAIN,
       USUBJID,
       CAST(row_number() OVER (PARTITION BY USUBJID ORDER BY happened) AS DOUBLE) AS DSSEQ,
       term AS DSDECOD,
       category AS DSCAT,
       strftime(happened, '%Y-%m-%d') AS DSSTDTC
FROM events
ORDER BY USUBJID, DSSEQ;

COMMENT ON COLUMN ds.STUDYID IS 'Study Identifier';
COMMENT ON COLUMN ds.DOMAIN IS 'Domain Abbreviation';
COMMENT ON COLUMN ds.USUBJID IS 'Unique Subject Identifier';
COMMENT ON COLUMN ds.DSSEQ IS 'Sequence Number';
COMMENT ON COLUMN ds.DSDECOD IS 'Standardized Disposition Term';
COMMENT ON COLUMN ds.DSCAT IS 'Category for Disposition Event';
COMMENT ON COLUMN ds.DSSTDTC IS 'Start Date/Time of Disposition Event';

CREATE TEMPORARY TABLE ex AS
WITH periods AS (  -- the first two weeks, and the rest
    SELECT USUBJID, dose, 1 AS seq, first_day AS started, first_day + 13 AS ended
    FROM subjects
    WHERE treated
    UNION ALL
    SELECT USUBJID, dose, 2, first_day + 14, CASE WHEN n <> 38 THEN last_dose_day END
    FROM subjects
    WHERE treated
)
SELECT 'DEMO01' AS STUDYID,
       'EX' AS DOMAIN,
       USUBJID,
       CAST(seq AS DOUBLE) AS EXSEQ,
       CASE WHEN dose = 0 THEN 'PLACEBO' ELSE 'STUDY DRUG' END AS EXTRT,
       CAST(dose AS DOUBLE) AS EXDOSE,
       'mg' AS EXDOSU,
       strftime(started, '%Y-%m-%d') AS EXSTDTC,
       coalesce(strftime(ended, '%Y-%m-%d'), '') AS EXENDTC
FROM periods
ORDER BY USUBJID, EXSEQ;

COMMENT ON COLUMN ex.STUDYID IS 'Study Identifier';
COMMENT ON COLUMN ex.DOMAIN IS 'Domain Abbreviation';
COMMENT ON COLUMN ex.USUBJID IS 'Unique Subject Identifier';
COMMENT ON COLUMN ex.EXSEQ IS 'Sequence Number';
COMMENT ON COLUMN ex.EXTRT IS 'Name of Actual Treatment';
COMMENT ON COLUMN ex.EXDOSE IS 'Dose per Administration';
COMMENT ON COLUMN ex.EXDOSU IS 'Dose Units';
COMMENT ON COLUMN ex.EXSTDTC IS 'Start Date/Time of Treatment';
COMMENT ON COLUMN ex.EXENDTC IS 'End Date/Time of Treatment';

CREATE TEMPORARY TABLE ae AS
WITH events AS (
    SELECT USUBJID, n, seq, dose, first_day,
           (n * 37 + seq * 53) % 101 AS draw,  -- looks random, and is the same on every run
           CASE WHEN seq = 1 AND n % 8 = 3 THEN first_day - 9  -- before the first dose
                ELSE least(first_day + (seq - 1) * 24 + 2 + n % 9, last_day)
           END AS started,
           least(started + 1 + draw % 12, last_day) AS ended
    FROM subjects, (VALUES (1), (2), (3), (4), (5)) AS numbers(seq)
    WHERE treated AND n % 13 <> 0 AND seq <= 1 + n % 4 + dose // 100
)
SELECT 'DEMO01' AS STUDYID,
       'AE' AS DOMAIN,
       USUBJID,
       CAST(seq AS DOUBLE) AS AESEQ,
       ['HEADACHE', 'NAUSEA', 'DIZZINESS', 'RASH', 'FATIGUE', 'COUGH'][1 + draw % 6] AS AEDECOD,
       CASE WHEN draw + dose // 10 >= 95 THEN 'SEVERE'
            WHEN draw + dose // 10 >= 65 THEN 'MODERATE'
            ELSE 'MILD'
       END AS AESEV,
       ['NONE', 'REMOTE', 'POSSIBLE', 'PROBABLE'][1 + (n + seq) % 4] AS AEREL,
       CASE WHEN started < first_day THEN strftime(started, '%Y-%m-%d')
            WHEN draw % 23 = 5 THEN strftime(started, '%Y')
            WHEN draw % 13 = 9 THEN strftime(started, '%Y-%m')
            ELSE strftime(started, '%Y-%m-%d')
       END AS AESTDTC,
       CASE WHEN draw % 5 = 0 THEN ''
            WHEN draw % 11 = 3 THEN strftime(ended, '%Y-%m')
            ELSE strftime(ended, '%Y-%m-%d')
       END AS AEENDTC
FROM events
ORDER BY USUBJID, AESEQ;

COMMENT ON COLUMN ae.STUDYID IS 'Study Identifier';
COMMENT ON COLUMN ae.DOMAIN IS 'Domain Abbreviation';
COMMENT ON COLUMN ae.USUBJID IS 'Unique Subject Identifier';
COMMENT ON COLUMN ae.AESEQ IS 'Sequence Number';
COMMENT ON COLUMN ae.AEDECOD IS 'Dictionary-Derived Term';
COMMENT ON COLUMN ae.AESEV IS 'Severity/Intensity';
COMMENT ON COLUMN ae.AEREL IS 'Causality';
COMMENT ON COLUMN ae.AESTDTC IS 'Start Date/Time of Adverse Event';
COMMENT ON COLUMN ae.AEENDTC IS 'End Date/Time of Adverse Event';

COPY dm TO 'transfer/dm.parquet';
COPY ds TO 'transfer/ds.parquet';
COPY ex TO 'transfer/ex.parquet';
COPY ae TO 'transfer/ae.parquet';
