use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use futures::TryStreamExt;
use lake_engine::object_store::aws::AmazonS3Builder;
use lake_engine::object_store::azure::MicrosoftAzureBuilder;
use lake_engine::object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use lake_engine::object_store::{ClientOptions, ObjectStore, StaticCredentialProvider};
use lake_engine::{OpenOptions, Uuid};

use super::{contents, quoted};

/// Of every server that `scripts/servers.py` starts.
pub(crate) const PASSWORD: &str = "test-password";

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).expect("run scripts/test.sh, which starts the servers")
}

/// The places of a lake that is not made yet.
#[derive(Debug, Clone)]
pub(crate) struct Deployment {
    pub(crate) location: String,
    pub(crate) data_path: Option<String>,
    pub(crate) is_encrypted: bool,
    /// The name of its schema or database, and of its folder in a bucket.
    name: String,
}

impl Deployment {
    /// Where `LAKE_TEST_ON` says, and by default in `folder`.
    pub(crate) fn usual(folder: &Path) -> Self {
        Self::new(&std::env::var("LAKE_TEST_ON").unwrap_or_default(), folder)
    }

    /// `on` has any of the words `postgres`, `mysql`, `s3`, `gs`, `az` and `encrypted`.
    pub(crate) fn new(on: &str, folder: &Path) -> Self {
        let (name, has) =
            (format!("l{}", Uuid::new_v4().simple()), |word| on.split(' ').any(|own| own == word));
        let location = match () {
            () if has("postgres") => {
                format!("{}?metadata_schema={name}", variable("LAKE_TEST_POSTGRES"))
            }
            () if has("mysql") => {
                mysql(&format!("CREATE DATABASE {name}"));
                format!("{}/{name}", variable("LAKE_TEST_MYSQL"))
            }
            () => folder.display().to_string(),
        };
        let bucket = ["s3", "gs", "az"]
            .into_iter()
            .find(|word| has(word))
            .map(|scheme| format!("{scheme}://lakes/{name}/"));
        let data_path =
            bucket.or(location.contains("://").then(|| format!("{}/data/", folder.display())));
        Self { location, data_path, is_encrypted: has("encrypted"), name }
    }

    pub(crate) fn options(&self, options: OpenOptions) -> OpenOptions {
        let options = if self.is_encrypted { options.encrypted(true) } else { options };
        self.data_path.iter().fold(options, OpenOptions::data_path)
    }

    pub(crate) fn init(&self) -> Vec<&str> {
        let mut args = vec!["init", &self.location];
        args.extend(self.data_path.iter().flat_map(|path| ["--data-path", path]));
        args.extend(self.is_encrypted.then_some("--encrypted"));
        args
    }

    /// DuckDB's statement, which both engines take. It creates the lake if there is none.
    pub(crate) fn attach(&self, alias: &str) -> String {
        let mut options: Vec<_> =
            self.data_path.iter().map(|path| format!("DATA_PATH {}", quoted(path))).collect();
        options.extend(self.is_encrypted.then(|| "ENCRYPTED".into()));
        let login = || {
            format!("host=127.0.0.1 port={} user=lake password={PASSWORD}", port_of(&self.location))
        };
        let catalog = match self.location.split("://").next() {
            Some("postgres") => {
                options.push(format!("METADATA_SCHEMA {}", quoted(&self.name)));
                format!("postgres:dbname=lakes {}", login())
            }
            Some("mysql") => format!("mysql:db={} {}", self.name, login()),
            _ => format!("sqlite:{}/catalog.sqlite", self.location),
        };
        let options =
            if options.is_empty() { String::new() } else { format!("({})", options.join(", ")) };
        format!("ATTACH {} AS {alias} {options}", quoted(&format!("ducklake:{catalog}")))
    }

