-- The result is stored beside the data that produced it.
BEGIN;
CALL lake.set_commit_message('Statistician', 'Summarise adverse events');

CREATE TABLE results.ae_summary AS
SELECT TRT01A, ASEV, count(DISTINCT USUBJID) AS n_subjects, count(*) AS n_events
FROM gold.adae
GROUP BY TRT01A, ASEV
ORDER BY TRT01A, ASEV;

COMMIT;

FROM results.ae_summary;
