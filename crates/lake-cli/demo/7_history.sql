-- Which value changed? Compare the table with itself at snapshot 5.
SELECT later.USUBJID, later.AESEQ, earlier.ASEV AS was, later.ASEV AS is_now
FROM gold.adae AS earlier AT (VERSION => 5)
JOIN gold.adae AS later ON later.USUBJID = earlier.USUBJID AND later.AESEQ = earlier.AESEQ
WHERE later.ASEV <> earlier.ASEV;

-- What did that do to the result?
SELECT later.TRT01A, later.ASEV, earlier.n_events AS events_before, later.n_events AS events_now
FROM results.ae_summary AS earlier AT (VERSION => 5)
JOIN results.ae_summary AS later ON later.TRT01A = earlier.TRT01A AND later.ASEV = earlier.ASEV
WHERE later.n_events <> earlier.n_events
ORDER BY later.ASEV;
