-- The analysis datasets. The second reads the first before it is committed.
BEGIN;
CALL lake.set_commit_message('Statistical Programmer', 'Derive ADSL and ADAE');

CREATE TABLE gold.adsl AS
SELECT USUBJID, AGE, SEX, ARM AS TRT01A, CAST(DTHDTC AS DATE) AS DTHDT
FROM silver.dm;

COMMENT ON TABLE gold.adsl IS 'Subject-Level Analysis Dataset';
COMMENT ON COLUMN gold.adsl.TRT01A IS 'Actual Treatment for Period 01';
COMMENT ON COLUMN gold.adsl.DTHDT IS 'Date of Death';

CREATE TABLE gold.adae AS
SELECT ae.USUBJID, AESEQ, AETERM, AESEV AS ASEV, TRT01A
FROM silver.ae AS ae JOIN gold.adsl AS adsl ON adsl.USUBJID = ae.USUBJID;

COMMENT ON TABLE gold.adae IS 'Adverse Events Analysis Dataset';
COMMENT ON COLUMN gold.adae.ASEV IS 'Analysis Severity/Intensity';

COMMIT;
