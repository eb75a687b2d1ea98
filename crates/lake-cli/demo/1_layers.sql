-- One schema for each layer, so that a table's name says how far it is from the source.
BEGIN;
CALL lake.set_commit_message('Data Manager', 'Create the lake''s layers');

CREATE SCHEMA bronze;   -- SDTM as received
CREATE SCHEMA silver;   -- SDTM standardised
CREATE SCHEMA gold;     -- analysis datasets
CREATE SCHEMA results;  -- what goes into the report

COMMIT;
