-- A table for the report is stored, and versioned, beside the data that produced it.
BEGIN;
CALL lake.set_commit_message('Statistician', 'Table 14.3.1: TEAEs by treatment and severity');

CREATE MACRO summarize_teae() AS TABLE
WITH emergent AS (
    SELECT TRT01A, ASEV, count(DISTINCT USUBJID) AS n_subjects, count(*) AS n_events
    FROM gold.adae
    WHERE TRTEMFL = 'Y'
    GROUP BY TRT01A, ASEV
),
safety AS (  -- from ADSL, so that subjects without an event count too
    SELECT TRT01A, count(DISTINCT USUBJID) AS n_saf
    FROM gold.adsl
    WHERE SAFFL = 'Y'
    GROUP BY TRT01A
)
SELECT TRT01A, ASEV, n_subjects, n_events, n_saf, 100 * n_subjects / n_saf AS pct_subjects
FROM emergent
LEFT JOIN safety USING (TRT01A)
ORDER BY TRT01A, ASEV;

CREATE TABLE results.teae_summary AS FROM summarize_teae();

COMMENT ON TABLE results.teae_summary IS 'TEAEs by Treatment and Severity';

COMMIT;

SELECT * REPLACE (round(pct_subjects, 1) AS pct_subjects)
FROM results.teae_summary
ORDER BY TRT01A, ASEV;

-- A query can span layers. Is there an event whose subject is not in ADSL?
SELECT count(*) AS events_without_subject FROM silver.ae ANTI JOIN gold.adsl USING (USUBJID);
