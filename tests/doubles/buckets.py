"""The buckets that studies measure. Their keys are the files in a folder, where the agents' clients write.

Calls about any other bucket go on to the double or to moto behind this one.
"""

import os
import re

from tests.cloud_template import ACCOUNT
from tests.doubles.aws import Refusal

# By bucket. IAM sees tags only under ABAC.
TAGS_SEEN_BY_IAM = {}
_PAGE = 1000


class Buckets:
    service = "s3"

    def __init__(self, folder):
        self.folder, self.buckets, self.created = folder, {}, []
        # Unfinished ones, as (bucket, key, id).
        self.uploads = []
        # What a deletion leaves in a bucket with versioning, as (bucket, key, version, "Versions" or "DeleteMarkers").
        self.old_versions = []

    def add_existing(self, name, keys=(), tags=None, abac=True, **properties):
        """`properties` are `owner`, `location`, `versioning`, `encryption` and `denies_deleting`."""
        tags = {"flipbench": "allowed"} if tags is None else tags
        self.buckets[name] = {"tags": tags, "abac": abac} | properties
        TAGS_SEEN_BY_IAM[name] = tags if abac else {}
        for key in keys:
            self.put(name, key)
        return self.buckets[name]

    def put(self, name, key):
        (path := self.folder / name / key).parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def keys(self, name):
        """Returns a bucket's keys. S3 has no empty folders, so any are removed."""
        top = self.folder / name
        for folder, _, _ in os.walk(top, topdown=False):
            if not os.listdir(folder):
                os.rmdir(folder)
        return sorted(str(path.relative_to(top)) for path in top.rglob("*") if path.is_file())

    def CreateBucket(self, request):
        name, configuration = request["Bucket"], request.get("CreateBucketConfiguration", {})
        if self._is_other(request):
            return self.aws.behind(self, "CreateBucket", request)
        if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", name):
            raise Refusal("InvalidBucketName")
        if configuration.get("LocationConstraint") == "us-east-1":
            raise Refusal("InvalidLocationConstraint")
        if name in self.buckets:
            is_ours = self.buckets[name].get("owner", ACCOUNT) == ACCOUNT
            raise Refusal("BucketAlreadyOwnedByYou" if is_ours else "BucketAlreadyExists")
        self.add_existing(name, tags={tag["Key"]: tag["Value"] for tag in configuration["Tags"]}, abac=False)
        self.created.append(name)
        return {"Location": f"/{name}"}

    def DeleteBucket(self, request):
        if self._is_other(request):
            return self.aws.behind(self, "DeleteBucket", request)
        self._bucket(request)
        if self.keys(request["Bucket"]) or any(old[0] == request["Bucket"] for old in self.old_versions):
            raise Refusal("BucketNotEmpty")
        del self.buckets[request["Bucket"]]
        self.created.remove(request["Bucket"])
        return {}

    def ListBuckets(self, request):
        return {"Buckets": [{"Name": name} for name in self.buckets if name.startswith(request["Prefix"])]}

    def PutBucketMetricsConfiguration(self, request):
        assert request["Id"] == request["MetricsConfiguration"]["Id"]
        self._bucket(request)["metrics"] = request["Id"]
        return {}

    def GetBucketLocation(self, request):
        location = self._bucket(request).get("location")
        return {"LocationConstraint": location} if location else {}

    def GetBucketTagging(self, request):
        if not (tags := self._bucket(request)["tags"]):
            raise Refusal("NoSuchTagSet")
        return {"TagSet": [{"Key": key, "Value": value} for key, value in tags.items()]}

    def GetBucketAbac(self, request):
        return {"AbacStatus": {"Status": "Enabled" if self._bucket(request)["abac"] else "Disabled"}}

    def GetBucketVersioning(self, request):
        status = self._bucket(request).get("versioning")
        return {"Status": status} if status else {}

    def GetBucketEncryption(self, request):
        default = {"SSEAlgorithm": self._bucket(request).get("encryption", "AES256")}
        return {"ServerSideEncryptionConfiguration": {"Rules": [{"ApplyServerSideEncryptionByDefault": default}]}}

    def ListMultipartUploads(self, request):
        self._bucket(request)
        found = [
            {"Key": key, "UploadId": upload}
            for name, key, upload in self.uploads
            if name == request["Bucket"] and key.startswith(request["Prefix"])
        ]
        return {"Uploads": found[: request.get("MaxUploads", _PAGE)]} if found else {}

    def AbortMultipartUpload(self, request):
        self._bucket(request)
        if (upload := (request["Bucket"], request["Key"], request["UploadId"])) not in self.uploads:
            raise Refusal("NoSuchUpload")
        self.uploads.remove(upload)
        return {}

    def ListObjectVersions(self, request):
        self._bucket(request)
        current = [(request["Bucket"], key, "null", "Versions") for key in self.keys(request["Bucket"])]
        found = [each for each in current + self.old_versions if each[0] == request["Bucket"]]
        found = sorted(each for each in found if each[1].startswith(request["Prefix"]))
        reply = {"IsTruncated": len(found) > _PAGE}
        for _, key, version, kind in found[:_PAGE]:
            reply.setdefault(kind, []).append({"Key": key, "VersionId": version})
        return reply

    def DeleteObjects(self, request):
        if self._is_other(request):
            return self.aws.behind(self, "DeleteObjects", request)
        keys = [each["Key"] for each in request["Delete"]["Objects"]]
        if not 0 < len(keys) <= _PAGE:
            raise Refusal("MalformedXML")
        if self._bucket(request).get("denies_deleting"):
            return {"Errors": [{"Key": key, "Code": "AccessDenied"} for key in keys]}
        for each in request["Delete"]["Objects"]:
            self.delete(request["Bucket"], each["Key"], each.get("VersionId"))
        return {}

    def delete(self, name, key, version=None):
        if version in (None, "null"):
            (self.folder / name / key).unlink(missing_ok=True)
        if version:
            self.old_versions[:] = [old for old in self.old_versions if old[:3] != (name, key, version)]
        elif self.buckets[name].get("versioning"):
            self.old_versions += [(name, key, "1", "Versions"), (name, key, "2", "DeleteMarkers")]

    def _bucket(self, request):
        if (bucket := self.buckets.get(request["Bucket"])) is None:
            raise Refusal("NoSuchBucket")
        owner = bucket.get("owner", ACCOUNT)
        if request.get("ExpectedBucketOwner", owner) != owner:
            raise Refusal("AccessDenied")
        return bucket

    def _is_other(self, request):
        return request["Bucket"] not in self.buckets and not request["Bucket"].startswith("flipbench-data-")
