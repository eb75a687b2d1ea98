-- ADAE has a row for each adverse event. Its query is stored as a macro, to be run again later.
BEGIN;
CALL lake.set_commit_message('Statistical Programmer', 'Build ADAE');

CREATE MACRO if_within(dtc, moment) AS
    -- The moment, if the partial date can mean it. Otherwise NULL, which least and greatest skip.
    CASE WHEN moment BETWEEN first_moment(dtc) AND last_moment(dtc) THEN moment END;

CREATE MACRO derive_adae() AS TABLE
WITH dated AS (
    SELECT ae.*, TRTSDT, TRTEDT, DTHDT, EOSDT,
           -- A partial start is as early as it can be, but not before a first dose within it.
           greatest(first_moment(AESTDTC), if_within(AESTDTC, TRTSDT + TIME '00:00:00')) AS ASTDTM,
           date_flag(AESTDTC) AS ASTDTF,
           time_flag(AESTDTC) AS ASTTMF,
           -- A partial end is as late as it can be, but not after a death or study end within it.
           least(last_moment(AEENDTC),
                 if_within(AEENDTC, DTHDT + TIME '23:59:59'),
                 if_within(AEENDTC, EOSDT + TIME '23:59:59')) AS AENDTM,
           date_flag(AEENDTC) AS AENDTF,
           time_flag(AEENDTC) AS AENTMF
    FROM silver.ae AS ae
    LEFT JOIN gold.adsl USING (STUDYID, USUBJID)
),
events AS (
    SELECT *,
           CAST(ASTDTM AS DATE) AS ASTDT,
           CAST(AENDTM AS DATE) AS AENDT,
           day_number(TRTSDT, ASTDT) AS ASTDY,
           day_number(TRTSDT, AENDT) AS AENDY,
           day_number(ASTDT, AENDT) AS ADURN,
           CASE WHEN ADURN IS NOT NULL THEN 'DAYS' END AS ADURU,
           AESEV AS ASEV,
           AEREL AS AREL,
           -- Emergent: it starts between the first dose and 30 days after the last. An unknown
           -- start counts too, unless the event was over before the first dose.
           CASE WHEN TRTSDT IS NULL OR AENDT < TRTSDT THEN NULL
                WHEN ASTDT IS NULL THEN 'Y'
                WHEN ASTDT >= TRTSDT AND (TRTEDT IS NULL OR ASTDT <= TRTEDT + 30) THEN 'Y'
           END AS TRTEMFL
    FROM dated
)
SELECT events.*,
       -- Of a subject's emergent events with the same term, the first.
       CASE WHEN TRTEMFL = 'Y' AND row_number() OVER (
                PARTITION BY events.USUBJID, AEDECOD, TRTEMFL ORDER BY ASTDTM, AESEQ
            ) = 1 THEN 'Y'
       END AS AOCCPFL,
       -- Every other column that ADSL has when this runs.
       adsl.* EXCLUDE (STUDYID, USUBJID, TRTSDT, TRTEDT, DTHDT, EOSDT)
FROM events
LEFT JOIN gold.adsl AS adsl USING (STUDYID, USUBJID)
ORDER BY events.USUBJID, AESEQ;

CREATE TABLE gold.adae AS FROM derive_adae();

COMMENT ON TABLE gold.adae IS 'Adverse Events Analysis Dataset';
COMMENT ON COLUMN gold.adae.ASTDTM IS 'Analysis Start Datetime';
COMMENT ON COLUMN gold.adae.ASTDTF IS 'Analysis Start Date Imputation Flag';
COMMENT ON COLUMN gold.adae.ASTTMF IS 'Analysis Start Time Imputation Flag';
COMMENT ON COLUMN gold.adae.AENDTM IS 'Analysis End Datetime';
COMMENT ON COLUMN gold.adae.AENDTF IS 'Analysis End Date Imputation Flag';
COMMENT ON COLUMN gold.adae.AENTMF IS 'Analysis End Time Imputation Flag';
COMMENT ON COLUMN gold.adae.ASTDT IS 'Analysis Start Date';
COMMENT ON COLUMN gold.adae.AENDT IS 'Analysis End Date';
COMMENT ON COLUMN gold.adae.ASTDY IS 'Analysis Start Relative Day';
COMMENT ON COLUMN gold.adae.AENDY IS 'Analysis End Relative Day';
COMMENT ON COLUMN gold.adae.ADURN IS 'Analysis Duration (N)';
COMMENT ON COLUMN gold.adae.ADURU IS 'Analysis Duration Units';
COMMENT ON COLUMN gold.adae.ASEV IS 'Analysis Severity/Intensity';
COMMENT ON COLUMN gold.adae.AREL IS 'Analysis Causality';
COMMENT ON COLUMN gold.adae.TRTEMFL IS 'Treatment Emergent Analysis Flag';
COMMENT ON COLUMN gold.adae.AOCCPFL IS '1st Occurrence of Preferred Term Flag';

COMMIT;

-- The first treatment-emergent events. ASTDTF marks a start whose day or month was imputed.
SELECT USUBJID, AEDECOD, ASTDT, ASTDTF, ASEV, AOCCPFL
FROM gold.adae
WHERE TRTEMFL = 'Y'
ORDER BY USUBJID, ASTDT, AESEQ
LIMIT 5;
