-- A site reports that one event was severe, not mild. The correction, and all that is derived
-- from it, is one commit. Each replaced table keeps its labels and its past.
BEGIN;
CALL lake.set_commit_message('Data Manager', 'DQ-042: DEMO-1001, event 1, was severe');

CREATE OR REPLACE TABLE silver.ae AS
SELECT * REPLACE (
    CASE WHEN USUBJID = 'DEMO-1001' AND AESEQ = 1 THEN 'SEVERE' ELSE AESEV END AS AESEV
)
FROM silver.ae;

CREATE OR REPLACE TABLE gold.adae AS
SELECT ae.USUBJID, AESEQ, AETERM, AESEV AS ASEV, TRT01A
FROM silver.ae AS ae JOIN gold.adsl AS adsl ON adsl.USUBJID = ae.USUBJID;

CREATE OR REPLACE TABLE results.ae_summary AS
SELECT TRT01A, ASEV, count(DISTINCT USUBJID) AS n_subjects, count(*) AS n_events
FROM gold.adae
GROUP BY TRT01A, ASEV
ORDER BY TRT01A, ASEV;

COMMIT;
