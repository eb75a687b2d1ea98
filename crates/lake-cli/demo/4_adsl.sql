-- ADSL has a row for each subject. The rules for partial dates are macros, kept in the lake.
BEGIN;
CALL lake.set_commit_message('Statistical Programmer', 'Build ADSL');

CREATE MACRO known_part(dtc) AS
    -- An ISO 8601 date or time up to its first gap: '2025---17' gives '2025'.
    nullif(regexp_extract(dtc, '^\d{4}(-\d\d(-\d\d(T\d\d(:\d\d(:\d\d)?)?)?)?)?'), '');

CREATE MACRO first_moment(dtc) AS
    -- The earliest time that it can mean: '2025-02' gives 2025-02-01 00:00:00.
    CAST(known_part(dtc) || substr('YYYY-01-01T00:00:00', length(known_part(dtc)) + 1)
         AS TIMESTAMP);

CREATE MACRO last_moment(dtc) AS
    -- The latest: '2025-02' gives 2025-02-28 23:59:59.
    first_moment(dtc)
    + CASE length(known_part(dtc))
          WHEN 4 THEN INTERVAL 1 YEAR
          WHEN 7 THEN INTERVAL 1 MONTH
          WHEN 10 THEN INTERVAL 1 DAY
          WHEN 13 THEN INTERVAL 1 HOUR
          WHEN 16 THEN INTERVAL 1 MINUTE
          ELSE INTERVAL 1 SECOND
      END
    - INTERVAL 1 SECOND;

CREATE MACRO complete_date(dtc) AS
    -- For dates that are never imputed: NULL unless the day is known.
    CASE WHEN length(known_part(dtc)) >= 10 THEN CAST(first_moment(dtc) AS DATE) END;

CREATE MACRO date_flag(dtc) AS
    -- The largest part of the date that has to be imputed.
    CASE length(known_part(dtc)) WHEN 4 THEN 'M' WHEN 7 THEN 'D' END;

CREATE MACRO time_flag(dtc) AS
    -- The same for the time. Seconds are not collected, and so not flagged.
    CASE WHEN length(known_part(dtc)) <= 10 THEN 'H' WHEN length(known_part(dtc)) = 13 THEN 'M' END;

CREATE MACRO day_number(day_one, later) AS
    -- Counts both ends. There is no day 0: the day before day 1 is day -1.
    later - day_one + CASE WHEN later >= day_one THEN 1 ELSE 0 END;

CREATE TABLE gold.adsl AS
WITH doses AS (
    FROM silver.ex
    WHERE EXDOSE > 0 OR (EXDOSE = 0 AND EXTRT LIKE '%PLACEBO%')
),
dosed AS (
    SELECT DISTINCT STUDYID, USUBJID FROM doses
),
first_dose AS (
    SELECT STUDYID, USUBJID, first_moment(EXSTDTC) AS TRTSDTM, time_flag(EXSTDTC) AS TRTSTMF
    FROM doses
    WHERE complete_date(EXSTDTC) IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY STUDYID, USUBJID ORDER BY TRTSDTM, EXSEQ) = 1
),
last_dose AS (
    SELECT STUDYID, USUBJID, last_moment(EXENDTC) AS TRTEDTM, time_flag(EXENDTC) AS TRTETMF
    FROM doses
    WHERE complete_date(EXENDTC) IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY STUDYID, USUBJID ORDER BY TRTEDTM DESC, EXSEQ DESC) = 1
),
randomized AS (
    SELECT STUDYID, USUBJID, complete_date(DSSTDTC) AS RANDDT
    FROM silver.ds
    WHERE DSDECOD = 'RANDOMIZED'
),
study_end AS (
    SELECT STUDYID, USUBJID, DSDECOD, DSSTDTC
    FROM silver.ds
    WHERE DSCAT = 'DISPOSITION EVENT'
)
SELECT dm.* EXCLUDE (DOMAIN),
       ARM AS TRT01P,
       ACTARM AS TRT01A,
       TRTSDTM, TRTSTMF, TRTEDTM, TRTETMF,
       CAST(TRTSDTM AS DATE) AS TRTSDT,
       CAST(TRTEDTM AS DATE) AS TRTEDT,
       day_number(TRTSDT, TRTEDT) AS TRTDURD,
       RANDDT,
       CASE WHEN DSDECOD <> 'SCREEN FAILURE' THEN complete_date(DSSTDTC) END AS EOSDT,
       CASE WHEN DSDECOD IS NULL THEN 'ONGOING'
            WHEN DSDECOD = 'COMPLETED' THEN 'COMPLETED'
            WHEN DSDECOD <> 'SCREEN FAILURE' THEN 'DISCONTINUED'
       END AS EOSSTT,
       CAST(first_moment(DTHDTC) AS DATE) AS DTHDT,
       date_flag(DTHDTC) AS DTHDTF,
       CASE WHEN dosed.USUBJID IS NULL THEN 'N' ELSE 'Y' END AS SAFFL,
       CASE WHEN randomized.USUBJID IS NULL THEN 'N' ELSE 'Y' END AS RANDFL,
       CASE WHEN AGE < 18 THEN '<18'
            WHEN AGE <= 64 THEN '18-64'
            WHEN AGE > 64 THEN '>64'
            ELSE 'Missing'
       END AS AGEGR1,
       CASE AGEGR1 WHEN '<18' THEN 1 WHEN '18-64' THEN 2 WHEN '>64' THEN 3 ELSE 4 END AS AGEGR1N
