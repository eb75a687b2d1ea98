"""Runs a command while PostgreSQL, MariaDB, MinIO, Azurite and a stand-in for GCS serve on loopback.

The command gets their addresses and keys in the providers' usual variables, and none of the
caller's own, so that no test can reach a real cloud. `install-servers.sh` installs the servers.
"""

import base64
import hashlib
import hmac
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from email.utils import formatdate
from http.client import HTTPConnection
from pathlib import Path

from gcs import BUCKET, TOKEN

SCRIPTS = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", SCRIPTS.parent / "target"))
HOST = "127.0.0.1"
PASSWORD = "test-password"
AZURE_KEY = base64.b64encode(PASSWORD.encode()).decode()
# PostgreSQL and MariaDB do not run as root.
NOBODY = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None

Command = Sequence[str | Path]


class Servers:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lake-servers")))
        self.log = stack.enter_context((self.folder / "log").open("w"))
        if NOBODY is not None:
            os.chown(self.folder, NOBODY, -1)

    def run(self, command: Command, user: int | None = NOBODY) -> None:
        subprocess.run(
            command, cwd=self.folder, stdout=self.log, stderr=self.log, user=user, check=True
        )

    def start(self, command: Command, user: int | None = None, **variables: str) -> int:
        """Starts a server on a free port, which stands for PORT in the command."""
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        server = subprocess.Popen(
            [str(word).replace("PORT", str(port)) for word in command],
            cwd=self.folder,
            env=os.environ | variables,
            stdout=self.log,
            stderr=self.log,
            user=user,
        )
        self.stack.callback(server.wait)
        self.stack.callback(server.send_signal, signal.SIGQUIT if user else signal.SIGTERM)
        deadline = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as client:
                if client.connect_ex((HOST, port)) == 0:
                    return port
            time.sleep(0.1)
        raise RuntimeError(f"{command[0]} did not start")

    def certificates(self) -> None:
        """An authority, a certificate of its for `localhost`, and an authority that signed nothing."""
        new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout {0}.key -out {0}.crt -subj /CN={0}"
        signed = " -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
        for command in (new.format("ca"), new.format("other"), new.format("server") + signed):
            self.run(command.split())

    def postgres(self) -> dict[str, str]:
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.run(
            [
                programs / "initdb",
                *["pg", "-U", "admin", "-E", "UTF8", "--no-sync", "--auth-host=scram-sha-256"],
            ]
        )
        settings = (
            f"-D pg -h {HOST} -p PORT -k {self.folder} -c fsync=off -c max_connections=300 -c ssl=on "
            f"-c ssl_cert_file={self.folder}/server.crt -c ssl_key_file={self.folder}/server.key"
        )
        port = self.start([programs / "postgres", *settings.split()], NOBODY)
        place: Command = ["-h", self.folder, "-p", str(port), "-U", "admin", "-d", "postgres"]
        self.run([programs / "pg_isready", *place, "-t", "60"])
        for sql in (
            f"CREATE ROLE lake CREATEROLE LOGIN PASSWORD '{PASSWORD}'",
            "CREATE DATABASE lakes OWNER lake",
        ):
            self.run([programs / "psql", *place, "-c", sql])
        return {"LAKE_TEST_POSTGRES": f"postgres://lake:{PASSWORD}@{HOST}:{port}/lakes"}

    def mariadb(self) -> dict[str, str]:
        common = ["--no-defaults", f"--datadir={self.folder}/mariadb", "--innodb-log-file-size=16M"]
        self.run(["mariadb-install-db", *common, "--skip-test-db"])
        (self.folder / "users.sql").write_text(
            f"CREATE USER lake IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO lake;\n"
        )
        settings = (
            f"--bind-address={HOST} --port=PORT --socket={self.folder}/mariadb.sock --skip-name-resolve "
            f"--init-file={self.folder}/users.sql --innodb-flush-log-at-trx-commit=0 --debug-no-sync "
            f"--innodb-file-per-table=0 --character-set-server=utf8mb4 --max-connections=300 "
            f"--ssl-cert={self.folder}/server.crt --ssl-key={self.folder}/server.key"
        )
        program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
        port = self.start([program, *common, *settings.split()], NOBODY)
        return {"LAKE_TEST_MYSQL": f"mysql://lake:{PASSWORD}@{HOST}:{port}"}

    def minio(self) -> dict[str, str]:
        (self.folder / "minio" / BUCKET).mkdir(parents=True)
        port = self.start(
            [shutil.which("minio") or TARGET / "minio/bin/minio", "server", "minio"]
            + ["--quiet", "--address", f"{HOST}:PORT", "--certs-dir", "minio-certs"],
            MINIO_ROOT_USER="lake",
            MINIO_ROOT_PASSWORD=PASSWORD,
            MINIO_BROWSER="off",
            MINIO_UPDATE="off",
        )
        return {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_ACCESS_KEY_ID": "lake",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def azurite(self) -> dict[str, str]:
        settings = f"--blobHost {HOST} --blobPort PORT --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent"
        port = self.start(
            [TARGET / "azurite/node_modules/.bin/azurite-blob", *settings.split()],
            AZURITE_ACCOUNTS=f"lake:{AZURE_KEY}",
        )
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
        lines = ["PUT", *[""] * 11, *(f"{name}:{value}" for name, value in headers.items())]
        text = "\n".join([*lines, f"/lake/lake/{BUCKET}", "restype:container"])
        signature = hmac.digest(PASSWORD.encode(), text.encode(), hashlib.sha256)
        headers["Authorization"] = f"SharedKey lake:{base64.b64encode(signature).decode()}"
        connection = HTTPConnection(HOST, port)
        connection.request("PUT", f"/lake/{BUCKET}?restype=container", headers=headers)
        if (status := connection.getresponse().status) != 201:
            raise RuntimeError(f"Azurite answered {status} to a new container")
        parts = f"AccountName=lake;AccountKey={AZURE_KEY};BlobEndpoint=http://{HOST}:{port}/lake"
        return {"AZURE_STORAGE_CONNECTION_STRING": f"DefaultEndpointsProtocol=http;{parts};"}

    def gcs(self) -> dict[str, str]:
        port = self.start([sys.executable, SCRIPTS / "gcs.py", "PORT"])
        return {"STORAGE_EMULATOR_HOST": f"{HOST}:{port}", "GOOGLE_OAUTH_ACCESS_TOKEN": TOKEN}


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    theirs = ("AWS_", "AZURE_", "GOOGLE_", "PG", "MYSQL_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    with ExitStack() as stack:
        servers = Servers(stack)
        try:
            servers.certificates()
            for start in (
                servers.postgres,
                servers.mariadb,
                servers.minio,
                servers.azurite,
                servers.gcs,
            ):
                variables |= start()
        except (OSError, RuntimeError, subprocess.CalledProcessError):
            print((servers.folder / "log").read_text(), file=sys.stderr)
            raise
        variables |= {"LAKE_TEST_SERVERS": "1", "LAKE_TEST_CERTIFICATES": str(servers.folder)}
        return subprocess.run(sys.argv[1:], env=variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