    /// Runs a statement in the catalog's own database. Cells are text, with `|` between them.
    pub(crate) fn in_catalog(&self, sql: &str) -> Vec<String> {
        match self.location.split("://").next() {
            Some("postgres") => {
                let sql = format!("SET search_path = {}; {sql}", self.name);
                lines(Command::new("psql").args([
                    &variable("LAKE_TEST_POSTGRES"),
                    "-XqAt",
                    "-Pnull=NULL",
                    "-c",
                    &sql,
                ]))
            }
            Some("mysql") => {
                mysql(&format!("USE {}; SET sql_mode = ANSI_QUOTES; {sql}", self.name))
            }
            _ => {
                use rusqlite::types::Value;
                let catalog =
                    rusqlite::Connection::open(format!("{}/catalog.sqlite", self.location))
                        .unwrap();
                let text = |value| match value {
                    Value::Integer(number) => number.to_string(),
                    Value::Text(text) => text,
                    _ => "NULL".into(),
                };
                let line = |row: &rusqlite::Row<'_>| {
                    let cells =
                        (0..row.as_ref().column_count()).map(|index| row.get(index).map(text));
                    cells.collect::<Result<Vec<_>, _>>().map(|cells| cells.join("|"))
                };
                catalog
                    .prepare(sql)
                    .unwrap()
                    .query_map([], line)
                    .unwrap()
                    .map(Result::unwrap)
                    .collect()
            }
        }
    }

    /// All that is stored, or on servers enough of it to show a change.
    pub(crate) fn stored(&self) -> impl PartialEq + std::fmt::Debug + use<> {
        let is_local = !self.location.contains("://");
        let folder = if is_local { Some(&self.location) } else { self.data_path.as_ref() };
        let files = folder
            .filter(|folder| !folder.contains("://"))
            .map(|folder| contents(folder.as_ref()))
            .unwrap_or_default();
        let commits = if is_local {
            Vec::new()
        } else {
            self.in_catalog("SELECT receipt FROM lake_receipt ORDER BY 1")
        };
        (files, self.objects(), commits)
    }

    /// The path of each data file.
    pub(crate) fn data_files(&self) -> Vec<PathBuf> {
        let data =
            PathBuf::from(self.data_path.clone().unwrap_or(format!("{}/data", self.location)));
        match self.objects() {
            Some(urls) => urls.into_iter().map(PathBuf::from).collect(),
            None => contents(&data).into_keys().map(|path| data.join(path)).collect(),
        }
    }

    /// The URL of each file under the data path, if that is in a bucket.
    pub(crate) fn objects(&self) -> Option<Vec<String>> {
        Some(objects(self.data_path.as_ref().filter(|path| path.contains("://"))?))
    }
}

pub(crate) fn port_of(url: &str) -> u16 {
    url.rsplit("127.0.0.1:")
        .next()
        .unwrap()
        .split(|c: char| !c.is_ascii_digit())
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

fn mysql(sql: &str) -> Vec<String> {
    let login = format!(
        "--no-defaults -h127.0.0.1 -P{} -ulake -p{PASSWORD} -NB -e",
        port_of(&variable("LAKE_TEST_MYSQL"))
    );
    lines(Command::new("mariadb").args(login.split(' ')).arg(sql))
        .iter()
        .map(|line| line.replace('\t', "|"))
        .collect()
}

fn lines(command: &mut Command) -> Vec<String> {
    let run = super::Cli::finish(command);
    assert_eq!(run.code, 0, "{}", run.err);
    run.out.lines().map(str::to_owned).collect()
}

/// The URL of each file under a folder in a bucket.
pub(crate) fn objects(folder: &str) -> Vec<String> {
    let (scheme, key) = folder.split_once("://lakes/").unwrap();
    let plain = ClientOptions::new().with_allow_http(true);
    let store: Arc<dyn ObjectStore> = match scheme {
        "s3" => Arc::new(
            AmazonS3Builder::from_env()
                .with_bucket_name("lakes")
                .with_client_options(plain)
                .build()
                .unwrap(),
        ),
        "gs" => {
            let token = StaticCredentialProvider::new(GcpCredential {
                bearer: variable("GOOGLE_OAUTH_ACCESS_TOKEN"),
            });
            let builder = GoogleCloudStorageBuilder::new()
                .with_base_url(&format!("http://{}", variable("STORAGE_EMULATOR_HOST")));
            Arc::new(
                builder
                    .with_credentials(Arc::new(token))
                    .with_bucket_name("lakes")
                    .with_client_options(plain)
                    .build()
                    .unwrap(),
            )
        }
        _ => {
            let text = variable("AZURE_STORAGE_CONNECTION_STRING");
            let part =
                |name| text.split(';').find_map(|part| part.strip_prefix(name)).unwrap().to_owned();
            let builder = MicrosoftAzureBuilder::new()
                .with_endpoint(part("BlobEndpoint="))
                .with_access_key(part("AccountKey="));
            Arc::new(
                builder
                    .with_account("lake")
                    .with_container_name("lakes")
                    .with_client_options(plain)
                    .build()
                    .unwrap(),
            )
        }
    };
    let list = || {
        let prefix = lake_engine::object_store::path::Path::parse(key).unwrap();
        let urls =
            store.list(Some(&prefix)).map_ok(|file| format!("{scheme}://lakes/{}", file.location));
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(urls.try_collect())
            .unwrap()
    };
    std::thread::scope(|threads| threads.spawn(list).join().unwrap())
}