FROM silver.dm AS dm
LEFT JOIN dosed USING (STUDYID, USUBJID)
LEFT JOIN first_dose USING (STUDYID, USUBJID)
LEFT JOIN last_dose USING (STUDYID, USUBJID)
LEFT JOIN randomized USING (STUDYID, USUBJID)
LEFT JOIN study_end USING (STUDYID, USUBJID)
ORDER BY dm.USUBJID;

COMMENT ON TABLE gold.adsl IS 'Subject-Level Analysis Dataset';
COMMENT ON COLUMN gold.adsl.TRT01P IS 'Planned Treatment for Period 01';
COMMENT ON COLUMN gold.adsl.TRT01A IS 'Actual Treatment for Period 01';
COMMENT ON COLUMN gold.adsl.TRTSDTM IS 'Datetime of First Exposure to Treatment';
COMMENT ON COLUMN gold.adsl.TRTSTMF IS 'Time of First Exposure Imput. Flag';
COMMENT ON COLUMN gold.adsl.TRTEDTM IS 'Datetime of Last Exposure to Treatment';
COMMENT ON COLUMN gold.adsl.TRTETMF IS 'Time of Last Exposure Imput. Flag';
COMMENT ON COLUMN gold.adsl.TRTSDT IS 'Date of First Exposure to Treatment';
COMMENT ON COLUMN gold.adsl.TRTEDT IS 'Date of Last Exposure to Treatment';
COMMENT ON COLUMN gold.adsl.TRTDURD IS 'Total Treatment Duration (Days)';
COMMENT ON COLUMN gold.adsl.RANDDT IS 'Date of Randomization';
COMMENT ON COLUMN gold.adsl.EOSDT IS 'End of Study Date';
COMMENT ON COLUMN gold.adsl.EOSSTT IS 'End of Study Status';
COMMENT ON COLUMN gold.adsl.DTHDT IS 'Date of Death';
COMMENT ON COLUMN gold.adsl.DTHDTF IS 'Date of Death Imputation Flag';
COMMENT ON COLUMN gold.adsl.SAFFL IS 'Safety Population Flag';
COMMENT ON COLUMN gold.adsl.RANDFL IS 'Randomized Population Flag';
COMMENT ON COLUMN gold.adsl.AGEGR1 IS 'Pooled Age Group 1';
COMMENT ON COLUMN gold.adsl.AGEGR1N IS 'Pooled Age Group 1 (N)';

COMMIT;

SELECT USUBJID, TRT01A, TRTSDT, TRTDURD, SAFFL, EOSSTT, AGEGR1
FROM gold.adsl
ORDER BY USUBJID
LIMIT 5;

-- Those without a status failed screening.
SELECT EOSSTT, count(*) AS subjects FROM gold.adsl GROUP BY EOSSTT ORDER BY EOSSTT;
