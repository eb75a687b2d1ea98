-- What did snapshot 8 do to silver.ae? The change feed has the row before and after.
SELECT change_type, USUBJID, AESEQ, AESEV
FROM ducklake_table_changes('lake', 'silver', 'ae', 8, 8)
ORDER BY USUBJID, AESEQ, change_type DESC;

-- ADAE can still be read as it was first built, at snapshot 5.
SELECT USUBJID, AESEQ, earlier.ASEV AS ASEV_before, later.ASEV AS ASEV_now
FROM gold.adae AS earlier AT (VERSION => 5)
JOIN gold.adae AS later USING (USUBJID, AESEQ)
WHERE USUBJID = '01-701-1015' AND AESEQ = 1;

-- Which numbers in the report have moved since snapshot 6?
SELECT TRT01A, ASEV,
       earlier.n_subjects AS subjects_before, later.n_subjects AS subjects_now,
       earlier.n_events AS events_before, later.n_events AS events_now
FROM results.teae_summary AS earlier AT (VERSION => 6)
FULL JOIN results.teae_summary AS later USING (TRT01A, ASEV)
WHERE earlier.n_subjects IS DISTINCT FROM later.n_subjects
   OR earlier.n_events IS DISTINCT FROM later.n_events
ORDER BY TRT01A, ASEV;
