-- A small invented study: subjects, adverse events, vital signs and doses.
CREATE TABLE dm (
    id INTEGER, USUBJID VARCHAR, SITE VARCHAR, ARM VARCHAR, SEX VARCHAR, AGE INTEGER,
    WEIGHT DECIMAL(5,1), BRTHDT DATE, RFSTDTC VARCHAR
);
INSERT INTO dm VALUES
    (1, '01-701', 'A', 'Placebo', 'F', 63, 61.5, '1960-02-29', '2024-01-02'),
    (2, '01-702', 'A', 'High', 'M', 71, 80.2, '1952-12-31', '2024-01-31T08:30'),
    (3, '02-703', 'B', 'Low', 'F', 63, NULL, '1961-01-01', '2024-02'),
    (4, '02-704', 'B', 'High', '', NULL, 95.0, NULL, ''),
    (5, '02-705', 'B', 'Placebo', 'M', 48, 70.4, '1975-07-15', '2024-02-29'),
    (6, '03-706', 'C', NULL, 'F', 85, 54.9, '1938-10-05', NULL);

CREATE TABLE ae (
    USUBJID VARCHAR, AESEQ INTEGER, AETERM VARCHAR, AESEV VARCHAR, AESTDT DATE, AEENDT DATE
);
INSERT INTO ae VALUES
    ('01-701', 1, 'Headache', 'MILD', '2024-01-05', '2024-01-07'),
    ('01-701', 2, 'Nausea', 'MODERATE', '2024-02-01', NULL),
    ('01-702', 1, 'Headache', 'SEVERE', '2024-02-28', '2024-03-01'),
    ('01-702', 2, 'Rash', 'MILD', '2024-03-10', '2024-03-10'),
    ('01-702', 3, 'Headache', 'MILD', '2024-03-31', '2024-04-30'),
    ('02-705', 1, 'Ménière''s', NULL, NULL, NULL),
    ('09-999', 1, 'Fatigue', 'MILD', '2023-12-31', '2024-01-01');

-- Long enough to go to a Parquet file, where the others are inlined.
CREATE TABLE vs (USUBJID VARCHAR, VISIT INTEGER, TEST VARCHAR, VAL DOUBLE, VSDT DATE);
INSERT INTO vs VALUES
    ('01-701', 1, 'SYS', 120, '2024-01-02'), ('01-701', 1, 'DIA', 80, '2024-01-02'),
    ('01-701', 2, 'SYS', 126.5, '2024-01-16'), ('01-701', 2, 'DIA', NULL, '2024-01-16'),
    ('01-701', 3, 'SYS', 118, '2024-02-13'), ('01-702', 1, 'SYS', 141, '2024-01-31'),
    ('01-702', 1, 'DIA', 92.25, '2024-01-31'), ('01-702', 2, 'SYS', NULL, '2024-02-29'),
    ('01-702', 3, 'SYS', 135, '2024-03-31'), ('02-703', 1, 'SYS', 120, '2024-02-10'),
    ('02-703', 1, 'DIA', 75, '2024-02-10');

CREATE TABLE ex (USUBJID VARCHAR, EXDT DATE, DOSE INTEGER);
INSERT INTO ex VALUES
    ('01-701', '2024-01-02', 0), ('01-702', '2024-01-31', 54), ('01-702', '2024-03-10', 81),
    ('02-703', '2024-02-10', 27);
