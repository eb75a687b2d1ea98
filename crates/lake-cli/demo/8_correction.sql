-- A site reports that one event was severe, not mild. The correction, and all that is derived
-- from it, is one commit. Each replaced table keeps its labels and its past.
BEGIN;
CALL lake.set_commit_message('Data Manager', 'DQ-042: AESEV corrected; ADAE and results rebuilt');

UPDATE silver.ae SET AESEV = 'SEVERE' WHERE USUBJID = '01-701-1015' AND AESEQ = 1;

CREATE OR REPLACE TABLE gold.adae AS FROM derive_adae();
CREATE OR REPLACE TABLE results.teae_summary AS FROM summarize_teae();

COMMIT;
