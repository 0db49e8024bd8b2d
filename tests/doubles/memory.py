"""DynamoDB and S3 in dictionaries, for tests that run so many studies that moto's HTTP layer is most of their time.

They know only the requests that flipbench makes, and refuse any other.
"""

import io
import threading

from tests.doubles.aws import Refusal

_LARGEST_ITEM_BYTES = 400_000


class MemoryDynamoDb:
    service, passes_on = "dynamodb", True

    def __init__(self):
        self._partitions = {}
        self._lock = threading.Lock()

    def GetItem(self, request):
        assert request["ConsistentRead"]
        item = self._rows(request["Key"]).get(request["Key"]["sk"]["S"])
        return {"Item": item} if item else {}

    def Query(self, request):
        values, forward = request["ExpressionAttributeValues"], request["ScanIndexForward"]
        with self._lock:
            rows = sorted(self._rows({"pk": values[":partition"]}).items(), reverse=not forward)
        if after := values.get(":after", {}).get("S"):
            rows = [row for row in rows if row[0] != after and (row[0] > after) == forward]
        return {"Items": [item for _, item in rows[: request.get("Limit")]]}

    def PutItem(self, request):
        return self._write([request])

    DeleteItem = PutItem

    def TransactWriteItems(self, request):
        writes = [write for action in request["TransactItems"] for write in action.values()]
        if len({_place(write) for write in writes}) < len(writes):
            raise Refusal("ValidationException", "Transaction request cannot include multiple operations on one item")
        return self._write(writes)

    def _write(self, writes):
        with self._lock:
            for write in writes:
                partition, key = _place(write)
                present = self._partitions.get(partition, {}).get(key, {}).get("v")
                wanted = {
                    None: present,
                    "attribute_not_exists(pk)": None,
                    "v = :expected": write.get("ExpressionAttributeValues", {}).get(":expected"),
                }[write.get("ConditionExpression")]
                if len(str(write.get("Item"))) > _LARGEST_ITEM_BYTES:
                    raise Refusal("ValidationException", "Item size has exceeded the maximum allowed size")
                if present != wanted:
                    raise Refusal("ConditionalCheckFailedException")
            for write in writes:
                partition, key = _place(write)
                rows = self._partitions.setdefault(partition, {})
                rows.update({key: write["Item"]}) if "Item" in write else rows.pop(key, None)
        return {}

    def _rows(self, key):
        return self._partitions.get(key["pk"]["S"], {})


def _place(write):
    key = write.get("Item") or write["Key"]
    return key["pk"]["S"], key["sk"]["S"]


class MemoryS3:
    service, passes_on = "s3", True

    def __init__(self):
        self._objects = {}

    def PutObject(self, request):
        self._objects[request["Bucket"], request["Key"]] = request["Body"]
        return {}

    def GetObject(self, request):
        if (request["Bucket"], request["Key"]) not in self._objects:
            raise Refusal("NoSuchKey")
        content = self._objects[request["Bucket"], request["Key"]]
        return {"Body": io.BytesIO(content), "ContentLength": len(content)}

    def DeleteObject(self, request):
        self._objects.pop((request["Bucket"], request["Key"]), None)
        return {}

    def DeleteObjects(self, request):
        if not 0 < len(request["Delete"]["Objects"]) <= 1000:
            raise Refusal("MalformedXML")
        for each in request["Delete"]["Objects"]:
            self._objects.pop((request["Bucket"], each["Key"]), None)
        return {}

    def ListObjectsV2(self, request):
        prefix, delimiter = request["Prefix"], request.get("Delimiter")
        keys = (key for bucket, key in list(self._objects) if bucket == request["Bucket"] and key.startswith(prefix))
        # Each name to whether it is a folder.
        found = {}
        for key in keys:
            if key <= request.get("StartAfter", ""):
                continue
            if delimiter and delimiter in key.removeprefix(prefix):
                found[prefix + key.removeprefix(prefix).partition(delimiter)[0] + delimiter] = True
            else:
                found[key] = False
        names = sorted(name for name in found if name > request.get("ContinuationToken", ""))
        page = names[: min(request.get("MaxKeys", 1000), 1000)]
        reply = {
            "Contents": [{"Key": name} for name in page if not found[name]],
            "CommonPrefixes": [{"Prefix": name} for name in page if found[name]],
            "IsTruncated": len(names) > len(page),
        }
        if reply["IsTruncated"]:
            reply["NextContinuationToken"] = page[-1]
        return reply
