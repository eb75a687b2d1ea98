//! A small fleet of cars through a year of changes, on the command line.

use crate::support::{Cli, assert_says};

#[test]
fn a_fleet_is_kept_by_key_and_its_feed_tells_what_happened() {
    let cli = Cli::with_lake("");
    let apply = |mode: &str, rows: &str, message: &str| {
        cli.write("rows.csv", rows);
        cli.ok(&["apply", "fleet", "rows.csv", "--by", "car_id", "--mode", mode, "-m", message]).err
    };
    let fleet = || cli.csv(&["sql", "FROM fleet ORDER BY car_id"]).split_off(1);
    cli.ok(&[
        "sql",
        "CREATE TABLE fleet (car_id INTEGER, model VARCHAR, mileage INTEGER);
         INSERT INTO fleet VALUES (1, 'Corolla', 42000), (2, 'Civic', 38500), (3, 'Model 3', 12000)",
        "-m",
        "Initial fleet inventory",
    ]);

    assert_says(
        apply("insert", "car_id,model,mileage\n4,Leaf,500\n5,Ioniq 5,120\n", "New"),
        &["2 inserted, 0 updated", "snapshot 2"],
    );
    assert_says(
        apply("update", "car_id,mileage\n2,39000\n", "Misread"),
        &["0 inserted, 1 updated", "snapshot 3"],
    );
    assert_says(apply("delete", "car_id\n1\n", "Sold"), &["1 deleted", "snapshot 4"]);
    assert_eq!(fleet(), ["2,Civic,39000", "3,Model 3,12000", "4,Leaf,500", "5,Ioniq 5,120"]);
    cli.ok(&[
        "sql",
        "INSERT INTO fleet VALUES (6, 'ID.4', 60); DELETE FROM fleet WHERE car_id = 4",
        "-m",
        "April intake; remove recalled Leaf",
    ]);
    assert_says(
        apply("upsert", "car_id,model,mileage\n3,Model 3,15200\n7,Kona,8000\n", "Service"),
        &["1 inserted, 1 updated", "snapshot 6"],
    );
    assert_eq!(
        fleet(),
        ["2,Civic,39000", "3,Model 3,15200", "5,Ioniq 5,120", "6,ID.4,60", "7,Kona,8000"]
    );

    let registry = "car_id,model,mileage\n3,Model 3,15400\n5,Ioniq 5,900\n8,e-Golf,21000\n";
    assert_says(
        apply("mirror", registry, "Quarterly registry sync"),
        &["1 inserted, 2 updated, 3 deleted, 0 unchanged"],
    );
    assert_eq!(fleet(), ["3,Model 3,15400", "5,Ioniq 5,900", "8,e-Golf,21000"]);
    assert_eq!(
        cli.csv(&["changes", "fleet", "--from", "7"]),
        [
            "snapshot_id,rowid,change_type,car_id,model,mileage",
            "7,1,delete,2,Civic,39000",
            "7,2,update_preimage,3,Model 3,15200",
            "7,2,update_postimage,3,Model 3,15400",
            "7,4,update_preimage,5,Ioniq 5,120",
            "7,4,update_postimage,5,Ioniq 5,900",
            "7,5,delete,6,ID.4,60",
            "7,6,delete,7,Kona,8000",
            "7,7,insert,8,e-Golf,21000",
        ]
    );
    assert_says(apply("mirror", registry, "Again"), &["3 unchanged", "Nothing changed"]);
    assert_eq!(cli.csv(&["log", "fleet"]).len(), 1 + 7);

    cli.ok(&[
        "sql",
        "ALTER TABLE fleet ADD COLUMN thousands DOUBLE; ALTER TABLE fleet ADD COLUMN worn VARCHAR;
         UPDATE fleet SET thousands = mileage / 1000, worn = if(mileage > 20000, 'Y', 'N')",
        "-m",
        "Derive",
    ]);
    cli.ok(&["sql", "ALTER TABLE fleet RENAME worn TO worn_flag; ALTER TABLE fleet DROP thousands; ALTER TABLE fleet ALTER car_id TYPE BIGINT"]);
    cli.ok(&["sql", "CREATE OR REPLACE TABLE fleet AS FROM fleet WHERE worn_flag = 'Y'"]);
    assert_eq!(
        cli.csv(&["sql", "SELECT *, typeof(car_id) AS t FROM fleet"]),
        ["car_id,model,mileage,worn_flag,t", "8,e-Golf,21000,Y,BIGINT"]
    );
    assert_eq!(
        cli.csv(&["--at", "8", "sql", "FROM fleet ORDER BY 1 LIMIT 1"]),
        ["car_id,model,mileage,thousands,worn", "3,Model 3,15400,15.4,N"]
    );
    assert_eq!(cli.csv(&["sql", "SELECT count(*) FROM fleet AT (VERSION => 1)"])[1], "3");
    assert_eq!(cli.csv(&["log", "fleet"]).len(), 1 + 12);
}
