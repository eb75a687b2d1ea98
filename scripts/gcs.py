"""As much of Google Cloud Storage's XML API as a lake uses, in memory, for the tests.

There is one bucket, and one token that is accepted. Listings have short pages, so that they are paged.
"""

import hashlib
import sys
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

BUCKET = "lakes"
TOKEN = "gcs-test-token"
PAGE = 7
LEAST_PART = 5 << 20


@dataclass
class Blob:
    data: bytes
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def etag(self) -> str:
        return f'"{hashlib.md5(self.data[:1024]).hexdigest()}"'


BLOBS: dict[str, Blob] = {}
UPLOADS: dict[str, dict[int, Blob]] = {}


def element(name: str, **children: object) -> str:
    inner = "".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in children.items())
    return f"<{name}>{inner}</{name}>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def answer(self, status: int, body: str | bytes = b"", **headers: str) -> None:
        data = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content_Length": str(len(data)), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def refuse(self, status: int, code: str) -> None:
        self.answer(status, element("Error", Code=code))

    def serve(self) -> None:
        url = urlsplit(self.path)
        bucket, _, name = (unquote(part) for part in url.path[1:].partition("/"))
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            self.refuse(401, "AuthenticationRequired")
        elif bucket != BUCKET:
            self.refuse(404, "NoSuchBucket")
        elif not name and self.command == "GET":
            self.list_objects(query.get("prefix", ""), query.get("continuation-token", ""))
        elif "uploads" in query or "uploadId" in query:
            self.multipart(name, query, body)
        elif self.command == "PUT":
            BLOBS[name] = Blob(body)
            self.answer(200, ETag=BLOBS[name].etag)
        elif (blob := BLOBS.get(name)) is None:
            self.refuse(404, "NoSuchKey")
        elif self.command == "DELETE":
            BLOBS.pop(name, None)
            self.answer(204)
        else:
            self.get_object(blob)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def get_object(self, blob: Blob) -> None:
        headers = {"ETag": blob.etag, "Last_Modified": format_datetime(blob.time, usegmt=True)}
        size, wanted = len(blob.data), self.headers.get("Range")
        if wanted is None:
            return self.answer(200, blob.data, **headers)
        first, last = (int(end) for end in wanted.removeprefix("bytes=").split("-"))
        if first >= size:
            return self.refuse(416, "InvalidRange")
        place = f"bytes {first}-{min(last, size - 1)}/{size}"
        self.answer(206, blob.data[first : last + 1], Content_Range=place, **headers)

    def list_objects(self, prefix: str, after: str) -> None:
        blobs = BLOBS.copy()
        names = sorted(name for name in blobs if name.startswith(prefix) and name > after)
        parts = [
            element(
                "Contents",
                Key=name,
                Size=len(blobs[name].data),
                LastModified=blobs[name].time.isoformat(),
            )
            for name in names[:PAGE]
        ]
        if len(names) > PAGE:
            parts.append(
                f"<NextContinuationToken>{escape(names[PAGE - 1])}</NextContinuationToken>"
            )
        self.answer(200, f"<ListBucketResult>{''.join(parts)}</ListBucketResult>")

    def multipart(self, name: str, query: dict[str, str], body: bytes) -> None:
        if "uploads" in query:
            UPLOADS[(upload := uuid.uuid4().hex)] = {}
            self.answer(200, element("InitiateMultipartUploadResult", UploadId=upload))
        elif query["uploadId"] not in UPLOADS:
            self.refuse(404, "NoSuchUpload")
        elif self.command == "PUT":
            UPLOADS[query["uploadId"]][int(query["partNumber"])] = (part := Blob(body))
            self.answer(200, ETag=part.etag)
        elif self.command == "DELETE":
            del UPLOADS[query["uploadId"]]
            self.answer(204)
        else:
            sent = UPLOADS.pop(query["uploadId"])
            numbers = ElementTree.fromstring(body).iter("PartNumber")
            parts = [sent[int(number.text or 0)].data for number in numbers]
            if any(len(part) < LEAST_PART for part in parts[:-1]):
                return self.refuse(400, "EntityTooSmall")
            BLOBS[name] = Blob(b"".join(parts))
            self.answer(200, element("CompleteMultipartUploadResult", ETag=BLOBS[name].etag))


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
